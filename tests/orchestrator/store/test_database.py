import dataclasses
import errno
import fcntl
import re
from collections import namedtuple
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from unittest import mock

import psutil
import psycopg
import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import text

from orchestrator.model.settings import Settings
from orchestrator.store import schema, sqlite
from orchestrator.store.claim import Claim, Owner
from orchestrator.store.database import VERSION_TABLE, open_store
from tests.support.command import REPOSITORY
from tests.support.stored import count_runs
from workers.errors import InputError


def test_the_migrations_equal_the_models(store):
    with store.connect() as connection:
        context = MigrationContext.configure(connection, opts={"version_table": VERSION_TABLE})
        assert compare_metadata(context, schema.metadata) == []


def test_the_schema_names_the_newest_migration():
    assert ScriptDirectory(str(REPOSITORY / "migrations")).get_heads() == [schema.REVISION]


def test_several_processes_may_open_a_new_store_at_once(settings):
    with ProcessPoolExecutor(3, mp_context=get_context("spawn")) as pool:
        assert list(pool.map(count_runs, [settings] * 3)) == [0, 0, 0]


def test_a_store_from_a_newer_version_is_refused(settings, store):
    with store.begin() as connection:
        connection.execute(text(f"UPDATE {VERSION_TABLE} SET version_num = '9999'"))
    with pytest.raises(InputError, match="newer Sweepyard"):
        count_runs(settings)


def test_an_unreachable_database_is_named_without_its_password(tmp_path):
    settings = Settings(tmp_path, f"postgresql://me:hunter2@/results?host={tmp_path}")
    with pytest.raises(InputError, match="cannot use the database results") as caught:
        count_runs(settings)
    assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize("url", ["mysql://host/results", "host:5432"])
def test_a_url_of_something_else_is_refused(tmp_path, url):
    with pytest.raises(InputError, match="write it as postgresql://"):
        count_runs(Settings(tmp_path, url))


def test_a_damaged_file_is_named(tmp_path):
    (tmp_path / "sweepyard.sqlite").write_bytes(b"not a database" * 100)
    with pytest.raises(InputError, match="file is not a database"):
        count_runs(Settings(tmp_path))


def mount_as(monkeypatch, folder, file_system, options):
    mount = namedtuple("Mount", "mountpoint fstype opts")(str(folder), file_system, options)
    monkeypatch.setattr(psutil, "disk_partitions", lambda all: [mount])


def test_sqlite_is_refused_where_there_are_no_locks_at_all(tmp_path, monkeypatch):
    mount_as(monkeypatch, tmp_path, "lustre", "rw,noflock")
    monkeypatch.setattr(fcntl, "lockf", mock.Mock(side_effect=OSError(errno.ENOSYS, "no")))
    with pytest.raises(InputError, match=r"SWEEPYARD_DATABASE_URL.*SWEEPYARD_HOME"):
        count_runs(Settings(tmp_path))


def test_sqlite_that_another_node_holds_is_waited_for_and_then_named(tmp_path, monkeypatch):
    mount_as(monkeypatch, tmp_path, "gpfs", "rw")
    monkeypatch.setattr(sqlite, "PATIENCE_SECONDS", 0.1)
    claim = Claim(tmp_path / "sweepyard.sqlite.owner")
    claim.take(other := dataclasses.replace(Owner.this_process(), host="login2"))
    with pytest.raises(InputError, match=f"process {other.process} on login2 holds it"):
        count_runs(Settings(tmp_path))
    claim.release(other)
    assert (count_runs(Settings(tmp_path)), claim.owner()) == (0, None)


def test_no_query_needs_an_sqlite_newer_than_that_of_rhel_9():
    sources = [*REPOSITORY.glob("orchestrator/store/*.py"), *REPOSITORY.glob("migrations/*/*.py")]
    newer = re.compile(r"\.returning\(|drop_column|->>")
    assert [path.name for path in sources if newer.search(path.read_text())] == []


def test_sqlite_keeps_no_write_ahead_log_on_a_network_file_system(tmp_path, monkeypatch):
    mount_as(monkeypatch, tmp_path, "nfs4", "rw")
    with open_store(Settings(tmp_path)) as store, store.connect() as connection:
        assert connection.scalar(text("PRAGMA journal_mode")) == "delete"


def test_a_role_that_may_not_make_tables_is_told_what_it_lacks(tmp_path, postgres):
    url = postgres.new_database()
    with psycopg.connect(url) as connection:
        connection.execute("CREATE ROLE guest LOGIN")
    with pytest.raises(InputError, match="needs CREATE on schema public"):
        count_runs(Settings(tmp_path, url.replace("sweepyard@", "guest@")))
