"""Sparse-kernel benchmarks, after SPARK00 (van der Spek, Bakker and Wijshoff, arXiv 0805.3897).

A *matrix* is read or generated. A *task* poses a *problem* on it: inputs, with the answer that
SciPy expects. A *kernel* is a C file that solves one task, given the matrix in some *layout*.
"""
