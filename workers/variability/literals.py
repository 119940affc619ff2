"""The numbers that a program and its inputs hold as text, such as the 2.1 of a version banner.

No bits lie behind these, so printing one hides nothing.
"""

import functools
import re
from collections.abc import Iterable
from pathlib import Path

from workers.build.elf import constant_data
from workers.process.artifacts import Artifacts
from workers.process.folder import Files

MAX_INPUT = 2**20
"""A larger input is data, and a result that is spelled like one of its numbers is a result."""

_LITERAL = re.compile(rb"(?<![\d.])(?:\d*\.\d+|\d+\.?(?=[eEdDqQ]))(?:[eEdDqQ][-+]?\d+)?|\*\*+")


def literals_in(data: bytes) -> frozenset[bytes]:
    return frozenset(_LITERAL.findall(data))


@functools.lru_cache(maxsize=256)
def of_binary(path: Path, digest: str) -> frozenset[bytes]:
    """Return a binary's numeric strings. `digest` keeps the cache true."""
    return literals_in(constant_data(path))


def of_test(words: Iterable[str], files: Files, artifacts: Artifacts) -> frozenset[bytes]:
    digests = {entry.digest for entry in files.inputs.values() if entry.digest}
    found = literals_in(" ".join([*words, files.stdin]).encode())
    return found.union(*(_of_input(artifacts.existing(digest)) for digest in digests))


@functools.lru_cache(maxsize=256)
def _of_input(artifact: Path) -> frozenset[bytes]:
    is_small = artifact.stat().st_size <= MAX_INPUT
    return literals_in(artifact.read_bytes()) if is_small else frozenset()
