"""Stored runs as the documents and files that commands, pages and notebooks all give."""
