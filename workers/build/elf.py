"""What an executable loads, and whether two executables would behave alike."""

import contextlib
import functools
import hashlib
import re
from collections.abc import Mapping
from pathlib import Path

from elftools.common.exceptions import ELFError
from elftools.elf.constants import SH_FLAGS
from elftools.elf.elffile import ELFFile

from workers.process.artifacts import digest_of, installed_digest
from workers.process.attempt import Attempt


def loaded_libraries(program: Path, environment: Mapping[str, str], attempt: Attempt) -> list[Path]:
    listing = attempt.run(["ldd", str(program)], timeout=120, environment=environment, record=False)
    paths = re.findall(r"^\s*(?:.+ => )?(/.+) \(0x\w+\)$", listing.text, re.MULTILINE)
    return [Path(path) for path in paths]


def fingerprint(files: list[Path]) -> str:
    """Hash the files' loaded sections, build ids aside."""
    return digest_of(" ".join(_loaded_sections(path, installed_digest(path)) for path in files))


@functools.lru_cache(maxsize=1000)
def _loaded_sections(path: Path, content: str) -> str:
    sections = hashlib.sha256()
    with path.open("rb") as stream:
        try:
            loaded = [
                section
                for section in ELFFile(stream).iter_sections()
                if section["sh_flags"] & SH_FLAGS.SHF_ALLOC and section.name != ".note.gnu.build-id"
            ]
        except ELFError:
            return content
        for section in loaded:
            sections.update(repr((section.name, section["sh_addr"], section["sh_size"])).encode())
            if section["sh_type"] != "SHT_NOBITS":
                sections.update(section.data())
    return sections.hexdigest() if loaded else content


def soname(library: Path) -> str | None:
    """Return the name by which programs that link to this library will ask for it."""
    with library.open("rb") as stream, contextlib.suppress(ELFError):
        for section in ELFFile(stream).iter_sections("SHT_DYNAMIC"):
            for tag in section.iter_tags("DT_SONAME"):  # type: ignore[attr-defined]
                return str(tag.soname)
    return None


def is_executable(path: Path) -> bool:
    """Tell an executable from an object, a library or a script."""
    with path.open("rb") as stream:
        try:
            file = ELFFile(stream)
            return file["e_type"] == "ET_EXEC" or bool(list(file.iter_segments("PT_INTERP")))
        except ELFError:
            return False


def is_static(program: Path) -> bool:
    with program.open("rb") as stream:
        return not any(ELFFile(stream).iter_segments("PT_INTERP"))


def constant_data(path: Path) -> bytes:
    """Return what a program or a library holds beside its code, such as its strings."""
    with path.open("rb") as stream, contextlib.suppress(ELFError):
        sections = ELFFile(stream).iter_sections("SHT_PROGBITS")
        return b"\0".join(s.data() for s in sections if s.name.startswith((".rodata", ".data")))
    return b""


def symbols(path: Path) -> tuple[set[str], set[str]]:
    """Return the names that an object defines and no other may, and those that it needs."""
    defined, needed = set[str](), set[str]()
    with path.open("rb") as stream:
        for table in ELFFile(stream).iter_sections("SHT_SYMTAB"):
            for symbol in table.iter_symbols():  # type: ignore[attr-defined]
                if symbol["st_info"]["bind"] == "STB_GLOBAL" and symbol["st_shndx"] != "SHN_COMMON":
                    (needed if symbol["st_shndx"] == "SHN_UNDEF" else defined).add(symbol.name)
    return defined, needed


def functions(path: Path) -> list[tuple[int, int, str]]:
    """Return the start, the size and the name of each function that it defines, in order."""
    with path.open("rb") as stream, contextlib.suppress(ELFError):
        return sorted(
            (symbol["st_value"], symbol["st_size"], symbol.name)
            for table in ELFFile(stream).iter_sections("SHT_SYMTAB")
            for symbol in table.iter_symbols()  # type: ignore[attr-defined]
            if symbol["st_info"]["type"] == "STT_FUNC" and symbol["st_shndx"] != "SHN_UNDEF"
        )
    return []
