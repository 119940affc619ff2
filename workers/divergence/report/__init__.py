"""Turns the analysis into what a programmer can act on, by source line."""
