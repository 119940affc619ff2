"""The commands that may build a tree and run its tests, by the build files that it has."""

import os
import re
import shlex
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from orchestrator.setup.cmake import cmake_builds
from orchestrator.setup.draft import Checkout

NO_RUNNER = "true"
"""A test command that runs nothing."""

_MAKEFILES = ("GNUmakefile", "makefile", "Makefile")
_TEST_TARGET = re.compile(r"^(?:[\w./-]+ +)*?(check|tests?)(?: +[\w./-]+)* *:(?!=)", re.MULTILINE)
_JOBS = '-j"$(nproc)"'


@dataclass(frozen=True)
class Candidate:
    build: str
    runner: str = NO_RUNNER


def has_build_files(folder: Path) -> bool:
    names = ("CMakeLists.txt", "meson.build", "fpm.toml", "configure", "configure.ac", *_MAKEFILES)
    return any((folder / name).is_file() for name in (*names, "src/Makefile"))


def candidates(checkout: Checkout, inner: str, with_tests: bool) -> Iterator[Candidate]:
    """Yield the likeliest first. `inner` is the subfolder that has the build files, if one has."""
    start = f"cd {shlex.quote(inner)} && " * bool(inner)
    for each in _in_folder(checkout, checkout.folder / inner, with_tests):
        runner = each.runner if with_tests else NO_RUNNER
        is_run_there = runner not in (NO_RUNNER, "ctest", "meson")
        yield Candidate(start + each.build, start * is_run_there + runner)


def _in_folder(checkout: Checkout, folder: Path, with_tests: bool) -> Iterator[Candidate]:
    def has(file: str, *tools: str) -> bool:
        lacking = [tool for tool in tools if not shutil.which(tool)]
        if (folder / file).is_file() and lacking:
            checkout.remark(f"It has {file}, but `{lacking[0]}` is not on PATH.")
        return (folder / file).is_file() and not lacking

    if has("CMakeLists.txt", "cmake"):
        yield from (Candidate(each, "ctest") for each in cmake_builds(checkout, folder, with_tests))
    if has("meson.build", "meson", "ninja"):
        # A recent Meson leaves the tests out of the default target.
        targets = "all meson-test-prereq" if with_tests else "all"
        setup = "meson setup out --buildtype=release"
        yield Candidate(f"{setup} && ninja -C out {targets}", "meson")
        yield Candidate(f"{setup} && meson compile -C out", "meson")
    if has("fpm.toml", "fpm"):
        yield Candidate("fpm build", "fpm test")
    makefile = next((name for name in _MAKEFILES if (folder / name).is_file()), "")
    if makefile and has(makefile, "make"):
        yield Candidate("make", _make_runner(folder / makefile))
    is_automake = (folder / "Makefile.am").is_file()
    make = f"make {_JOBS}" if is_automake else "make"
    runner = f"{make} check" if is_automake else _make_runner(folder / "Makefile.in")
    if has("configure", "make"):
        configure = "./configure" if os.access(folder / "configure", os.X_OK) else "sh configure"
        yield Candidate(f"{configure} && {make}", runner)
    if has("configure.ac", "autoreconf", "make"):
        yield Candidate(f"autoreconf -fi && ./configure && {make}", runner)
    if has("src/Makefile", "make"):
        yield Candidate("make -C src", _make_runner(folder / "src/Makefile", "make -C src"))


def _make_runner(makefile: Path, make: str = "make") -> str:
    targets = (
        _TEST_TARGET.findall(makefile.read_text(errors="replace")) if makefile.is_file() else []
    )
    return f"{make} {min(targets)}" if targets else NO_RUNNER
