"""Kind `sweep`: which compilers and flags change a program's numbers, and which are fast."""
