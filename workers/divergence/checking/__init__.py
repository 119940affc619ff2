"""Runs kernels on the CPU, to test claims and rewritten kernels against real values."""
