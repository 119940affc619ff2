"""Building the user's program under many toolchains and flags.

A `program` becomes a `recipe` once per toolchain, by `capture` or from a list of compile commands.
The `builder` follows a recipe with a variant's `flags`, through the `cache`.
"""
