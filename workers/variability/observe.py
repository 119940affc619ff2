"""Runs a test once, and keeps all that it wrote."""

import os
import re
import shutil
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from workers.build.trials import Built
from workers.command import Ending, ending_of
from workers.process.artifacts import Artifacts
from workers.process.attempt import Attempt
from workers.process.folder import unlisted, written
from workers.process.native import SHARED_LIBRARY, compiled
from workers.process.watcher import OUTPUT_LIMIT, Exit
from workers.variability.launch import Installation, Test
from workers.variability.ranks import in_rank_order

STDOUT = "stdout"
"""The name of standard output among the files that a test wrote."""

_LONGEST_WAIT = 2.0
_MOST_UNLISTED = 100
_FRACTION = re.compile(rb"(?<![\w.])(\d+\.\d+(?![\d.])|\d+[eE][-+]\d)")


@dataclass(frozen=True)
class ObservationRequest:
    built: Built
    test: Test
    timeout: float
    not_before: float = 0.0
    """A time of day, in seconds."""
    jumping_clocks: bool = False


@dataclass(frozen=True)
class Outputs:
    files: dict[str, str] = field(default_factory=dict)
    """Digests by name."""
    bits: str = ""
    """The digest of the log of exact values."""
    truncated: bool = False


@dataclass(frozen=True)
class Observation:
    ending: Ending
    exit: Exit
    finished: float
    outputs: Outputs
    complaint: str = ""
    log: str = ""
    unlisted: tuple[str, ...] = ()
    """The first of the files that it wrote and that `files` does not name."""
    has_numbers_aside: bool = False
    """Whether standard error, which is not compared, holds any that are not whole."""


def observe(request: ObservationRequest, attempt: Attempt) -> Observation:
    observer = Observer(request.built, attempt, attempt.artifacts, request.jumping_clocks)
    time.sleep(min(max(request.not_before - time.time(), 0), _LONGEST_WAIT))
    return observer.observe(request.test, request.timeout)


class Observer:
    """One build, ready to be observed any number of times. Its outputs go into `kept`."""

    def __init__(
        self, built: Built, attempt: Attempt, kept: Artifacts, jumping_clocks: bool = False
    ) -> None:
        self._attempt = attempt
        self._kept = kept
        self._installation = Installation(built, "program", attempt)
        sources = ["bits.c", "clocks.c"] if jumping_clocks else ["bits.c"]
        self._watching = {
            "LD_PRELOAD": ":".join(_preloadable(source, attempt) for source in sources),
            "ASAN_OPTIONS": "verify_asan_link_order=0",  # it would object to any preloaded library
        }

    def observe(
        self,
        test: Test,
        timeout: float,
        variables: Mapping[str, str] | None = None,
        record: bool = True,
    ) -> Observation:
        bits = self._attempt.fresh_folder("bits")
        watching = {**self._watching, "SWEEPYARD_BITS": str(bits), **(variables or {})}
        launched = self._installation.launch(test, timeout, watching, record)
        completion = launched.completion
        ending = ending_of(completion.exit, launched.arguments)
        if ending != Ending.OK:
            why = (completion.complaint, self._attempt.last_log)
            return Observation(ending, completion.exit, time.time(), Outputs(), *why)

        files = {STDOUT: self._keep_text(launched.stdout)}
        for name, path in written(test.files, launched.start).items():
            is_text = path.stat().st_size <= OUTPUT_LIMIT and b"\0" not in (
                data := path.read_bytes()
            )
            digest = self._keep_text(data) if is_text else self._kept.keep_file(path)
            files[f"./{name}" if name == STDOUT else name] = digest
        log = self._kept.keep(b"".join(path.read_bytes() for path in in_rank_order(bits)))
        outputs = Outputs(files, log, launched.truncated)
        others = tuple(unlisted(test.files, launched.start)[:_MOST_UNLISTED]) if record else ()
        aside = bool(_FRACTION.search(completion.stderr))
        return Observation(
            ending, completion.exit, time.time(), outputs, unlisted=others, has_numbers_aside=aside
        )

    def _keep_text(self, text: bytes) -> str:
        """The private folder is another one each time, and programs print it."""
        return self._kept.keep(text.replace(os.fsencode(self._attempt.folder), b"TRIAL"))


def _preloadable(source: str, attempt: Attempt) -> str:
    """A copy in scratch, because LD_PRELOAD cannot name a path that has a space."""
    library = compiled(Path(__file__).with_name(source), attempt.workplace.home, SHARED_LIBRARY)
    return str(shutil.copy(library, attempt.folder / f"{Path(source).stem}.so"))
