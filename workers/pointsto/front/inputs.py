"""Gets IR from the user's files: C, C++, bitcode, textual IR, or a program that holds its IR."""

import os
import shutil
import subprocess
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from workers.build.families import Language, language_of
from workers.errors import InputError
from workers.llvm import embedded
from workers.llvm.flags import AS_WRITTEN, CLASS_HIERARCHY, EMBED, EMIT
from workers.llvm.library import library_of
from workers.llvm.reader import producer_of
from workers.pointsto.files import contents_of, start_of
from workers.pointsto.front.options import Options
from workers.pointsto.front.translate import translate
from workers.pointsto.program import Program
from workers.pointsto.summary.cache import Piece, entry_for, summaries_of
from workers.process.files import published

COMPILE_SECONDS = 3600
MAX_FILE_BYTES = 2**31
_HEADERS = (".h", ".hh", ".hpp", ".hxx")


def is_source(file: Path) -> bool:
    return _is_cxx(file) or file.suffix.lower() in (".c", ".i")


def pieces_in(file: Path) -> list[Piece]:
    if language_of(file.name) or file.suffix.lower() in (*_HEADERS, ".cu"):
        remedy = "give the files that include any headers; other languages can be given as IR"
        raise InputError("this is not a C or C++ source file", remedy, str(file))
    if not start_of(file).startswith(b"\x7fELF"):
        content = contents_of(file, MAX_FILE_BYTES)
        if not content or content.isspace():
            raise InputError("it is empty", "make it again", str(file))
        return [Piece(str(file), content)]
    if found := embedded.embedded_bitcode(file):
        return [Piece(str(file), each, is_trusted=True) for each in found]
    remedy = f"build it with `clang {' '.join(EMBED)}`"
    raise InputError("it holds machine code and no IR", remedy, str(file))


def clang_for(pieces: Sequence[Piece]) -> str:
    """Return `clang`, unless some bitcode is from a later one that is also on PATH."""
    versions = [producer_of(piece.content) for piece in pieces]
    latest = max((int(each.partition(".")[0]) for each in versions if each), default=0)
    later = f"clang-{latest}"
    if shutil.which(later) and (not shutil.which("clang") or library_of().major < latest):
        return later
    return "clang"


def read_files(
    files: Sequence[Path], options: Options, flags: Sequence[str], clang: str, home: Path
) -> Program:
    files = list({file.resolve(): file for file in files}.values())
    sources = [file for file in files if is_source(file)]
    pieces = [piece for file in files if not is_source(file) for piece in pieces_in(file)]
    if flags and not sources:
        raise InputError("flags are for compiling sources, and there are none", "leave them out")
    clang = clang or clang_for(pieces)
    library_of(clang)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        pieces += pool.map(lambda source: _compiled(source, flags, clang, home), sources)
    return read_pieces(pieces, options, clang, from_folder(Path.cwd()), home)


def read_pieces(
    pieces: Sequence[Piece],
    options: Options,
    clang: str,
    source_name: Callable[[str], str],
    home: Path,
) -> Program:
    summaries = summaries_of(pieces, library_of(clang), options.names, home)
    return translate(summaries, options, home, source_name)


def from_folder(folder: Path) -> Callable[[str], str]:
    """Return a function that spells the files under `folder` from there."""
    return lambda path: path.removeprefix(os.path.join(folder, ""))


def _is_cxx(file: Path) -> bool:
    return file.suffix == ".ii" or language_of(file.name) is Language.CXX


def _compiled(source: Path, flags: Sequence[str], clang: str, home: Path) -> Piece:
    """Compile a source, unless the cache has its IR for the same text, headers and flags."""
    start_of(source)
    is_cxx = _is_cxx(source)
    command = [clang, *_for_language(flags, is_cxx), *AS_WRITTEN, "-fdebug-compilation-dir=."]
    command += ["-w", "-o", "-", "-xc++" if is_cxx else "-xc", os.path.join(".", source)]
    whole_text = _output([*command, "-E", "-frewrite-includes"], source)
    command += [*EMIT, *(CLASS_HIERARCHY if is_cxx else ()), "-c"]
    entry = entry_for(home, library_of(clang).version, *command, whole_text)
    # Such flags name files that the text does not show.
    is_cacheable = not any(
        flag.startswith(("@", "-include", "-imacros", "--config")) for flag in flags
    )
    if is_cacheable and entry.exists() and producer_of(kept := entry.read_bytes()):
        return Piece(str(source), kept, is_trusted=True)
    bitcode = _output(command, source)
    if not producer_of(bitcode):
        raise InputError(
            f"with these flags {clang} makes no bitcode", "leave out such as -E and -S"
        )
    if is_cacheable:
        with published(entry) as draft:
            draft.write_bytes(bitcode)
    return Piece(str(source), bitcode, is_trusted=True)


def _for_language(flags: Sequence[str], is_cxx: bool) -> list[str]:
    """Leave out a `-std=` for the other language, so that C and C++ can be given together."""
    return [flag for flag in flags if not flag.startswith("-std=") or ("++" in flag) == is_cxx]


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
