import functools

import pytest

from tests.workers.prediction.bench import Bench
from workers.process.attempt import attempt_here


@pytest.fixture(scope="session")
def bench(shared_home):
    with attempt_here(shared_home) as attempt:
        yield Bench(attempt)


@pytest.fixture(scope="session")
def program(bench):
    """Each is read once."""
    return functools.cache(bench.read)
