"""Gets a whole program's IR from its executable.

Clang can put each file's bitcode, as it is before any pass, into a section of its object. The
linker joins those sections, so they hold just the files that it took, from archives too.
"""

import functools
import itertools
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from workers.errors import InputError

_START = b"BC\xc0\xde5\x14\0\0"
"""The magic number, and the head of the block that names the producer."""


def embedded_bitcode(file: Path) -> list[bytes]:
    """Return a module for each source file, or none if it was built without `flags.EMBED`."""
    with _opened(file) as elf:
        section = elf.get_section_by_name(".llvmbc")
        data = section.data() if section else b""
    starts = [found.start() for found in re.finditer(re.escape(_START), data)]
    return [data[start:end] for start, end in itertools.pairwise([*starts, len(data)])]


@dataclass
class Image:
    """An ELF file that holds bitcode."""

    file: Path

    @functools.cached_property
    def is_shared_library(self) -> bool:
        """An executable that can be loaded anywhere is of the same type, but names its loader."""
        with _opened(self.file) as elf:
            return elf["e_type"] == "ET_DYN" and not elf.has_section(".interp")

    @functools.cached_property
    def strong_symbols(self) -> set[str]:
        """Those that it defines and that are not weak. Some may be of objects without IR."""
        with _opened(self.file) as elf:
            tables = [*elf.iter_sections("SHT_SYMTAB")] or elf.iter_sections("SHT_DYNSYM")
            return {
                symbol.name
                for table in tables
                for symbol in table.iter_symbols()
                if symbol["st_info"]["bind"] == "STB_GLOBAL" and symbol["st_shndx"] != "SHN_UNDEF"
            }


@contextmanager
def _opened(file: Path) -> Iterator[Any]:
    from elftools.common.exceptions import ELFError
    from elftools.elf.elffile import ELFFile

    with file.open("rb") as stream:
        try:
            yield ELFFile(stream)
        except ELFError as error:
            raise InputError(f"it is damaged: {error}", "build it again", str(file)) from None
