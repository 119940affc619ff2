"""Measurements of speed and memory. Each module is one command, and prints a table."""
