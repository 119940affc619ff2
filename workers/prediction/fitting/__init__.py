"""Runs a program small: to confirm its counts, and to fit what its source cannot tell."""
