import pytest
from alembic import command, config
from sqlalchemy import MetaData, text

from orchestrator.model.settings import SQLITE_FILE
from orchestrator.store import dialects
from orchestrator.store.database import VERSION_TABLE
from tests.stores.keep import STORES, unpack
from tests.support.command import REPOSITORY


def as_far_as(new, old):
    """A later version may add fields."""
    if isinstance(new, dict) and isinstance(old, dict):
        return {key: as_far_as(value, old[key]) for key, value in new.items() if key in old}
    if isinstance(new, list) and isinstance(old, list) and len(new) == len(old):
        return list(map(as_far_as, new, old))
    return new


def move_to_postgres(file, url):
    """At the file's own revision, so that later migrations are tried there too."""
    theirs, ours = dialects.sqlite_engine(file), dialects.postgres_engine(url)
    with theirs.connect() as source, ours.begin() as target:
        target.execute(text("SET LOCAL timezone = 'UTC'"))
        alembic = config.Config(attributes={"connection": target})
        alembic.set_main_option("script_location", str(REPOSITORY / "migrations"))
        command.upgrade(alembic, source.scalar(text(f"SELECT version_num FROM {VERSION_TABLE}")))
        (tables := MetaData()).reflect(source)
        for table in tables.sorted_tables:
            rows = source.execute(table.select()).mappings().all()
            if rows and table.name != VERSION_TABLE:
                target.execute(table.insert(), rows)
    theirs.dispose()
    ours.dispose()
    file.unlink()


@pytest.mark.parametrize("database", ["sqlite", "postgres"])
@pytest.mark.parametrize("archive", sorted(STORES.glob("*.tar.xz")), ids=lambda path: path.name)
def test_a_released_store_opens_whole_and_its_unfinished_run_resumes(
    sweepyard, postgres, archive, database
):
    answers = unpack(archive, sweepyard.home)
    if database == "postgres":
        url = sweepyard.environment["SWEEPYARD_DATABASE_URL"] = postgres.new_database()
        move_to_postgres(sweepyard.home / SQLITE_FILE, url)
    else:
        for run in answers["runs"]:
            assert "only in --json" not in sweepyard("show", run["run"]).stdout

    for question, answer in answers.items():
        assert as_far_as(sweepyard.json(*question.split()), answer) == answer, question
    assert [each["cron"] for each in sweepyard.json("schedule", "list")] == ["30 2 * * *"]
    assert sweepyard.json("resume", "unfinished")["outcomes"] == {"ok": 2}
    assert sweepyard.json("verify")["ok"]
