"""Gets the summary of each module: from the cache, or from workers on all cores."""

import functools
import hashlib
import marshal
import os
import subprocess
import sys
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from workers.errors import InputError
from workers.llvm.library import Library
from workers.llvm.reader import Reader
from workers.pointsto.native import built
from workers.pointsto.summary.tables import Summary
from workers.process.files import published

KEPT_SECONDS = 30 * 24 * 3600
"""An entry that nothing has used for this long is deleted."""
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
    is_trusted: bool = False
    """It is bitcode just as clang wrote it, and need not be verified."""


def entry_for(home: Path, *key: bytes | str) -> Path:
    """Return where the cache keeps what follows from this key, and mark it as used if it does."""
    digest = hashlib.sha256()
    for part in key:
        digest.update(hashlib.sha256(os.fsencode(part)).digest())
    path = home / "pointsto" / digest.hexdigest()
    if path.exists():
        path.touch()
    return path


def summaries_of(pieces: Sequence[Piece], llvm: Library, names: bool, home: Path) -> list[Summary]:
    walker = built(_FOLDER / "walk.cpp", home, _WALKER_FLAGS)
    maker = f"{walker.name} {_python_sources()} {marshal.version} {llvm.version} {names}"
    paths = [entry_for(home, maker, piece.content) for piece in pieces]
    found = {path: summary for path in paths if (summary := _cached(path))}
    missing = {path: piece for path, piece in zip(paths, pieces, strict=True) if path not in found}
    if missing:
        work = functools.partial(_run_worker, llvm=llvm, walker=walker, names=names)
        shares = _shares(missing)
        with ThreadPoolExecutor(len(shares)) as pool:
            for made in pool.map(work, shares):
                found |= made
        _delete_unused(paths[0].parent)
    return [found[path] for path in paths]


def _cached(path: Path) -> Summary | None:
    """An entry that a crash of the machine cut short counts as missing."""
    try:
        return Summary(*marshal.loads(path.read_bytes()))
    except (FileNotFoundError, EOFError, ValueError, TypeError):
        return None


@functools.cache
def _python_sources() -> str:
    files = sorted([*_FOLDER.glob("*.py"), *(_FOLDER.parents[1] / "llvm").glob("*.py")])
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()


def _shares(pieces: dict[Path, Piece]) -> list[dict[Path, Piece]]:
    """Deal the modules out, largest first, to as many workers as there is work for."""
    sizes = {path: len(piece.content) for path, piece in pieces.items()}
    useful = 1 + sum(sizes.values()) // _BYTES_FOR_A_WORKER
    count = min(useful, len(pieces), len(os.sched_getaffinity(0)))
    shares: list[dict[Path, Piece]] = [{} for _ in range(count)]
    loads = [0] * count
    for path in sorted(pieces, key=sizes.__getitem__, reverse=True):
        idlest = loads.index(min(loads))
        shares[idlest][path] = pieces[path]
        loads[idlest] += sizes[path]
    return shares


def _run_worker(
    share: dict[Path, Piece], llvm: Library, walker: Path, names: bool
) -> dict[Path, Summary]:
    """Put these modules' summaries into the cache, and return them."""
    modules = [(piece.content, piece.is_trusted) for piece in share.values()]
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
        for path, piece in share.items():
            try:
                content = marshal.load(answers)
            except EOFError:
                with Reader(llvm) as reader:
                    reader.vet([(piece.content, piece.name)])  # which names what is wrong with it
                why = done.stderr.decode(errors="replace").strip() or f"status {done.returncode}"
                problem = "its IR could not be summarised"
                raise InputError(problem, place=piece.name, log=why) from None
            with published(path) as draft:
                draft.write_bytes(content)
            made[path] = Summary(*marshal.loads(content))
    return made


def _file_in_memory() -> BinaryIO:
    return open(os.memfd_create("pointsto"), "w+b")


def _delete_unused(folder: Path) -> None:
    """Look through the folder at most once a day."""
    stamp, now = folder / "swept", time.time()
    if stamp.exists() and stamp.stat().st_mtime > now - 24 * 3600:
        return
    stamp.touch()
    for entry in folder.iterdir():
        try:
            if entry.stat().st_mtime < now - KEPT_SECONDS:
                entry.unlink()
        except FileNotFoundError:
            pass  # Another process has renamed or deleted it.
