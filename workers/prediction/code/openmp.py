"""Finds the loops that OpenMP shares among threads, in the preprocessor's output."""

import re
from collections.abc import Iterator

OPENMP = re.compile("-[fq]openmp($|=)")
_LINE_MARKER = re.compile(r'# (?P<line>\d+) "(?P<file>.*)"')
_FLANG_MARKER = re.compile(r'#line (?:"(?P<file>.*)" )?(?P<line>\d+)')
_DIRECTIVE = re.compile(r"\s*(?:#\s*pragma\s+|[!c*]\$)omp\s+(.*)|\s*#", re.IGNORECASE)
_PARALLEL = re.compile(r"(?P<loop>(parallel\s*)?(for|do))\b|parallel", re.IGNORECASE)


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
