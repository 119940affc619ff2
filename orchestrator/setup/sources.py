"""Chooses the sources of one program in a tree that has no build which works.

Names mislead, so every file is compiled, and the choice follows the symbols that `main` needs.
"""

import contextlib
import difflib
import glob
import os
import re
import shlex
import shutil
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from orchestrator.model.phrases import some
from orchestrator.setup.draft import Checkout, Draft
from workers.build.builder import Builder, BuildError
from workers.build.elf import symbols
from workers.build.recipe import Role
from workers.errors import InputError
from workers.graphs import reachable
from workers.process.attempt import local_attempt

MAINS_TRIED = 3
MAIN = re.compile(rb"\bint\s+main\s*\(|^[ \t]*program[ \t]+\w", re.MULTILINE | re.IGNORECASE)
NOT_THE_PROGRAM = re.compile(
    r"(^|[/_-])(tests?|examples?|tools?|bench\w*|docs?|ports)([/_.-]|$)", re.IGNORECASE
)
_HEADERS = (".h", ".hh", ".hpp", ".hxx", ".inc")
_OPENMP = re.compile(rb"#\s*pragma\s+omp|^\s*[!c*]\$omp", re.MULTILINE | re.IGNORECASE)
_MPI = re.compile(rb"""include\s*["'<]mpif?\.h|^\s*use\s+mpi""", re.MULTILINE | re.IGNORECASE)

Symbols = tuple[set[str], set[str]]
"""Those that an object defines, and those that it needs."""


def likeliest_first(names: Iterable[str], project: str) -> list[str]:
    def unlikeliness(name: str) -> tuple[bool, float, str]:
        stem = Path(name).name.lower().partition(".")[0]
        likeness = difflib.SequenceMatcher(None, stem, project.lower()).ratio()
        return bool(NOT_THE_PROGRAM.search(name)), -max(likeness, 0.6 * (stem == "main")), name

    return sorted(names, key=unlikeliness)


def listed_program(
    checkout: Checkout, sources: Sequence[str], names: Sequence[str], baseline: str
) -> dict[str, Any]:
    """Return the keys of `program`. `names` are all the tree's files."""
    folder = checkout.folder
    texts = {name: (folder / name).read_bytes() for name in sources}
    mains = likeliest_first((name for name in sources if MAIN.search(texts[name])), folder.name)
    if not mains:
        remedy = "write a small driver for it, or a campaign with `build:` and `executable:`"
        raise InputError(f"{folder} has no main program", remedy)

    def program(main: str, chosen: Collection[str], rejected: Collection[str]) -> dict[str, Any]:
        """`rejected` are folders."""
        headers = (n for n in names if n.endswith(_HEADERS) and os.path.dirname(n) not in rejected)
        own = sorted(headers, key=lambda name: _distance(name, main))
        return _patterns(chosen, sources) | _flags(b"\n".join(texts[n] for n in chosen), own)

    for main in mains[:MAINS_TRIED]:
        others = [name for name in mains if name != main]
        nearest = sorted(set(sources) - set(others), key=lambda name: _distance(name, main))
        whole = program(main, nearest, ())
        if main in (compiled := _compiled(checkout, Draft(whole, {"command": "${exe}"}, baseline))):
            break
        checkout.remark(f"{main} does not compile.")
    else:
        return whole  # building it will show why
    if others:
        checkout.remark(f"The program is {main}'s; there are also {some(others, 12)}.")
    chosen = _linked_with(main, {name: compiled[name] for name in nearest if name in compiled})
    if left_out := [name for name in nearest if name not in chosen]:
        checkout.remark(f"It needs none of {some(left_out, 12)}, or they do not compile.")
    folders = {os.path.dirname(name) for name in left_out} - set(map(os.path.dirname, chosen))
    return program(main, chosen, folders)


def _distance(name: str, main: str) -> tuple[bool, int, bool, str]:
    steps = len(Path(os.path.relpath(f"/{name}", f"/{os.path.dirname(main)}")).parts)
    return name != main, steps, bool(NOT_THE_PROGRAM.search(name)), name


def _compiled(checkout: Checkout, draft: Draft) -> dict[str, Symbols]:
    with checkout.rehearsal(draft) as rehearsal, local_attempt(rehearsal.workplace) as attempt:
        if not (build := rehearsal.build().build):
            return {}
        builder, found = Builder(build, attempt), {}
        steps = builder.recipe.steps
        top = steps[-1].directory
        for index in builder.recipe.having(Role.OBJECT):
            with contextlib.suppress(BuildError):
                path = builder.cache.files.path(builder.product(index))
                found[os.path.relpath(steps[index].name, top)] = symbols(path)
        return found


def _linked_with(main: str, objects: Mapping[str, Symbols]) -> list[str]:
    """Take what `main` needs, the nearest first, and those of its neighbours that fit in.

    A neighbour may hold only a module's constants, or register itself as the program starts.
    """
    chosen, defined = [main], set(objects[main][0])

    def providers(name: str) -> Iterable[str]:
        for other, (own, _) in objects.items():
            if own & objects[name][1] and own.isdisjoint(defined):
                defined.update(own)
                yield other

    chosen = reachable(chosen, providers)
    folders = set(map(os.path.dirname, chosen))
    elsewhere = set().union(*(own for own, _ in objects.values())) - defined
    for name, (own, needs) in objects.items():
        is_near = os.path.dirname(name) in folders or not own
        if (
            is_near
            and name not in chosen
            and own.isdisjoint(defined)
            and needs.isdisjoint(elsewhere)
        ):
            chosen.append(name)
            defined.update(own)
    return chosen


def _patterns(chosen: Collection[str], sources: Sequence[str]) -> dict[str, Any]:
    patterns = {os.path.join(glob.escape(os.path.dirname(n)), f"*{Path(n).suffix}") for n in chosen}
    matched = (n for n in sources if any(Path(f"/{n}").match(f"/{each}") for each in patterns))
    excluded = sorted(set(matched) - set(chosen))
    return {"sources": sorted(patterns)} | ({"exclude": excluded} if excluded else {})


def _flags(text: bytes, headers: Sequence[str]) -> dict[str, Any]:
    folders = dict.fromkeys(Path(name).parent for name in headers)
    above = [each for folder in folders for each in folder.parents if each.name == "include"]
    flags = [f"-I{each}" for each in dict.fromkeys([*folders, *above])]
    flags += ["-fopenmp"] * bool(_OPENMP.search(text))
    keys: dict[str, Any] = {"flags": shlex.join(flags)} if flags else {}
    return keys | ({"mpi": bool(shutil.which("mpicc"))} if _MPI.search(text) else {})
