"""Gets the summary of each module: from the cache, or from workers on all cores."""

import functools
import hashlib
import marshal
import os
import subprocess
import sys
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from workers.errors import InputError
from workers.llvm.embedded import Image
from workers.llvm.library import Library
from workers.llvm.reader import Reader
from workers.pointsto.cache import Entry, delete_unused
from workers.pointsto.native import built
from workers.pointsto.summary.tables import Summary

_BYTES_FOR_A_WORKER = 2**20
_FOLDER = Path(__file__).parent
_WALKER_FLAGS = ("-O1", "-finline-functions", "-fvisibility=hidden", "-fno-plt")
_ALLOCATOR = "glibc.malloc.hugetlb=1:glibc.malloc.top_pad=33554432"
"""LLVM makes millions of small objects. Huge pages spare it most page faults."""


@dataclass(frozen=True)
class Piece:
    """The IR of one file."""

    name: str
    content: bytes
    image: Image | None = None


def summaries_of(pieces: Sequence[Piece], llvm: Library, names: bool, home: Path) -> list[Summary]:
    walker = built(_FOLDER / "walk.cpp", home, _WALKER_FLAGS)
    maker = f"{walker.name} {_python_sources()} {marshal.version} {llvm.version} {names}"
    entries = [Entry(home, maker, piece.content) for piece in pieces]
    found = {entry: content for entry in entries if (content := entry.get())}
    missing = {
        entry: each for entry, each in zip(entries, pieces, strict=True) if entry not in found
    }
    if missing:
        work = functools.partial(_run_worker, llvm=llvm, walker=walker, names=names)
        shares = _shares(missing)
        with ThreadPoolExecutor(len(shares)) as pool:
            for made in pool.map(work, shares):
                found |= made
        delete_unused(home)
    return [Summary(*marshal.loads(found[entry])) for entry in entries]


@functools.cache
def _python_sources() -> str:
    files = sorted([*_FOLDER.glob("*.py"), *(_FOLDER.parents[1] / "llvm").glob("*.py")])
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()


def _shares(pieces: dict[Entry, Piece]) -> list[dict[Entry, Piece]]:
    """Deal the modules out, largest first, to as many workers as there is work for."""
    sizes = {entry: len(piece.content) for entry, piece in pieces.items()}
    useful = 1 + sum(sizes.values()) // _BYTES_FOR_A_WORKER
    count = min(useful, len(pieces), len(os.sched_getaffinity(0)))
    shares: list[dict[Entry, Piece]] = [{} for _ in range(count)]
    loads = [0] * count
    for entry in sorted(pieces, key=sizes.__getitem__, reverse=True):
        idlest = loads.index(min(loads))
        shares[idlest][entry] = pieces[entry]
        loads[idlest] += sizes[entry]
    return shares


def _run_worker(
    share: dict[Entry, Piece], llvm: Library, walker: Path, names: bool
) -> dict[Entry, memoryview]:
    """Put these modules' summaries into the cache, and return them."""
    modules = [piece.content for piece in share.values()]
    environment = {"PYTHONPATH": str(_FOLDER.parents[2]), "GLIBC_TUNABLES": _ALLOCATOR}
    made = {}
    # Through pipes, these megabytes would go a page at a time.
    with _file_in_memory() as given, _file_in_memory() as answers:
        marshal.dump((llvm.path, llvm.version, str(walker), names, modules), given)
        given.seek(0)
        done = subprocess.run(
            [sys.executable, "-S", "-P", _FOLDER / "worker.py"],
            stdin=given,
            stdout=answers,
            stderr=subprocess.PIPE,
            env=os.environ | environment,
        )
        answers.seek(0)
        for entry, piece in share.items():
            try:
                content = marshal.load(answers)
            except EOFError:
                with Reader(llvm) as reader:
                    reader.vet([(piece.content, piece.name)])  # which names what is wrong with it
                why = done.stderr.decode(errors="replace").strip() or f"status {done.returncode}"
                problem = "LLVM accepts its IR, but the analysis failed on it"
                remedy = "report this as a fault of Sweepyard"
                raise InputError(problem, remedy, piece.name, why) from None
            entry.put(content)
            made[entry] = memoryview(content)
    return made


def _file_in_memory() -> BinaryIO:
    return open(os.memfd_create("pointsto"), "w+b")
