"""The command line: a module per command, which parses, calls and prints.

Commands import the heavy parts when they are called, so that `--help` stays quick.
"""
