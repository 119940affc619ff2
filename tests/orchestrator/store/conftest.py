import pytest

from orchestrator.model.settings import Settings
from orchestrator.store.database import open_store


@pytest.fixture(params=["sqlite", "postgres"])
def settings(request, tmp_path):
    is_postgres = request.param == "postgres"
    url = request.getfixturevalue("postgres").new_database() if is_postgres else ""
    return Settings(tmp_path, url)


@pytest.fixture
def store(settings):
    with open_store(settings) as engine:
        yield engine
