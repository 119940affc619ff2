"""Stands in for a compiler during a capture: runs the toolchain's, and notes what it made of what.

Files are noted by content, and inputs are kept at once, because a build goes on to rename, copy,
strip and delete them.
"""

import json
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import TypedDict

from workers.build.arguments import absolute, flattened, linked_file, read_call
from workers.build.families import Language, driver_name
from workers.process.artifacts import Artifacts, file_digest

SETTINGS = "SWEEPYARD_CAPTURE"
ARCHIVE_MAGIC = (b"!<arch>\n", b"!<thin>\n")


class Settings(TypedDict):
    notes: str
    root: str
    drivers: dict[Language, str]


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


def main(name: str, words: list[str]) -> int:
    settings: Settings = json.loads(os.environ[SETTINGS])
    named = driver_name(name)
    language = named.language if named else Language.C
    if language not in settings["drivers"]:
        print(f"error: the toolchain has no {language.title_name} compiler", file=sys.stderr)
        return 127
    # Open descriptors are passed on for make's job server.
    status = subprocess.call([settings["drivers"][language], *words], close_fds=False)
    if status == 0:
        _note(words, language, Path(settings["root"]), Path(settings["notes"]))
    return status if status >= 0 else 128 - status


def _note(words: list[str], language: Language, root: Path, notes: Path) -> None:
    directory = Path.cwd()
    call = read_call(words, directory)
    if not call.builds_code:
        return
    kept = Artifacts(notes / "kept")
    inputs = {
        "".join(option): Input(
            path=str(path), digest=kept.keep_file(path), members=list(_members(path, kept))
        )
        for option in call.options
        if (path := linked_file(option, call, directory)) and path.is_relative_to(root)
    }
    names = [call.output or "a.out"]
    if call.compiles_only:
        names = [call.object_of(source) for source in call.sources] or names
    paths = [absolute(name, directory) for name in names]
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
    )
    (notes / f"{time.monotonic_ns():020}-{os.getpid()}.json").write_text(json.dumps(note))


def _members(archive: Path, kept: Artifacts) -> Iterator[tuple[str, str]]:
    """`ar` cannot extract two members of one name, and libraries have them."""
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
