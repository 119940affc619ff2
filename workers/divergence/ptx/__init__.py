"""Reads and writes PTX."""
