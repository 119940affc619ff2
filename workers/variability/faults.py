"""Errors that a program commits as it runs, and the places in its source that they lead to."""

import os
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import PurePath

from workers.build.families import Language, language_of
from workers.process.attempt import Attempt
from workers.variability.mixing.names import from_fortran

_SANITIZER = re.compile(
    r"^(?:(?P<file>\S[^\n:]*):(?P<line>\d+)(?::\d+)?: runtime error: (?P<undefined>.+)"
    r"|(?:==\d+==)?(?:ERROR|WARNING): (?P<tool>\w+Sanitizer): (?P<what>.+))$",
    re.MULTILINE,
)
_FORTRAN_CHECK = re.compile(
    r"^At line (\d+) of file (.+)\n"
    r"Fortran runtime error: (.*(?:bound|not allocated|associated).*)$",
    re.MULTILINE,
)
_FRAME = re.compile(
    r"^\s+#\d+ (?:0x\w+ +)?(?:in )?(?:(?P<function>.+?) (?P<file>[^\s(]+?):(?P<line>\d+)\b.*"
    r"|.*?\((?P<module>/[^()\n]+)\+(?P<offset>0x\w+)\).*)$",
    re.MULTILINE,
)
_ADDRESSES = re.compile(r" (?:on|at) (?:unknown )?(?:address|pc) 0x.*| \(pid=\d+\)")
_MAX_FRAMES = 40
_ADDRESSES_AT_ONCE = 1000


@dataclass(frozen=True)
class Frame:
    function: str
    file: str
    line: int


@dataclass(frozen=True)
class Fault:
    message: str
    file: str = ""
    line: int | None = None
    function: str = ""
    is_memory_error: bool = False

    @property
    def place(self) -> str:
        function = f" in {self.function}" if self.function else ""
        return f"{function} at {self.file}:{self.line}" if self.file else function

    def __str__(self) -> str:
        return self.message + self.place


def sanitizer_report(log: str, sources: Collection[str], attempt: Attempt) -> Fault | None:
    """Find the log's first report, at the innermost of its frames that is in the project."""
    if not (found := _SANITIZER.search(log)):
        return None
    stack = re.split(r"(?<=\S)\n\s*\n(?=\S)", log[found.end() :].lstrip("\n"), maxsplit=1)[0]
    frames = list(_frames(stack, attempt))
    if found["undefined"]:
        function = frames[0].function if frames else ""
        frames.insert(0, Frame(function, found["file"], int(found["line"])))
        return located(found["undefined"], frames, sources)
    message = f"{found['tool']}: {_ADDRESSES.sub('', found['what'])}"
    return located(message, frames, sources, is_memory_error=found["tool"] == "AddressSanitizer")


def fortran_check(log: str, sources: Collection[str]) -> Fault | None:
    """Return what `-fcheck` has caught."""
    if not (found := _FORTRAN_CHECK.search(log)):
        return None
    return located(found[3], [Frame("", found[2], int(found[1]))], sources, is_memory_error=True)


def located(
    message: str, frames: Iterable[Frame], sources: Collection[str], is_memory_error: bool = False
) -> Fault:
    for frame in frames:
        if name := _source_named(frame.file, sources):
            function = frame.function.partition("._omp_fn")[0]
            if language_of(name) == Language.FORTRAN:
                function = from_fortran(function.partition(".")[0])
            return Fault(message, name, frame.line, function, is_memory_error)
    return Fault(message, is_memory_error=is_memory_error)


def symbolised(module: str, offsets: Sequence[str], attempt: Attempt) -> list[list[Frame]]:
    """Return the frames at each address, innermost first: inlining can make several."""
    command = ["addr2line", "--addresses", "--functions", "--inlines", "--demangle", "-e", module]
    stacks = []
    for start in range(0, len(offsets), _ADDRESSES_AT_ONCE):
        asked = [*command, *offsets[start : start + _ADDRESSES_AT_ONCE]]
        text = attempt.run(asked, timeout=120, record=False).text
        for stack in re.split(r"^0x\w+\n", text, flags=re.MULTILINE)[1:]:
            found = re.findall(r"^(.+)\n(.+?):(\d+).*$", stack, re.MULTILINE)
            stacks.append([Frame(name, file, int(n)) for name, file, n in found if n != "0"])
    return stacks


def _frames(stack: str, attempt: Attempt) -> Iterator[Frame]:
    for found in list(_FRAME.finditer(stack))[:_MAX_FRAMES]:
        if found["file"]:
            yield Frame(found["function"], found["file"], int(found["line"]))
        elif found["module"].startswith(str(attempt.folder)):
            yield from chain(*symbolised(found["module"], [found["offset"]], attempt))


def _source_named(path: str, sources: Collection[str]) -> str:
    """Match a path to a source.

    Compilers name a file in full, or from the folder that they ran in.
    """
    parts = [part for part in PurePath(os.path.normpath(path)).parts if part not in ("..", "/")]
    for start in range(len(parts)):
        if (name := "/".join(parts[start:])) in sources:
            return name
    ending = "/" + "/".join(parts)
    return "" if os.path.isabs(path) else next((s for s in sources if s.endswith(ending)), "")
