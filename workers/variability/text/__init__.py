"""Reads a program's text as lines of words and numbers, with the exact value behind each number.

`tokens` finds the numbers, `bits` reads the log of exact values, `alignment` pairs the two, and
`lines` works out each line's shape. `reading` puts them together as a `Text`. Numbers stay in
arrays and temporary files throughout, so that memory follows the output's size and no more.
"""
