"""Gets modules from what the user names: PTX, CUDA source, or a build's compilation database."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from workers.build.database import CompileCommand, read_database
from workers.divergence import toolkit
from workers.divergence.flags import device_flags
from workers.divergence.ptx.syntax import Module
from workers.divergence.ptx.writer import write
from workers.errors import InputError
from workers.process.attempt import Attempt


@dataclass(frozen=True)
class CudaCompilation:
    source: Path
    directory: Path
    """Where the relative paths among the flags start."""
    architecture: str
    flags: tuple[str, ...]


def cuda_compilations(database: Path) -> list[CudaCompilation]:
    """List each way in which a build compiles a CUDA source, by file and then in its own order."""
    if database.is_dir() and not (database / "compile_commands.json").exists():
        remedy = "name the CUDA files, or run CMake with -DCMAKE_EXPORT_COMPILE_COMMANDS=ON"
        raise InputError(f"the folder {database} has no compile_commands.json", remedy)
    found = []
    for command in filter(_is_cuda, read_database(database)):
        if not command.directory.is_dir():
            problem = f"the database names {command.directory}, which is not there"
            raise InputError(problem, "have the build write it again", str(database))
        flags, target = device_flags(command.arguments, command.directory)
        architecture = toolkit.checked_architecture(target)
        found.append(CudaCompilation(command.source, command.directory, architecture, (*flags,)))
    if not found:
        raise InputError("this build compiles no CUDA source", "name a .cu file", str(database))
    return sorted(dict.fromkeys(found), key=lambda each: each.source)


def load_modules(
    files: Sequence[Path], architecture: str, flags: str, attempt: Attempt
) -> list[Module]:
    """Load files and builds. A given architecture and flags override a build's own."""
    if not files:
        raise InputError("no file is named", "give CUDA source, PTX or a build folder")
    has_source = any(toolkit.is_source(file) or _is_database(file) for file in files)
    modules = []
    for file in dict.fromkeys(files):
        if _is_database(file):
            modules += _load_build(file, architecture, flags, attempt)
        elif has_source and not toolkit.is_source(file):
            modules.append(toolkit.read_ptx(file, str(file)))
        else:
            modules.append(load_module(file, architecture, flags, attempt))
    return modules


def load_module(file: Path, architecture: str, flags: str, attempt: Attempt) -> Module:
    if _is_database(file):
        remedy = "name one CUDA or PTX file, and give its flags with --flags"
        raise InputError("this command takes neither a folder nor a build", remedy, str(file))
    if not toolkit.is_source(file) and (architecture or flags):
        problem = "--arch and --flags are for CUDA source, and this is read as PTX"
        raise InputError(problem, "leave them out", str(file))
    target = toolkit.checked_architecture(architecture or toolkit.DEFAULT_ARCHITECTURE)
    return toolkit.load(file, target, toolkit.split_flags(flags), Path.cwd(), attempt)


def _load_build(database: Path, architecture: str, flags: str, attempt: Attempt) -> list[Module]:
    """A source that the build compiles several times gives a module for each distinct result."""
    modules: dict[str, Module] = {}
    for each in cuda_compilations(database):
        target = toolkit.checked_architecture(architecture or each.architecture)
        words = [*each.flags, *toolkit.split_flags(flags)]
        compiled = toolkit.compile_to_ptx(each.source, target, words, each.directory, attempt)
        module = toolkit.read_ptx(compiled, f"{os.path.relpath(each.source)}.ptx")
        modules.setdefault(write(module), module)
    return list(modules.values())


def _is_database(file: Path) -> bool:
    return file.is_dir() or file.suffix.lower() == ".json"


def _is_cuda(command: CompileCommand) -> bool:
    is_forced = re.search(r"(^| )(-x|--x)[ =]?cu(da)?( |$)", " ".join(command.arguments))
    return command.source.suffix == ".cu" or bool(is_forced)
