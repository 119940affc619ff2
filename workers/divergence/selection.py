"""Picks out the kernels that the user named."""

from collections.abc import Sequence

from workers.divergence.ptx.syntax import Function, Module
from workers.divergence.report.kernel import demangled, is_called
from workers.errors import InputError

_MOST_LISTED = 10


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
