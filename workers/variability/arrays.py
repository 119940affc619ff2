"""Reads NumPy, HDF5, NetCDF and raw binary files as named arrays.

Attributes are left out: they hold creation dates and command lines, and no results.
"""

import functools
import io
import itertools
import os
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from workers.errors import InputError
from workers.process.folder import is_named

Arrays = Iterator[tuple[str, NDArray[Any]]]


FORTRAN = "fortran "
"""Before a raw file's type, it says that each record stands between two copies of its length."""


def array_reader(name: str, types: Mapping[str, str]) -> Callable[[Path], Arrays] | None:
    for pattern, spelled in types.items():
        if is_named(name, os.path.normpath(pattern)):
            return functools.partial(_raw, spelled)
    return _READERS.get(Path(name).suffix.lower())


def element_type(spelled: str) -> np.dtype[Any]:
    """Read a type such as `float32`, `>f8` or `fortran float64`. Raise TypeError for any other."""
    element = np.dtype(spelled.removeprefix(FORTRAN).strip())
    if element.kind not in "fciu" or spelled.endswith(("float", "int", "complex")):
        raise TypeError(spelled)  # C's `float` is not NumPy's
    return element


def _raw(spelled: str, path: Path) -> Arrays:
    element, data = element_type(spelled), path.read_bytes()
    if not spelled.startswith(FORTRAN):
        yield "array", np.frombuffer(data, element)
        return
    order: Literal["big", "little"] = "big" if element.byteorder == ">" else "little"
    start = 0
    for number in itertools.count(1):
        if not (marker := data[start : start + 4]):
            return
        end = start + 4 + int.from_bytes(marker, order)
        if data[end : end + 4] != marker:
            raise ValueError(f"record {number} does not end with its length")
        record = data[start + 4 : end]
        is_whole = len(record) % element.itemsize == 0
        yield f"record {number}", np.frombuffer(record, element if is_whole else np.uint8)
        start = end + 4


def numeric_parts(name: str, array: NDArray[Any]) -> Arrays:
    """Split records by field, and complex numbers by part."""
    if array.dtype.names:
        for field in array.dtype.names:
            yield from numeric_parts(f"{name}.{field}", array[field])
    elif array.dtype.kind == "c":
        yield from ((f"{name}.real", array.real), (f"{name}.imag", array.imag))
    else:
        yield name, array


def _numpy(path: Path) -> Arrays:
    loaded = np.load(io.BytesIO(path.read_bytes()), allow_pickle=False)
    yield from [("array", loaded)] if isinstance(loaded, np.ndarray) else loaded.items()


def _hdf5(path: Path) -> Arrays:
    try:
        import h5py
    except ImportError:
        raise InputError("HDF5 files need h5py", "install Sweepyard's `hdf5` extra") from None
    with h5py.File(path, "r", locking=False) as file:
        names: list[str] = []
        file.visit(names.append)
        for name in names:
            if isinstance(file[name], h5py.Dataset) and file[name].shape is not None:
                yield name, np.asarray(file[name][()])


def _netcdf(path: Path) -> Arrays:
    try:
        import netCDF4
    except ImportError:
        raise InputError("NetCDF files need netCDF4", "install the `netcdf` extra") from None
    with netCDF4.Dataset(path) as file:
        file.set_auto_maskandscale(False)
        groups: list[Any] = [file]
        for group in groups:
            groups += group.groups.values()
            for name, variable in group.variables.items():
                yield f"{group.path}/{name}".lstrip("/"), np.asarray(variable[...])


_READERS = {
    **dict.fromkeys([".npy", ".npz"], _numpy),
    **dict.fromkeys([".h5", ".hdf5", ".hdf", ".he5"], _hdf5),
    **dict.fromkeys([".nc", ".nc4", ".cdf"], _netcdf),
}
