import pytest

from orchestrator.model.settings import Settings
from orchestrator.store.database import open_store
from tests.support.postgres import PgBouncer


@pytest.fixture(scope="session")
def pgbouncer(postgres):
    if not PgBouncer.program:
        pytest.skip("PgBouncer is not installed")
    with PgBouncer(postgres) as pooler:
        yield pooler


@pytest.fixture(params=["sqlite", "postgres", "pgbouncer"])
def settings(request, tmp_path):
    is_postgres = request.param != "sqlite"
    url = request.getfixturevalue(request.param).new_database() if is_postgres else ""
    return Settings(tmp_path, url)


@pytest.fixture
def store(settings):
    with open_store(settings) as engine:
        yield engine
