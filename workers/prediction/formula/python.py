"""The model as a Python file that needs nothing but the standard library."""

import inspect
import textwrap
from collections.abc import Iterator, Sequence

import numpy as np

from workers.prediction.counts import Site
from workers.prediction.formula import prelude
from workers.prediction.formula.exact import ATOM, Writer
from workers.prediction.formula.names import Names
from workers.prediction.skeleton import Skeleton
from workers.prediction.symbolic.operations import grid_sides
from workers.prediction.symbolic.terms import RANKS
from workers.prediction.timing.parts import Parts
from workers.prediction.timing.platform import Platform

_SIZES = (0, *(4**power for power in range(2, 13)))
_HEAD = '''"""A model that Sweepyard derived from a program's source, with p = {ranks}.

`model` gives exact counts for any rank count and arguments at which the program takes the same
branches, and raises ValueError elsewhere. {timing}
"""

from __future__ import annotations

import bisect
import functools
import itertools
import math
import struct
'''
_TIMED = """Its seconds are for the platform {name}. An iteration costs what it
does at the size that was analysed, and ranks wait for nothing but a pipeline to fill."""


def python_model(
    skeleton: Skeleton, sites: Sequence[Site], parts: Parts, platform: Platform | None
) -> str:
    write = Writer(Names(skeleton.names), skeleton.point, runnable=True)
    body = [*_checks(skeleton, write), "sites = {", *_sites(sites, write), "}"]
    body += ['sends = [each for key, each in sites.items() if "send" in key.split()[-1].lower()]']
    body += [
        'result = {"sites": sites, "messages": sum(n for n, _ in sends), "bytes": sum(b for _, b in sends)}'
    ]
    body += list(_seconds(parts, write)) if platform else []
    definitions = [
        f"{name} = functools.cache(lambda{' r' * term.ranked}: {text})"
        for term, (name, text) in write.definitions.items()
    ]
    parameters = {RANKS: "p", **write.parameters}
    values = skeleton.point.values
    signature = [
        name if term.unset else f"{name}={values[term]!r}" for term, name in parameters.items()
    ]
    timing = _TIMED.format(name=ascii(platform.name).replace('"', "'")) if platform else ""
    sections = [_HEAD.format(ranks=skeleton.point.ranks, timing=timing)]
    sections += [
        f"def model({', '.join([signature[0], '*', *signature[1:]]).removesuffix(', *')}):\n"
        + textwrap.indent("\n".join([*definitions, *body, "return result"]), "    ")
    ]
    for name in sorted(write.helpers | ({"cost"} if platform else set())):
        sections.append(inspect.getsource(getattr(prelude, name, grid_sides)))
    sections += [_tables(parts, platform, skeleton.point.ranks)] if platform else []
    return "\n\n\n".join(each.strip() for each in sections) + "\n"


def _checks(skeleton: Skeleton, write: Writer) -> Iterator[str]:
    yield "assumptions = ["
    for each in skeleton.assumptions:
        yield f"    lambda r: {write(each)},"
    yield "]"
    yield "if not all(holds(r) for holds in assumptions for r in range(p)):"
    yield '    raise ValueError("the program takes other branches here; run `sweepyard predict` for this point")'


def _sites(sites: Sequence[Site], write: Writer) -> Iterator[str]:
    for site in sites:
        yield f"    {f'{site.place} {site.name}'!r}: ("
        for each in (site.calls, site.bytes):
            yield f"        sum({write(each)} for r in range(p)),"
        yield "    ),"


def _seconds(parts: Parts, write: Writer) -> Iterator[str]:
    yield "computation = lambda r: sum(["
    for kernel in parts.kernels:
        if kernel.seconds:
            yield f"    {kernel.seconds:.4g} * {write(kernel.iterations, ATOM)},  # {str(kernel.place)!r}"
    yield "])"
    yield "calls = lambda name, ranks, n, size: n and n * cost(COSTS[name], SIZES, ranks, size / n)"
    yield "communication = lambda r: sum(["
    for each in parts.exchanges:
        counts = ", ".join(map(write, (each.ranks, each.calls, each.bytes)))
        yield f"    calls({each.operation!r}, {counts}),  # {str(each.place)!r}"
    yield "])"
    yield "slowest = max(range(p), key=lambda r: computation(r) + communication(r))"
    yield "busy = computation(slowest) + communication(slowest)"
    fill = "0"
    if pipeline := parts.pipeline:
        fill = f"busy * (lambda r: {write(pipeline.depth, ATOM)} / max({write(pipeline.steps)}, 1))(slowest)"
    yield f'result |= {{"seconds": busy + {fill}, "computation": computation(slowest)}}'


def _tables(parts: Parts, platform: Platform, ranks: int) -> str:
    counts = sorted(
        {1, ranks, *(2**power for power in range(1, 17, 3)), *(n.ranks for n in platform.networks)}
    )
    lines = [f"SIZES = {_SIZES}", "COSTS = {"]
    for name in sorted({each.operation for each in parts.exchanges}):
        lines.append(f"    {name!r}: {{")
        for count in counts:
            row = platform.operation(name, count, np.array(_SIZES, float))
            lines.append(f"        {count}: [{', '.join(f'{each:.3g}' for each in row)}],")
        lines.append("    },")
    return "\n".join([*lines, "}"])
