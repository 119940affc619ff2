"""Tells rounding from a bug, by measuring how far rounding alone moves each output of a test.

The baseline is run under seeded random rounding, after Parker's Monte Carlo arithmetic and as
Verrou does it, but with stock compilers: a hook at each basic block changes the rounding mode.
"""
