"""Compiles Sweepyard's own small C programs on first use, into its home folder."""

import functools
import hashlib
import platform
import shutil
import subprocess
from pathlib import Path

from workers.errors import InputError
from workers.process.files import published

SHARED_LIBRARY = ("-shared", "-fPIC", "-ldl")


@functools.cache
def compiled(source: Path, home: Path, flags: tuple[str, ...] = ()) -> Path:
    target = f"{platform.machine()} {platform.libc_ver()} {flags}"
    version = hashlib.sha256(source.read_bytes() + target.encode()).hexdigest()[:16]
    program = home / "native" / f"{source.stem}-{version}"
    if program.exists():
        return program
    compiler = shutil.which("cc") or shutil.which("gcc") or shutil.which("clang")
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
