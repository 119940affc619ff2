"""Compiles and loads the C++ of this package, on first use."""

import ctypes
import functools
import hashlib
from pathlib import Path

from workers.errors import InputError
from workers.process.native import SHARED_LIBRARY, compiled

PACKAGE = Path(__file__).parent


@functools.cache
def loaded(source: Path, home: Path, flags: tuple[str, ...] = ()) -> ctypes.CDLL:
    # `compiled` knows only the one source, so a flag stands for all that this may include.
    included = sorted([*PACKAGE.rglob("*.hpp"), *PACKAGE.rglob("*.cu")])
    version = hashlib.sha256(b"".join(each.read_bytes() for each in included)).hexdigest()
    options = (*SHARED_LIBRARY, "-std=c++17", "-lstdc++", f"-DVERSION_{version}", *flags)
    try:
        return ctypes.CDLL(str(compiled(source, home, options)))
    except InputError as error:
        raise InputError(error.problem, "install g++", log=error.log) from None
