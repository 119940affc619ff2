"""Run-time formulas from an MPI program's source, after Kuehnemann, Rauber and Ruenger, "A source
code analyzer for performance prediction", IPDPS 2004.

`code` reads the program, `analysis` reduces it to a `skeleton` of loops and messages whose counts
are `symbolic`, `timing` prices that on a platform, and `formula` writes it down. `measuring` is
the only part that runs anything.
"""
