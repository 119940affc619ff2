"""Compiles a C or C++ source to bitcode, unless the cache has that."""

import os
import re
import subprocess
from collections.abc import Sequence
from pathlib import Path

from workers.build.arguments import is_for
from workers.build.families import Language, language_of
from workers.errors import InputError
from workers.llvm.flags import AS_WRITTEN, CLASS_HIERARCHY, EMIT
from workers.llvm.library import library_of
from workers.llvm.reader import producer_of
from workers.pointsto.cache import Entry
from workers.pointsto.files import start_of

COMPILE_SECONDS = 3600
_ENTERED_FILE = re.compile(rb'\n# 1 "(.*)" 1\b')
_UNSEEN_INPUTS = ("@", "--config", "-fmodule", "-fplugin", "-fprebuilt", "-include-pch")
"""Such flags name files that the preprocessor's output does not show."""


def is_source(file: Path) -> bool:
    return _is_cxx(file) or file.suffix.lower() in (".c", ".i")


def compiled(source: Path, flags: Sequence[str], clang: str, home: Path) -> bytes:
    start_of(source)
    is_cxx = _is_cxx(source)
    language = Language.CXX if is_cxx else Language.C
    command = [
        clang,
        *(each for each in flags if is_for(language, (each,))),
        *AS_WRITTEN,
        "-fdebug-compilation-dir=.",
    ]
    command += ["-w", "-o", "-", "-xc++" if is_cxx else "-xc", os.path.join(".", source)]
    text = _output([*command, "-E"], source)
    command += [*EMIT, *(CLASS_HIERARCHY if is_cxx else ()), "-c"]

    def entry_now() -> Entry:
        """The text says what is compiled, and the files say in which columns it stands."""
        contents = (file.read_bytes() for file in (source, *_headers_in(text)) if file.is_file())
        return Entry(home, library_of(clang).version, *command, text, *contents)

    entry = entry_now()
    if kept := entry.get():
        return bytes(kept)
    bitcode = _output(command, source)
    if not producer_of(bitcode):
        problem = f"with these flags {clang} makes no bitcode"
        raise InputError(problem, "leave out such as -E and -S")
    was_edited_meanwhile = entry_now().path != entry.path
    if not was_edited_meanwhile and not any(flag.startswith(_UNSEEN_INPUTS) for flag in flags):
        entry.put(bitcode)
    return bitcode


def _headers_in(preprocessed: bytes) -> list[Path]:
    literals = dict.fromkeys(_ENTERED_FILE.findall(preprocessed))
    return [Path(os.fsdecode(each.decode("unicode_escape").encode("latin-1"))) for each in literals]


def _is_cxx(file: Path) -> bool:
    return file.suffix == ".ii" or language_of(file.name) is Language.CXX


def _output(command: list[str], source: Path) -> bytes:
    clang = command[0]
    try:
        done = subprocess.run(command, capture_output=True, timeout=COMPILE_SECONDS)
    except subprocess.TimeoutExpired:
        raise InputError(f"{clang} took over an hour on it", place=str(source)) from None
    if done.returncode != 0:
        remedy = "correct it, or add the flags that it needs, such as -I and -D"
        log = done.stderr.decode(errors="replace")
        raise InputError(f"{clang} cannot compile it", remedy, str(source), log)
    return done.stdout
