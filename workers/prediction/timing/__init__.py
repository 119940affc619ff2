"""Prices a skeleton on a platform."""
