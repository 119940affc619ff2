"""Seeded generators of small programs and folders, each with an oracle that is not the product.

Every module has `check(seed, local)`, which returns a word for what happened and raises
AssertionError if that is wrong. The tests try a few seeds, and `benchmarks.generators` many.
"""
