"""Divergence analysis of CUDA kernels, and a register allocator that uses it."""
