"""Andersen's inclusion-based pointer analysis of a whole C program.

`front` turns IR into a `program`, whose `constraints` become a `problem` in the form that the
solvers take: `naive`, `cpu` and `gpu`. Each gives a `solution`, which `checker` can confirm and
`answers` puts back into the terms of the source. `analysis` does all that in one call.
"""
