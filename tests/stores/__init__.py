"""Stores that released versions made, which every later one has to open whole."""
