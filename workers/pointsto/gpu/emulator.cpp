// `emulator.py` has the compiler include `emulator.hpp` and a CUDA file first, and defines this as
// an EMULATE for each of its kernels.
LAUNCHERS
