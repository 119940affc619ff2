"""A module for each page, or each pair of a list and its items."""
