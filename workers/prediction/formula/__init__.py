"""Writes terms down: exactly, as Python; and smoothed, for reading."""
