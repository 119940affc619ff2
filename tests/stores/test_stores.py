import pytest
from alembic import command, config
from sqlalchemy import MetaData, text

from orchestrator.model.settings import SQLITE_FILE, Settings
from orchestrator.store import dialects, queries
from orchestrator.store.database import VERSION_TABLE, open_store
from orchestrator.store.sqlite import sqlite_engine
from tests.stores.campaigns import CAMPAIGNS
from tests.stores.keep import STORES, unpack
from tests.support.command import REPOSITORY


def as_far_as(new, old):
    """A later version may add fields, and give a trial's function another name."""
    if isinstance(new, dict) and isinstance(old, dict):
        new = new | {"function": old["function"]} if "trial" in old else new
        return {key: as_far_as(value, old[key]) for key, value in new.items() if key in old}
    if isinstance(new, list) and isinstance(old, list) and len(new) == len(old):
        return list(map(as_far_as, new, old))
    return new


def move_to_postgres(file, url):
    """At the file's own revision, so that later migrations are tried there too."""
    theirs, ours = sqlite_engine(file), dialects.postgres_engine(url)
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
def test_a_released_store_opens_whole_and_resumes_and_replays(
    sweepyard, postgres, archive, database
):
    answers = unpack(archive, sweepyard.home)
    url = ""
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

    with open_store(Settings(sweepyard.home, url)) as store:
        trials = {
            run.name: list(queries.trials_of(store, run.id)) for run in queries.list_runs(store)
        }
    assert len(trials["unfinished"]) == 2  # the one that had finished was not repeated
    for kind in CAMPAIGNS:
        assert sweepyard.json("replay", kind)["fault"] == "", kind
    if database == "sqlite":
        replay_each_function(sweepyard, trials)


def replay_each_function(sweepyard, trials):
    examples = {t.order.function: (run, t) for run, of_run in trials.items() for t in of_run}
    for function, (run, trial) in examples.items():
        assert ":" not in function
        again = sweepyard.json("replay", run, "--trial", trial.order.key.hex())
        failure = isinstance(again["answer"], dict) and again["answer"].get("failure")
        assert (again["fault"], failure or "") == ("", ""), function
