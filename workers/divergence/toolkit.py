"""Finds and runs NVIDIA's tools, and gets PTX from whatever the user gave."""

import os
import re
import shlex
import shutil
import sysconfig
from collections.abc import Sequence
from pathlib import Path

from workers.divergence.ptx.reader import read_file
from workers.divergence.ptx.syntax import Module
from workers.errors import InputError
from workers.process.attempt import Attempt

DEFAULT_ARCHITECTURE = "sm_90"
SOURCE_SUFFIXES = (".cu", ".cuh", ".cpp", ".cc", ".cxx", ".c", ".h", ".hpp")
COMPILE_SECONDS = 600.0
_LINE_FLAGS = ("-lineinfo", "-Xcicc", "--Xllc,-use-unknown-locations=Enable")
"""The last marks code whose line was lost, which would pass for part of the line before it."""


def find_tool(name: str, attempt: Attempt) -> str:
    """Look for a tool on PATH, under CUDA_HOME, in the `cuda` extra, and in the usual place."""
    environment = attempt.workplace.environment
    folders = [environment.get("PATH", os.defpath)]
    if "CUDA_HOME" in environment:
        folders.append(f"{environment['CUDA_HOME']}/bin")
    folders += [f"{sysconfig.get_path('purelib')}/nvidia/cu13/bin", "/usr/local/cuda/bin"]
    if found := shutil.which(name, path=os.pathsep.join(folders)):
        return found
    raise InputError(f"there is no {name}", "put it on PATH, or `pip install 'sweepyard[cuda]'`")


def checked_architecture(text: str) -> str:
    found = re.fullmatch(r"(?:sm|compute)?_?(\d{1,2})\.?(\d[af]?)", text.strip().lower())
    if not found:
        raise InputError(f"`{text}` is not a GPU architecture", "write one such as sm_90")
    return f"sm_{found[1]}{found[2]}"


def split_flags(text: str) -> list[str]:
    try:
        return shlex.split(text)
    except ValueError:
        raise InputError(f"a quote is left open in `{text}`", "close it") from None


def is_source(file: Path) -> bool:
    return file.suffix.lower() in SOURCE_SUFFIXES


def compile_to_ptx(
    source: Path, architecture: str, flags: Sequence[str], folder: Path, attempt: Attempt
) -> Path:
    """Compile with line information. Relative paths among the flags start at `folder`."""
    if not (folder / source).is_file():
        raise InputError(f"there is no file {source}", "check the path")
    output = attempt.folder / "compiled.ptx"
    has_target = any(
        re.match(r"--?(arch|gencode|gpu-architecture|generate-code)", f) for f in flags
    )
    command = [find_tool("nvcc", attempt), "-ptx", *_LINE_FLAGS, "-x", "cu", *flags]
    command += [] if has_target else [f"-arch={architecture}"]
    named = f"./{source}" if str(source).startswith("-") else str(source)
    completion = attempt.run(
        [*command, named, "-o", str(output)], timeout=COMPILE_SECONDS, folder=folder
    )
    if not (completion.exit.ok and output.is_file()):
        remedy = "correct it, or add the flags that it needs, such as -I and -D"
        if re.search(r"unsupported \w+ version", completion.log):
            remedy = "give it an older host compiler, with flags such as `-ccbin g++-13`"
        problem = f"nvcc cannot compile it ({completion.exit})"
        raise InputError(problem, remedy, str(source), attempt.last_log)
    return output


def read_ptx(file: Path, name: str) -> Module:
    try:
        return read_file(file, name)
    except InputError as error:
        if file.suffix.lower() == ".ptx" or not error.place.startswith(f"{name}:"):
            raise
        remedy = "this was read as PTX: CUDA source needs a name such as .cu, and no binary will do"
        raise InputError(error.problem, remedy, error.place) from None


def load(
    file: Path, architecture: str, flags: Sequence[str], folder: Path, attempt: Attempt
) -> Module:
    if not is_source(file):
        return read_ptx(folder / file, str(file))
    return read_file(compile_to_ptx(file, architecture, flags, folder, attempt), f"{file}.ptx")
