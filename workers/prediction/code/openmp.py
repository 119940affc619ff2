"""OpenMP programs are read without their directives. The preprocessor's output shows those."""

import re
from collections.abc import Iterator
from dataclasses import replace

from workers.build.builder import Build, with_steps
from workers.build.recipe import Role, Step
from workers.process.attempt import Attempt

DEFINED = "-D_OPENMP=201511"
_FLAG = re.compile("-[fq]openmp($|=)")
_LINE_MARKER = re.compile(r'# (?P<line>\d+) "(?P<file>.*)"')
_FLANG_MARKER = re.compile(r'#line (?:"(?P<file>.*)" )?(?P<line>\d+)')
_DIRECTIVE = re.compile(r"\s*(?:#\s*pragma\s+|[!c*]\$)omp\s+(.*)|\s*#", re.IGNORECASE)
_PARALLEL = re.compile(r"(?P<loop>(parallel\s*)?(for|do))\b|parallel", re.IGNORECASE)


def is_threaded(step: Step, build: Build) -> bool:
    return any(map(_FLAG.match, (*step.words, *build.flags.added)))


def without_openmp(build: Build, attempt: Attempt) -> Build:
    """What calls OpenMP's functions still links, with the library that comes with gcc."""

    def serial(step: Step) -> Step:
        kept = (each for each in step.arguments if not _FLAG.match(str(each)))
        needs_library = step.role == Role.EXECUTABLE and is_threaded(step, build)
        return replace(step, arguments=(*kept, *["-l:libgomp.so.1"] * needs_library))

    added = tuple(each for each in build.flags.added if not _FLAG.match(each))
    changed = with_steps(build, serial, attempt.artifacts)
    return replace(changed, flags=replace(build.flags, added=added))


def parallel_lines(preprocessed: str) -> Iterator[tuple[str, int, bool]]:
    """Yield the file and line that each directive applies to, and whether that is a shared loop."""
    file, line, parallel = "", 0, None
    for text in preprocessed.split("\n"):
        if marker := _LINE_MARKER.match(text) or _FLANG_MARKER.match(text):
            file, line = marker["file"] or file, int(marker["line"]) - 1
        elif directive := _DIRECTIVE.match(text):
            parallel = _PARALLEL.match(directive[1] or "") or parallel
        elif parallel and text.strip():
            yield file, line, bool(parallel["loop"])
            parallel = None
        line += 1
