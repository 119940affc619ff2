import math
import os
import struct
import zipfile

import pytest
from sqlalchemy import select

from orchestrator.model.event import Change, Event, Verdict
from orchestrator.model.result import Measurement, Result
from orchestrator.model.run import Status
from orchestrator.model.settings import SQLITE_FILE, Settings
from orchestrator.store import backup, history, queries
from orchestrator.store.collect import collect
from orchestrator.store.database import open_store
from orchestrator.store.schema import metadata
from orchestrator.store.verify import find_damage
from tests.stores.keep import STORES, unpack
from tests.support.stored import add_trial, new_run, stored_results
from tests.support.waiting import wait_until
from workers.errors import InputError
from workers.process.artifacts import Artifacts
from workers.process.readers import OWNER


def add_run(store, home, content, **options):
    digest = Artifacts.in_home(home).keep(content, **options)
    writer = new_run(store)
    metrics = {"nan": Measurement(math.nan), "zero": Measurement(-0.0, (-math.inf, 2.0))}
    writer.add_result(1, Result({}, "ok", metrics, trials=(add_trial(writer, 1, digest),)))
    writer.close(Status.COMPLETE)
    return writer, digest


def every_row(store):
    with store.connect() as connection:
        return {
            table.name: [
                [struct.pack("d", v) if isinstance(v, float) else v for v in row]
                for row in connection.execute(
                    select(*(c for c in table.c if c.name != "lease")).order_by(*table.primary_key)
                )
            ]
            for table in metadata.sorted_tables
        }


@pytest.fixture
def empty(request, settings, tmp_path):
    """Another store of the same kind."""
    server = request.node.callspec.params["settings"]
    url = settings.database_url and request.getfixturevalue(server).new_database()
    with open_store(Settings(tmp_path / "new", url)) as store:
        yield store


def test_every_row_and_file_comes_back_as_it_was(store, empty, tmp_path):
    first, _ = add_run(store, tmp_path, b"public")
    _, private = add_run(store, tmp_path, b"private", readers=OWNER)
    change = Change({}, "nan", Verdict.CHANGED, before=-0.0, after=math.nan)
    history.record_review(store, first.id, [Event("example", change, *[first.id] * 3)])
    history.accept(store, "example", first.id, "right", "me")
    (tmp_path / "sites").mkdir()
    (tmp_path / "sites/yard.yaml").write_text("time: 1h")
    (tmp_path / "environment").write_text("PASSWORD=hunter2")

    file, home = tmp_path / "all.backup", tmp_path / "new"
    assert backup.back_up(store, tmp_path, file) == backup.Copied(2, 2)
    assert backup.restore(empty, home, file) == backup.Copied(2, 2)
    assert every_row(empty) == every_row(store)
    assert list(find_damage(empty, Artifacts.in_home(home))) == []
    assert (home / "sites/yard.yaml").read_text() == "time: 1h"
    assert not (home / "environment").exists()
    assert (file.stat().st_mode | Artifacts.in_home(home).path(private).stat().st_mode) & 0o77 == 0
    assert queries.find_run(empty, new_run(empty).id).number == 3
    with pytest.raises(InputError, match="is not empty"):
        backup.restore(empty, home, file)


def test_what_is_written_and_freed_meanwhile_leaves_no_damage(store, empty, tmp_path, monkeypatch):
    old, digest = add_run(store, tmp_path, b"old")
    os.utime(Artifacts.in_home(tmp_path).path(digest), (0, 0))
    going = new_run(store)
    going.add_result(1, Result({}, "ok", trials=(add_trial(going, 1),)))
    going.flush()
    add_files, pages_of = backup._add_files, backup.pages_of

    def write_on(source, table, double):
        if table.name == "results":
            going.add_result(2, Result({}, "ok", trials=(add_trial(going, 2),)))
            going.flush()
        return pages_of(source, table, double)

    def free_first(*arguments):
        assert collect(store, tmp_path, None, 0, dry_run=False).runs == [old.id]
        add_files(*arguments)

    monkeypatch.setattr(backup, "pages_of", write_on)
    monkeypatch.setattr(backup, "_add_files", free_first)
    backup.back_up(store, tmp_path, tmp_path / "file")
    monkeypatch.undo()
    backup.restore(empty, tmp_path / "new", tmp_path / "file")
    assert list(find_damage(empty, Artifacts.in_home(tmp_path / "new"))) == []
    assert queries.find_run(empty, going.id).status == Status.INTERRUPTED
    assert len(stored_results(empty, going)) == 1


