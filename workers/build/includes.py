"""What a source file needs, from its text alone.

Conditionals are not evaluated, so the answer holds for every compiler and flag: it may name a
file too many, but none too few.
"""

import functools
import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from workers.graphs import reachable

_INCLUDE = re.compile(
    rb"""^[ \t]*(?:\#[ \t]*include(?:_next)?[ \t]*(?:["<]([^">\r\n]+)[">]|(\w))"""
    rb"""|include[ \t]*["']([^"'\r\n]+)["'])|__has_include[ \t]*\([ \t]*["<]([^">\r\n]+)""",
    re.MULTILINE | re.IGNORECASE,
)
_HEADER_SUFFIXES = (".h", ".hh", ".hpp", ".hxx", ".inc", ".inl", ".def", ".tcc", ".ipp")

_CXX_MODULE = re.compile(
    rb"^[ \t]*(export[ \t]+)?(module|import)\b[ \t]*([\w.:][\w.: \t]*?)[ \t]*;", re.MULTILINE
)
_STATEMENT = r"(?:^|;)[ \t]*"
_MODULE = re.compile(rf"{_STATEMENT}module[ \t]+(\w+)[ \t]*(?=$|;)", re.MULTILINE)
_SUBMODULE = re.compile(rf"{_STATEMENT}submodule\s*\(\s*(\w+)\s*(?::\s*(\w+)\s*)?\)\s*(\w+)", re.M)
_USE = re.compile(rf"{_STATEMENT}use(?:[ \t]*(?:,\s*non_intrinsic\s*)?::[ \t]*|[ \t]+)(\w+)", re.M)


class IncludeScanner:
    def __init__(self, is_ours: Callable[[Path], bool]) -> None:
        """Only files for which `is_ours` holds are followed."""
        self._is_ours = is_ours
        self._direct: dict[tuple[Path, tuple[Path, ...]], list[Path]] = {}

    def closure(self, sources: Iterable[Path], folders: Sequence[Path]) -> set[Path]:
        """Return these files and all that they may include."""

        def included(file: Path) -> list[Path]:
            if (key := (file, tuple(folders))) not in self._direct:
                self._direct[key] = list(self._included_by(*key))
            return self._direct[key]

        return set(reachable(sources, included))

    def _included_by(self, file: Path, folders: Sequence[Path]) -> Iterator[Path]:
        places = [file.parent, *folders]
        text = file.read_bytes().removeprefix(b"\xef\xbb\xbf")
        for name, by_macro, fortran_name, tested_name in _INCLUDE.findall(text):
            if by_macro:  # it could be any header
                ours = filter(self._is_ours, places)
                candidates = [p for place in ours for p in place.rglob("*") if _is_header(p)]
            else:
                relative = os.fsdecode(name or fortran_name or tested_name)
                candidates = [Path(os.path.normpath(place / relative)) for place in places]
            yield from (path for path in candidates if self._is_ours(path) and os.path.isfile(path))


@functools.lru_cache(maxsize=50_000)
def tested_names(file: Path, digest: str) -> tuple[str, ...]:
    """Return the file names that `__has_include` asks about. `digest` keeps the memo true."""
    text = file.read_bytes()
    tested = [found[3] for found in _INCLUDE.findall(text)] if b"__has_include" in text else []
    return tuple(os.path.basename(os.fsdecode(name)) for name in tested if name)


def _is_header(path: Path) -> bool:
    return path.suffix.lower() in _HEADER_SUFFIXES


@dataclass(frozen=True)
class Modules:
    """By their files' stems: `ancestor@name` for a submodule, `module-name` for a partition."""

    provided: frozenset[str]
    used: frozenset[str]


def fortran_modules(files: Iterable[Path]) -> Modules:
    text = "\n".join(file.read_text(errors="replace") for file in files).lower()
    text = re.sub(r"^([ \t]*!|[c*])\$(?=\s)", "", text, flags=re.MULTILINE)  # code under OpenMP
    text = re.sub(r"&\s*\n\s*&?", " ", re.sub(r"!.*", "", text))
    provided, used = set(_MODULE.findall(text)), set(_USE.findall(text))
    for ancestor, parent, name in _SUBMODULE.findall(text):
        provided.add(f"{ancestor}@{name}")
        used.add(f"{ancestor}@{parent}" if parent else ancestor)
    return Modules(frozenset(provided), frozenset(used - provided))


def cxx_modules(source: Path) -> Modules:
    text = source.read_bytes()
    provided, used, own = set[str](), set[str](), ""
    for exported, word, name in (
        _CXX_MODULE.findall(text) if b"module" in text or b"import" in text else ()
    ):
        name = re.sub(r"\s", "", name.decode()).replace(":", "-")
        if word == b"import":
            used.add(own + name if name.startswith("-") else name)
        elif not name.startswith("-"):  # `module :private` names none
            own = name.partition("-")[0]
            (provided if exported or "-" in name else used).add(name)
    return Modules(frozenset(provided), frozenset(used))


def module_files(modules: Iterable[str], folders: Sequence[Path]) -> list[Path]:
    """Find ready-made files for these modules."""
    candidates = (folder / f"{name}.mod" for name in sorted(modules) for folder in folders)
    return list(filter(os.path.isfile, candidates))
