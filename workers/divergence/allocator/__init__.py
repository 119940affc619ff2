"""Rewrites a kernel to need fewer registers, using only what the analysis has proven.

Read in this order: homes, scan, rewrite, machine, compare.
"""
