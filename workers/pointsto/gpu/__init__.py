"""The CUDA solvers. `sparse` follows the paper, and `dense` is for when whole rows fit in memory.

Both drive their kernels through a `device`, which is a GPU or the warp `emulator`.
"""
