"""Stands in for a compiler during a capture: runs the toolchain's, and notes what it made of what.

Files are noted by content, and inputs are kept at once, because a build goes on to rename, copy,
strip and delete them.
"""

import json
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import TypedDict

from workers.build.arguments import absolute, flattened, grouped, linked_file, read_call
from workers.build.copy import ARCHIVE_MAGIC, SOURCE_TIME, logged, logging_reads
from workers.build.families import Language, driver_name
from workers.build.flags import Flags
from workers.process.artifacts import Artifacts, file_digest

SETTINGS = "SWEEPYARD_CAPTURE"
SEARCH_PATHS = {
    "CPATH": "-I",
    "C_INCLUDE_PATH": "-isystem",
    "CPLUS_INCLUDE_PATH": "-isystem",
    "LIBRARY_PATH": "-L",
}
"""Variables that a build may set for one call, with the flags that say the same."""
MAKE_RULE = ("SWEEPYARD_MAKEFILE", "SWEEPYARD_TARGET")
CONFIGURATION_PROBE = re.compile(
    r"conftest|CMakeTmp|CMakeScratch|CMakeFiles/\d|meson-private|/dev/null"
)
_PRODUCTS = (".o", ".a", ".so", ".mod", ".smod", ".gch", ".pch", ".mod0", ".gcm", ".pcm")


class Settings(TypedDict):
    notes: str
    root: str
    drivers: dict[Language, str]
    began: float
    search_paths: dict[str, str]
    """As they were before the build."""


class Input(TypedDict):
    path: str
    digest: str
    members: list[tuple[str, str]]
    """The names and digests of an archive's objects."""


class Note(TypedDict):
    directory: str
    language: str
    arguments: list[str]
    inputs: dict[str, Input]
    """By the words that name them, joined."""
    outputs: dict[str, str]
    """Digests by path."""
    generated: dict[str, str]
    """Likewise, the files that it read and that the build had written, such as headers."""
    read: list[str]
    """All that it read in the tree."""
    make_rule: list[str]


def main(name: str, words: list[str]) -> int:
    settings: Settings = json.loads(os.environ[SETTINGS])
    for variable in ("SWEEPYARD_COMPILERS", "SWEEPYARD_TESTED"):
        os.environ.pop(variable, None)  # nothing that a compiler starts is caught again
    named = driver_name(name)
    described = [language for language, path in settings["drivers"].items() if path == name]
    language = named.language if named else Language.C
    language = Language(described[0]) if described and language not in described else language
    if language not in settings["drivers"]:
        print(f"error: the toolchain has no {language.title_name} compiler", file=sys.stderr)
        return 127
    # Open descriptors are passed on for make's job server.
    own = Path(tempfile.mkdtemp(dir=settings["notes"]))
    driver, environment = settings["drivers"][language], os.environ | logging_reads(own)
    status = subprocess.call([driver, *words], close_fds=False, env=environment)
    # A flag that only another compiler knows need not stop the variants that replace it.
    plain = flattened(filter(Flags(()).keeps, grouped(words)))
    is_probe = CONFIGURATION_PROBE.search(" ".join([os.getcwd(), *words]))
    if status > 0 and len(plain) < len(words) and not is_probe and _rejects(driver, words):
        status = subprocess.call([driver, *plain], close_fds=False, env=environment)
    if status == 0:
        _note([*words, *_searched(settings)], language, settings, logged(own))
    return status if status >= 0 else 128 - status


def _rejects(driver: str, words: list[str]) -> bool:
    """Tell whether the compiler refuses one of the flags that a variant replaces."""
    replaced = flattened(option for option in grouped(words) if not Flags(()).keeps(option))
    with tempfile.TemporaryDirectory() as folder:
        command = [driver, *replaced, "-c", "-x", "c", os.devnull, "-o", f"{folder}/empty.o"]
        return subprocess.run(command, capture_output=True).returncode != 0


def _searched(settings: Settings) -> Iterator[str]:
    for name, flag in SEARCH_PATHS.items():
        for folder in os.environ.get(name, "").split(":"):
            if folder and folder not in settings["search_paths"][name].split(":"):
                yield from (flag, folder)


def _note(words: list[str], language: Language, settings: Settings, read: list[Path]) -> None:
    def is_the_builds(path: Path) -> bool:
        return path.is_relative_to(root) or path.stat().st_mtime > settings["began"]

    directory, root, notes = Path.cwd(), Path(settings["root"]), Path(settings["notes"])
    call = read_call(words, directory)
    if not call.builds_code:
        return
    kept = Artifacts(notes / "kept")
    inputs = {
        "".join(option): Input(
            path=str(path), digest=kept.keep_file(path), members=list(_members(path, kept))
        )
        for option in call.options
        if (path := linked_file(option, call, directory)) and is_the_builds(path)
    }
    names = [call.output or "a.out"]
    if call.compiles_only:
        names = [call.object_of(source) for source in call.sources] or names
    paths = [absolute(name, directory) for name in names]
    lists = (word.rpartition("@")[2] for word in words if "@" in word)
    named = [absolute(name, directory) for name in (*call.sources, *lists)]
    note = Note(
        directory=str(directory),
        language=language,
        arguments=[
            *flattened(call.options),
            *["-c"] * call.compiles_only,
            *(["-o", call.output] if call.output else []),
        ],
        inputs=inputs,
        outputs={str(path): file_digest(path) for path in paths if path.is_file()},
        generated={
            str(path): kept.keep_file(path)
            for path in read
            if path.is_relative_to(root)
            and path.stat().st_mtime > SOURCE_TIME
            and set(path.suffixes).isdisjoint(_PRODUCTS)
            and path not in (*paths, *named)
        },
        read=[str(path) for path in read if path.is_relative_to(root)],
        make_rule=[os.environ[name] for name in MAKE_RULE if name in os.environ],
    )
    (notes / f"{time.monotonic_ns():020}-{os.getpid()}.json").write_text(json.dumps(note))


def _members(archive: Path, kept: Artifacts) -> Iterator[tuple[str, str]]:
    """Yield an archive's members. `ar` cannot extract two of one name, and libraries have them."""
    with archive.open("rb") as stream:
        magic = stream.read(8)
        long_names = b""
        while magic in ARCHIVE_MAGIC and len(header := stream.read(60)) == 60:
            name, size = header[:16].rstrip(), int(header[48:58])
            is_table = name in (b"/", b"//", b"/SYM64/")
            is_outside = magic == b"!<thin>\n" and not is_table
            data = b"" if is_outside else stream.read(size + size % 2)[:size]
            if name == b"//":
                long_names = data
            elif not is_table:
                if name.startswith(b"/"):
                    name = long_names[int(name[1:].rstrip(b" /")) :].partition(b"\n")[0]
                member = os.fsdecode(name.removesuffix(b"/"))
                yield (
                    member,
                    kept.keep((archive.parent / member).read_bytes() if is_outside else data),
                )


if __name__ == "__main__":
    sys.exit(main(sys.argv[1], sys.argv[2:]))
