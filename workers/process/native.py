"""Compiles Sweepyard's own small C programs on first use, into its home folder."""

import functools
import hashlib
import platform
import re
import shutil
import subprocess
from pathlib import Path

from workers.errors import InputError
from workers.graphs import reachable
from workers.process.files import published

SHARED_LIBRARY = ("-shared", "-fPIC", "-ldl")


@functools.cache
def compiled(
    source: Path, home: Path, flags: tuple[str, ...] = (), cross_compiler: str = ""
) -> Path:
    target = f"{platform.machine()} {platform.libc_ver()} {flags} {cross_compiler}"
    text = b"".join(map(Path.read_bytes, reachable([source], _own_headers)))
    version = hashlib.sha256(text + target.encode()).hexdigest()[:16]
    program = home / "native" / f"{source.stem}-{version}"
    if program.exists():
        return program
    compiler = cross_compiler or shutil.which("cc") or shutil.which("gcc") or shutil.which("clang")
    if compiler is None:
        raise InputError("no C compiler is on PATH", "install gcc or clang")
    with published(program) as draft:
        # Not supervised, because the supervisor is among the programs that are built here.
        built = subprocess.run(
            [compiler, "-O2", source, "-o", draft, *flags],
            capture_output=True,
            text=True,
            timeout=120,
        )
        if built.returncode != 0:
            remedy = "install the C library's headers"
            raise InputError(f"{compiler} cannot build {source.name}", remedy, log=built.stderr)
    return program


def _own_headers(file: Path) -> list[Path]:
    names = re.findall(r'^#include "(.+)"', file.read_text(), re.MULTILINE)
    return [file.parent / name for name in names]


def preloadable(source: Path, home: Path, scratch: Path, cross_compiler: str = "") -> str:
    """Copy a library to scratch, because LD_PRELOAD cannot name a path that has a space."""
    library = compiled(source, home, SHARED_LIBRARY, cross_compiler)
    copy = scratch / f"{library.name}.so"
    return str(copy if copy.exists() else shutil.copy(library, copy))
