"""Reduces a program to its skeleton, by following its control flow with terms for values.

All ranks are followed at once, as one with a symbolic rank. A loop's body is followed once, with a
symbolic counter. Arrays of data are never looked into: what depends on them is opaque, and becomes
a named unknown if a count depends on it. `passes` is the way in.
"""
