"""Kernels' names, and the kernels that a user means by one."""

import ctypes
from collections.abc import Sequence
from functools import cache

from workers.divergence.ptx.syntax import Function, Module
from workers.errors import InputError

_MOST_LISTED = 10


@cache
def demangled(name: str) -> str:
    demangle = ctypes.CDLL("libstdc++.so.6")["__cxa_demangle"]
    demangle.restype = ctypes.c_char_p
    text = demangle(name.encode(), None, None, None) if name.startswith("_Z") else None
    return text.decode() if text else name


def is_called(kernel: Function, name: str) -> bool:
    """By its symbol, or as the source names it, with or without scope and template arguments."""
    signature = demangled(kernel.name).replace("(anonymous namespace)::", "")
    qualified = signature.partition("(")[0].removeprefix("void ")
    plain = qualified.partition("<")[0]
    return name in (kernel.name, demangled(kernel.name), qualified, plain, plain.split("::")[-1])


def chosen_kernels(module: Module, names: Sequence[str], file: str) -> list[Function]:
    """With no names, all of them."""
    kernels = module.kernels
    if not kernels:
        remedy = "a template kernel has to be instantiated or launched in the same file"
        raise InputError("there is no kernel here", remedy, file)
    for name in names:
        if not any(is_called(kernel, name) for kernel in kernels):
            known = dict.fromkeys(demangled(each.name).partition("(")[0] for each in kernels)
            listed = ", ".join(each.removeprefix("void ") for each in [*known][:_MOST_LISTED])
            raise InputError(f"there is no kernel `{name}`", f"it has {listed}", file)
    return [each for each in kernels if not names or any(is_called(each, n) for n in names)]


def one_kernel(module: Module, name: str, place: str) -> Function:
    kernel, *others = chosen_kernels(module, [name], place)
    if others:
        remedy = f"name one, such as `{demangled(kernel.name)}`"
        raise InputError(f"{len(others) + 1} kernels are called `{name}`", remedy, place)
    return kernel
