"""A device that runs the unchanged CUDA source on the CPU. It shows what the kernels compute, and
nothing of how fast a GPU would."""

import ctypes
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from workers.pointsto.gpu.device import FOLDER, Array, kernels_in
from workers.pointsto.native import loaded

_FLAGS = ("-fcf-protection=none", "-include", str(FOLDER / "emulator.hpp"))


class Emulator:
    name = "the warp emulator"
    arrays: ModuleType = np

    def __init__(self, home: Path, warps: int = 32, memory: int = 2**32) -> None:
        self.warps = warps
        self._home = home
        self._memory = memory
        self._libraries: dict[str, ctypes.CDLL] = {}

    def free_bytes(self) -> int:
        return self._memory

    def to_host(self, array: Array) -> Any:
        return array

    def launch(self, kernel: str, warps: int, *arguments: Array | int) -> None:
        file, name = kernel.split(".")
        numbers = (ctypes.c_longlong * len(arguments))(*map(_as_number, arguments))
        function = getattr(self._library(file), f"launch_{name}")
        function.restype = ctypes.c_bool
        if not function(min(warps, self.warps), numbers, ctypes.c_size_t(len(numbers))):
            raise RuntimeError(f"{kernel} got the wrong arguments, or its lanes parted ways")

    def _library(self, file: str) -> ctypes.CDLL:
        if file not in self._libraries:
            source = FOLDER / f"{file}.cu"
            launchers = " ".join(f"EMULATE({name})" for name in kernels_in(source))
            flags = (*_FLAGS, "-include", str(source), f"-DLAUNCHERS={launchers}")
            self._libraries[file] = loaded(FOLDER / "emulator.cpp", self._home, flags)
        return self._libraries[file]


def _as_number(argument: Array | int) -> int:
    if isinstance(argument, int):
        return argument
    if not argument.flags.c_contiguous or argument.dtype not in (np.int32, np.uint64):
        raise TypeError(f"no kernel takes such an array of {argument.dtype}")
    return int(argument.ctypes.data)
