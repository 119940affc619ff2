"""Shares out a node's cores between one user's workers. Ray only counts them."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from workers.process.scratch import scratch_root


@contextmanager
def claimed_cores(count: int) -> Iterator[tuple[int, ...]]:
    """Yield cores that no other worker holds, or all of them if too few are free."""
    allowed = sorted(os.sched_getaffinity(0))
    root = scratch_root()
    claimed: list[int] = []
    with ExitStack() as locks:
        for core in allowed:
            if len(claimed) == count:
                break
            lock = locks.enter_context((root / f"core-{core}").open("a"))
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                continue
            claimed.append(core)
        yield tuple(claimed if len(claimed) == count else allowed)
