"""Reads `program` in each of its three forms, and freezes the files that it needs."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from orchestrator.campaign.campaign import Campaign
from orchestrator.stages.build.section import ProgramSection
from workers.build.arguments import CompilerCall, absolute, is_for, is_input, read_call
from workers.build.capture import OTHER_COMPILERS, OwnBuild
from workers.build.database import CompileCommand, read_database
from workers.build.families import Language, driver_name, language_of
from workers.build.frozen import freeze_tree
from workers.build.listed import Listed, freeze
from workers.build.program import Program
from workers.errors import InputError
from workers.process import snapshot, template
from workers.process.attempt import Attempt
from workers.process.folder import is_named, matches

LISTED_EXECUTABLE = "program"

_RELATIVE = "paths are relative to the campaign file, or to `directory` if there is one"


def folder_of(section: ProgramSection, campaign: Campaign) -> Path:
    return (campaign.folder / os.path.expanduser(section.directory)).resolve()


def read_program(
    section: ProgramSection,
    campaign: Campaign,
    has_ranks: bool,
    attempt: Attempt,
    protect: bool = True,
    runner: str | None = None,
) -> Program:
    """With a `runner` of its own tests, even an empty one, it is all that its build links."""
    folder = folder_of(section, campaign)
    if not folder.is_dir():
        place = campaign.place("program", "directory")
        raise InputError(f"there is no folder {folder}", "check the path", place)
    if section.build is not None:
        if runner is None and not section.executable:
            remedy = "name the file that the build makes"
            raise InputError("`executable` is missing", remedy, campaign.place("program"))
        if runner is not None:
            section = section.model_copy(update={"executable": []})
        return _own_build(section, folder, campaign, attempt, protect, runner or "")

    with campaign.at("program", "flags"):
        flags = _call(section.flags, folder)
        for option in filter(is_input, flags.options):
            raise InputError(f"`{option[0]}` is not a flag", "files go under `sources` or `link`")
    with campaign.at("program", "link"):
        link = _call(section.link, folder)
        for option in filter(is_input, link.options):
            if not absolute(option[0], folder).is_file():
                raise InputError(f"there is no `{option[0]}` in {folder}", _RELATIVE)
    # `flags: -O2 -lm` is a common way to write both.
    misplaced = [option for option in flags.options if option not in flags.compile_options]
    link = CompilerCall((*link.options, *misplaced), None, False, True)

    wrapped = False
    if section.compile_commands is None:
        listed = list(_sources(section.sources or [], flags, folder, campaign))
    else:
        with campaign.at("program", "compile_commands"):
            listed, wrapped = _database(folder / section.compile_commands, flags)
    first_of_each = {each.source: each for each in reversed(listed)}
    listed = [
        each
        for each in listed
        if first_of_each[each.source] is each and not _is_excluded(each.source, folder, section)
    ]
    if all(each.compiler for each in listed):
        problem = "no C, C++ or Fortran file is left to compile"
        raise InputError(problem, "check the sources and `exclude`", campaign.place("program"))
    with campaign.at("program"):
        recipe = freeze(listed, link, folder, LISTED_EXECUTABLE, attempt.artifacts)
    attempt.originals.update(each.source for each in listed)
    mpi = has_ranks or wrapped if section.mpi is None else section.mpi
    return Program((LISTED_EXECUTABLE,), section.timeout, None, recipe.keep(attempt.artifacts), mpi)


def _call(text: str, folder: Path) -> CompilerCall:
    return read_call(template.split(text), folder)


def _is_excluded(path: Path, folder: Path, section: ProgramSection) -> bool:
    name = os.path.relpath(path, folder)
    return any(is_named(name, os.path.normpath(pattern)) for pattern in section.exclude)


def _sources(
    patterns: list[str], flags: CompilerCall, folder: Path, campaign: Campaign
) -> Iterator[Listed]:
    for index, pattern in enumerate(patterns):
        names = [name for name in matches(pattern, folder) if (folder / name).is_file()]
        sources = {name: language for name in names if (language := language_of(name))}
        if not sources:
            what = "C, C++ or Fortran source" if names else "file"
            place = campaign.place("program", "sources", index)
            raise InputError(f"`{pattern}` names no {what} in {folder}", _RELATIVE, place)
        for name, language in sources.items():
            options = tuple(each for each in flags.compile_options if is_for(language, each))
            yield Listed(absolute(name, folder), language, folder, options)


def _database(file: Path, flags: CompilerCall) -> tuple[list[Listed], bool]:
    """Read a compilation database's commands, and whether any uses an MPI wrapper."""
    read = [_entry(command, flags) for command in read_database(file)]
    return [each for each, _ in read if each], any(wrapped for _, wrapped in read)


def _entry(command: CompileCommand, flags: CompilerCall) -> tuple[Listed | None, bool]:
    directory, source, compiler = command.directory, command.source, command.compiler
    words = list(command.arguments)
    call = read_call(words, directory)
    is_foreign = Path(compiler).name in OTHER_COMPILERS
    language = next(iter(call.sources.values()), Language.CXX if is_foreign else None)
    if language is None or "-cc1" in words or re.search(r"cmake_pch\.", source.name):
        return None, False
    for path in (source, directory):
        if not path.exists():
            raise InputError(f"the database names {path}, which is not there", "write it again")
    name = driver_name(compiler)
    if name and name.language == Language.CXX and language == Language.C:
        language = Language.CXX
    added = () if is_foreign else (e for e in flags.compile_options if is_for(language, e))
    options = (*call.compile_options, *added)
    listed = Listed(source, language, directory, options, compiler if is_foreign else "")
    return listed, bool(name and name.family.wrapper)


def _own_build(
    section: ProgramSection,
    folder: Path,
    campaign: Campaign,
    attempt: Attempt,
    protect: bool,
    runner: str,
) -> Program:
    paths = [absolute(name, folder) for name in section.executable]
    with campaign.at("program", "executable"):
        if not all(path.is_relative_to(folder) for path in paths):
            problem = "an executable is outside the source tree, of which the build gets a copy"
            raise InputError(problem, "build inside it, or set `directory` to a folder above")
        if len({path.name for path in paths}) < len(paths):
            raise InputError("two executables have one name", "give each a campaign of its own")
    excluded = [
        absolute(name, folder) for each in section.exclude for name in matches(each, folder)
    ]
    with campaign.at("program"):
        skip = [*paths, *excluded, campaign.folder / campaign.file.name]
        files = source_files(folder, skip, attempt)
        tree = freeze_tree(folder, files, attempt)
    attempt.originals.add(folder)
    build = OwnBuild(
        tree=snapshot.keep_snapshot(tree, attempt.artifacts),
        command="\n".join(section.build or ()),
        executables=tuple(os.path.relpath(path, folder) for path in paths),
        original=str(folder),
        protected=protect,
        tests=runner,
    )
    return Program(tuple(path.name for path in paths), section.timeout, build)


def source_files(folder: Path, skip: list[Path], attempt: Attempt) -> list[Path]:
    """List a tree without its configured build folders, which hold their own paths."""
    skip = [*skip, attempt.workplace.home]
    for parent, folders, files in os.walk(folder):
        here = Path(parent)
        folders[:] = [name for name in folders if here / name not in skip and name != ".git"]
        is_configured = "CMakeCache.txt" in files or "meson-private" in folders
        if "pyvenv.cfg" in files or (is_configured and "CMakeLists.txt" not in files):
            skip.append(here)
            folders.clear()
        elif is_configured:
            skip += [here / "CMakeCache.txt", here / "CMakeFiles"]
    return list(snapshot.walk(folder, skip))
