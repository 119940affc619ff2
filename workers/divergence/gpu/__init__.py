"""Checks and times kernels on a GPU. `python -m workers.divergence.gpu` does it all."""
