import functools
import os

import pytest

from tests.workers.prediction.bench import Bench
from workers.process.attempt import Attempt, Workplace
from workers.process.environment import inherited
from workers.process.watcher import Watcher


@pytest.fixture(scope="session")
def bench(shared_home):
    with Watcher(shared_home) as watcher:
        yield Bench(Attempt(Workplace(shared_home, inherited(os.environ)), watcher))


@pytest.fixture(scope="session")
def program(bench):
    """Each is read once."""
    return functools.cache(bench.read)
