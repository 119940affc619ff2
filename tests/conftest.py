import os
from unittest import mock

import pytest
from hypothesis import settings

from orchestrator.dispatch.launch import start_ray
from orchestrator.flows.launch import start_prefect
from tests.support.command import REPOSITORY, Sweepyard
from tests.support.local import LocalRun
from tests.support.postgres import running_postgres
from tests.support.warm import warm_up
from workers.process.attempt import attempt_here

settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=150, database=None
)
settings.load_profile("seeded")

SERVICES = {"services", "alone", "either_way", "postgres", "cluster", "browser"}
"""The fixtures that start one."""


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        parameters = map(str, item.callspec.params.values()) if hasattr(item, "callspec") else ()
        if SERVICES & {*item.fixturenames} or {"postgres", "pgbouncer"} & {*parameters}:
            item.add_marker("slow")
    # Those that mostly wait go first, while the other workers still have work.
    items.sort(
        key=lambda item: (
            item.path.name not in ("test_schedulers.py", "test_disturbed.py", "test_team.py")
        )
    )


@pytest.fixture(scope="session", autouse=True)
def own_environment():
    """No test sees the user's store, cluster or server."""
    with mock.patch.dict(os.environ):
        for name in [n for n in os.environ if n.startswith(("SWEEPYARD_", "RAY_", "PREFECT_"))]:
            del os.environ[name]
        os.environ["PYTHONPATH"] = str(REPOSITORY / "tests/support/plugin")
        yield


@pytest.fixture(scope="session")
def shared_home(tmp_path_factory):
    return tmp_path_factory.mktemp("shared home")


@pytest.fixture
def attempt(shared_home):
    with attempt_here(shared_home) as made:
        yield made


@pytest.fixture(scope="session")
def postgres():
    with running_postgres() as server:
        yield server


@pytest.fixture(scope="session")
def services(shared_home):
    """One Ray cluster and one Prefect server, as the variables with which a run joins them."""
    with mock.patch.dict(os.environ):
        prefect, ray = start_prefect(shared_home), start_ray(shared_home)
        variables = dict(os.environ)
    with prefect, ray:
        variables["PREFECT_API_URL"] = prefect.address()
        warm_up(variables, shared_home)
        yield variables | {"RAY_ADDRESS": ray.address()}


def _sweepyard(tmp_path, environment, shared_home, warm=False):
    """What a home folder caches takes seconds to make, so every test's home shares it."""
    (tmp_path / "my home").mkdir()
    for cache in ("native", "prefect"):
        (shared_home / cache).mkdir(exist_ok=True)
        (tmp_path / "my home" / cache).symlink_to(shared_home / cache)
    (tmp_path / "my project").mkdir()
    home = {"SWEEPYARD_HOME": str(tmp_path / "my home")}
    return Sweepyard(tmp_path / "my project", {**environment, **home}, warm)


@pytest.fixture
def sweepyard(tmp_path, services, shared_home):
    """Joins the shared services, and has a store of its own."""
    return _sweepyard(tmp_path, services, shared_home, warm=True)


@pytest.fixture
def alone(tmp_path, shared_home):
    """Starts its own services, as it does for a user."""
    return _sweepyard(tmp_path, os.environ, shared_home)


@pytest.fixture
def serviceless(tmp_path, shared_home):
    """Runs with `--local`."""
    return _sweepyard(tmp_path, os.environ | {"SWEEPYARD_LOCAL": "1"}, shared_home)


@pytest.fixture(params=["sweepyard", "serviceless"])
def either_way(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def local(tmp_path, shared_home):
    """Runs a campaign with no command and no store."""
    return LocalRun(tmp_path / "my project", shared_home)
