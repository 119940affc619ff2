import uuid

import psycopg
import pytest
from sqlalchemy import text

from orchestrator.model.result import Measurement, Result
from orchestrator.model.run import Status
from orchestrator.model.settings import Settings
from orchestrator.store.database import UnusableError, open_store
from orchestrator.store.readers import VIEWS, add_reader
from orchestrator.store.served import ServedStore
from tests.support.stored import new_run
from workers.errors import InputError


def test_the_views_join_a_metric_to_its_run(store):
    writer = new_run(store, "heat", commit="abc")
    writer.add_result(1, Result({"n": 4}, "ok", {"seconds": Measurement(2.0, (1.0, 3.0))}))
    writer.close(Status.COMPLETE)
    columns = "run, campaign, git_commit, parameters, metric, value, low, high"
    with store.connect() as connection:
        rows = connection.execute(text(f"SELECT {columns} FROM sweepyard_metrics")).all()
        counts = [connection.scalar(text(f"SELECT count(*) FROM {view}")) for view in VIEWS]
    assert rows == [(writer.id, "heat", "abc", '{"n":4}', "seconds", 2, 1, 3)]
    assert counts == [1, 1, 1, 0]


def test_the_dashboards_connection_cannot_write(settings):
    with pytest.raises(UnusableError, match=r"read-?only"):
        ServedStore(settings).read(new_run)


def test_a_reader_sees_the_views_and_nothing_else(postgres, tmp_path):
    name = f"reader_{uuid.uuid4().hex}"
    with open_store(Settings(tmp_path, postgres.new_database())) as store:
        new_run(store).close(Status.COMPLETE)
        first, second = add_reader(store, name), add_reader(store, name)
        with pytest.raises(InputError, match="for another purpose"):
            add_reader(store, store.url.username)
        with pytest.raises(InputError, match="will not do"):
            add_reader(store, 'a" SUPERUSER --')
    assert first != second
    with psycopg.connect(second, autocommit=True) as connection:
        assert connection.execute("SELECT campaign FROM sweepyard_runs").fetchall() == [
            ("example",)
        ]
        connection.execute("SET default_transaction_read_only = off")
        for statement in ("SELECT * FROM trials", "DELETE FROM sweepyard_runs"):
            with pytest.raises(psycopg.errors.InsufficientPrivilege):
                connection.execute(statement)
