"""A clock for stages that have a budget. A resumed run reads the same times again."""

import time

from orchestrator.plugin.contract import Run


class RunClock:
    def __init__(self, run: Run) -> None:
        self._run = run
        self._seconds, self._since, self._readings = 0.0, time.monotonic(), 0

    def read(self) -> float:
        """Return the seconds since it was made, less any for which the run was interrupted."""
        self._readings += 1
        now = time.monotonic()
        reading = self._seconds + now - self._since
        self._seconds = self._run.decide(("seconds", self._readings), reading, float)
        self._since = now
        return self._seconds
