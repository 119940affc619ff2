"""Gets IR from the user's files: C, C++, bitcode, textual IR, or a program that holds its IR."""

import os
import shutil
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from workers.build.families import language_of
from workers.errors import InputError
from workers.llvm import embedded
from workers.llvm.flags import EMBED
from workers.llvm.library import library_of
from workers.llvm.reader import producer_of
from workers.pointsto.files import contents_of, start_of
from workers.pointsto.front.compiling import compiled, is_source
from workers.pointsto.front.options import Options
from workers.pointsto.front.translate import translate
from workers.pointsto.program import Program
from workers.pointsto.summary.summaries import Piece, summaries_of

MAX_FILE_BYTES = 2**31
_HEADERS = (".h", ".hh", ".hpp", ".hxx")


def pieces_in(file: Path) -> list[Piece]:
    if language_of(file.name) or file.suffix.lower() in (*_HEADERS, ".cu"):
        remedy = "give the files that include any headers; other languages can be given as IR"
        raise InputError("this is not a C or C++ source file", remedy, str(file))
    if start_of(file).startswith((b"!<arch>", b"!<thin>")):
        remedy = "give its objects, or an executable that is linked with it"
        raise InputError("this is a static library", remedy, str(file))
    if not start_of(file).startswith(b"\x7fELF"):
        content = contents_of(file, MAX_FILE_BYTES)
        if not content or content.isspace():
            raise InputError("it is empty", "make it again", str(file))
        return [Piece(str(file), content)]
    if found := embedded_pieces(file, str(file)):
        return found
    remedy = f"build it with `clang {' '.join(EMBED)}`"
    raise InputError("it holds machine code and no IR", remedy, str(file))


def embedded_pieces(file: Path, name: str) -> list[Piece]:
    image = embedded.Image(file)
    return [Piece(name, each, image) for each in embedded.embedded_bitcode(file)]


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
        pieces += pool.map(
            lambda each: Piece(str(each), compiled(each, flags, clang, home)), sources
        )
    return read_pieces(pieces, options, clang, from_folder(Path.cwd()), home)


def read_pieces(
    pieces: Sequence[Piece],
    options: Options,
    clang: str,
    source_name: Callable[[str], str],
    home: Path,
) -> Program:
    summaries = summaries_of(pieces, library_of(clang), options.names, home)
    return translate(summaries, options, home, source_name, [each.image for each in pieces])


def from_folder(folder: Path) -> Callable[[str], str]:
    """Return a function that spells the files under `folder` from there."""
    return lambda path: path.removeprefix(os.path.join(folder, ""))
