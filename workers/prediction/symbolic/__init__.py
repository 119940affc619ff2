"""Formulas in the rank, the rank count, the arguments and the counters of loops."""
