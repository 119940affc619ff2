"""Finds the options under which a CMake project configures here, and has its tests."""

import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from orchestrator.model.phrases import counted
from orchestrator.setup.draft import Checkout
from orchestrator.stages.build.program import source_files
from workers.build.copy import lay_out_as_unbuilt
from workers.build.frozen import freeze_tree
from workers.process.artifacts import Artifacts
from workers.process.attempt import Attempt, attempt_here

CONFIGURE_SECONDS = 900.0
MAX_OPTIONS_TRIED = 6

_SWITCH = re.compile(r"^(\w+):BOOL=(\w*)$", re.MULTILINE)
_ADDS_TESTS = re.compile(r"(?i).*test(s|ing)?")
_ADDS_TOO_MUCH = re.compile(
    r"(?i)gtest|cuda|hip|gpu|long|large|slow|perf|fuzz|cover|mem|install|python"
)
_BUILDS_TESTS = re.compile(r"^\.\.\. ((?:build|all|unit)[-_]?tests|tests|testprogs)$", re.MULTILINE)
_OFF = ("OFF", "FALSE", "NO", "0", "")
_NO_DOWNLOADS = "-DFETCHCONTENT_FULLY_DISCONNECTED=ON"


@dataclass(frozen=True)
class _Configured:
    options: tuple[str, ...]
    log: str
    switches: dict[str, bool]
    tests: int | None = None
    """None if it failed."""
    targets: str = ""
    downloads: int = 0


def cmake_builds(checkout: Checkout, folder: Path, with_tests: bool) -> Iterator[str]:
    """Yield a build command, and then one for tests that only the target `check` builds."""
    with attempt_here(checkout.home) as attempt:
        artifacts = attempt.artifacts = Artifacts(attempt.folder / "copy")
        tree = freeze_tree(checkout.folder, source_files(checkout.folder, [], attempt), attempt)
        lay_out_as_unbuilt(
            tree, copy := attempt.fresh_folder("tree"), artifacts, str(checkout.folder)
        )
        project = _Project(checkout, copy / folder.relative_to(checkout.folder), attempt)
        configured = project.without_missing_packages()
        if with_tests and configured.tests is not None:
            configured = project.with_tests(configured)
    build = f"cmake -S . -B out {shlex.join(configured.options)} && cmake --build out"
    if with_tests and (target := _BUILDS_TESTS.search(configured.targets)):
        build += f" --target all {target[1]}"
    yield build
    if with_tests and "... check\n" in configured.targets:
        yield f"{build} && (cmake --build out --target check -- -k || true)"


@dataclass(frozen=True)
class _Project:
    checkout: Checkout
    copy: Path
    attempt: Attempt

    def without_missing_packages(self) -> _Configured:
        configured = self._configure(["-DCMAKE_BUILD_TYPE=Release"])
        while configured.tests is None:
            errors = configured.log[configured.log.find("CMake Error") :]
            missing = re.search(
                r'(?:Could NOT find |provided by\s+")(\w+?)(_C|_CXX|_Fortran)?\b', errors
            )
            package = missing[1].lower() if missing else "\0"
            names = [
                n for n, is_on in configured.switches.items() if is_on and package in n.lower()
            ]
            if not (
                more := [f"-D{n}=OFF" for n in names if f"-D{n}=OFF" not in configured.options]
            ):
                break
            self.checkout.remark(
                f"CMake finds no {missing and missing[1]}, hence {' '.join(more)}."
            )
            configured = self._configure([*configured.options, *more])
        return configured

    def with_tests(self, configured: _Configured) -> _Configured:
        """Turn on each option that adds tests, unless it would download something."""
        names = [
            name
            for name, is_on in configured.switches.items()
            if not is_on and _ADDS_TESTS.fullmatch(name) and not _ADDS_TOO_MUCH.search(name)
        ]
        for name in sorted(names, key=len)[:MAX_OPTIONS_TRIED]:
            tried = self._configure(
                [*configured.options, f"-D{name}=ON"], may_download=bool(configured.downloads)
            )
            if (tried.tests or 0) > (
                configured.tests or 0
            ) and tried.downloads <= configured.downloads:
                self.checkout.remark(f"-D{name}=ON gives it {counted(tried.tests or 0, 'test')}.")
                configured = tried
        return configured

    def _configure(self, options: Sequence[str], may_download: bool = True) -> _Configured:
        out = self.attempt.fresh_folder("out")

        def run(*command: str) -> tuple[bool, str]:
            protected = [str(self.checkout.folder)]
            ended = self.attempt.run(
                command, timeout=CONFIGURE_SECONDS, folder=out, protect=protected
            )
            return ended.exit.ok, ended.log

        is_ok, log = run("cmake", str(self.copy), *options, *[_NO_DOWNLOADS] * (not may_download))
        file = out / "CMakeCache.txt"
        cache = file.read_text(errors="replace") if file.exists() else ""
        switches = {name: value.upper() not in _OFF for name, value in _SWITCH.findall(cache)}
        if not is_ok:
            return _Configured(tuple(options), log, switches)
        total = re.search(r"Total Tests: (\d+)", run("ctest", "-N")[1])
        targets = run("cmake", "--build", ".", "--target", "help")[1]
        downloads = cache.count("\nFETCHCONTENT_SOURCE_DIR_")
        return _Configured(
            tuple(options), log, switches, int(total[1]) if total else 0, targets, downloads
        )