def test_a_damaged_backup_fills_nothing_and_no_name_leads_outside(tmp_path):
    file, home = tmp_path / "file", tmp_path / "new"
    with open_store(Settings(tmp_path)) as store, open_store(Settings(home)) as empty:
        add_run(store, tmp_path, content := os.urandom(3000))
        backup.back_up(store, tmp_path, file)
        whole = file.read_bytes()
        for broken in (b"", b"text", whole[:-200], whole.replace(content[:9], b"123456789")):
            file.write_bytes(broken)
            with pytest.raises(InputError, match="is damaged, or is no backup"):
                backup.restore(empty, home, file)
        assert (queries.list_runs(empty), list(home.glob("artifacts/*/*"))) == ([], [])

        file.write_bytes(whole)
        with zipfile.ZipFile(file, "a") as archive:
            for name in ("../outside", "sites/../../outside.yaml", "environment"):
                archive.writestr(name, "")
        assert backup.restore(empty, home, file).runs == 1
    assert not [*tmp_path.glob("outside*"), *home.glob("environment")]


def test_an_older_schema_is_migrated_on_its_way_into_postgres(tmp_path, postgres):
    (old := tmp_path / "old").mkdir()
    answers = unpack(STORES / "0.1.0.tar.xz", old)
    with zipfile.ZipFile(tmp_path / "file", "w") as archive:
        for path in [old / SQLITE_FILE, *old.glob("artifacts/*/*")]:
            archive.write(path, path.relative_to(old))
        archive.writestr(backup.MANIFEST, '{"sweepyard": "0.1.0", "purged": []}')
    with open_store(Settings(home := tmp_path / "new", postgres.new_database())) as store:
        assert backup.restore(store, home, tmp_path / "file").runs == len(answers["runs"])
        assert list(find_damage(store, Artifacts.in_home(home))) == []


def test_a_backup_taken_mid_run_restores_verifies_and_resumes(serviceless, postgres, tmp_path):
    serviceless.environment["SWEEPYARD_DATABASE_URL"] = postgres.new_database()
    (slow := tmp_path / "slow").touch()
    campaign = f"""
        kind: command
        parameters: {{n: {{from: 1, to: 400}}}}
        command: echo ${{n}} > out; test ! -e {slow} || sleep 0.3
        files: out
    """
    serviceless.write({"campaign.yaml": campaign})
    with serviceless.start("run", "campaign.yaml") as run:
        wait_until(lambda: any(each["outcomes"] for each in serviceless.json("runs")))
        assert "is no backup" in serviceless("backup", "campaign.yaml", status=2).stderr
        serviceless("backup", "all of it")
        slow.unlink()
        run.communicate()
    whole = [row["artifacts"] for row in serviceless.results()]

    serviceless.environment["SWEEPYARD_DATABASE_URL"] = postgres.new_database()
    serviceless.environment["SWEEPYARD_HOME"] = str(tmp_path / "another home")
    assert serviceless.json("restore", "all of it")["runs"] == 1
    assert serviceless.json("verify")["ok"]
    assert 0 < serviceless.json("show")["outcomes"]["ok"] < 400
    serviceless("resume", "last")
    assert [row["artifacts"] for row in serviceless.results()] == whole
