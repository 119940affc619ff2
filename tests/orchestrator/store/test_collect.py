import math
import os
import time
from datetime import UTC, datetime

import pytest

from orchestrator.model.event import Action, Change, Event, Verdict
from orchestrator.model.night import Night
from orchestrator.model.result import Measurement, Result
from orchestrator.model.run import Status
from orchestrator.model.settings import Settings
from orchestrator.store import history, nights, queries, triage
from orchestrator.store.collect import bytes_in, collect
from orchestrator.store.database import open_store
from orchestrator.store.verify import find_damage
from tests.support.stored import add_trial, new_run, stored_results
from workers.errors import InputError
from workers.process.artifacts import Artifacts

DAY = 86400


def test_a_file_that_no_run_names_is_held_to_the_age_given(store, settings):
    artifacts = Artifacts.in_home(settings.home)
    digests = {days: artifacts.keep(str(days).encode()) for days in (0, 1, 100)}
    for days, digest in digests.items():
        os.utime(artifacts.path(digest), (time.time() - days * DAY,) * 2)

    def left_after(age, size):
        collect(store, settings.home, age, size, dry_run=False)
        return [days for days, digest in digests.items() if digest in artifacts]

    assert left_after(DAY, 0) == [0, 1, 100]  # an empty store is the wrong one
    new_run(store).close(Status.COMPLETE)
    assert left_after(90 * DAY, None) == [0, 1]
    assert left_after(None, 0) == [0]  # a run that is being prepared may need it


def test_a_run_is_given_up_only_for_gain_and_an_interrupted_one_only_if_asked(store, settings):
    artifacts = Artifacts.in_home(settings.home)
    runs = {}
    for name, status, content in [
        ("old", Status.COMPLETE, b"shared"),
        ("interrupted", Status.INTERRUPTED, b"shared"),
        ("empty", Status.COMPLETE, b""),
    ]:
        os.utime(artifacts.path(digest := artifacts.keep(content)), (0, 0))
        (writer := new_run(store, artifacts=(digest,))).close(status)
        runs[name] = writer.id
    assert collect(store, settings.home, None, 0, dry_run=False).runs == []
    freed = collect(store, settings.home, None, 0, dry_run=False, interrupted=True)
    assert (set(freed.runs), freed.bytes) == ({runs["old"], runs["interrupted"]}, 6)


def add_night(store, home, day, trials=20):
    """With 10 kB of its own output, and as much again in logs."""
    artifacts, writer = Artifacts.in_home(home), new_run(store)
    os.utime(artifacts.path(digest := artifacts.keep(os.urandom(10_000))), (0, 0))
    keys = [add_trial(writer, [number, os.urandom(400)], digest) for number in range(trials)]
    writer.add_result(1, Result({}, "ok", {"seconds": Measurement(day)}, trials=tuple(keys)))
    writer.close(Status.COMPLETE)
    due = datetime.fromtimestamp(day * DAY, UTC)
    nights.claim(store, Night("example", due, writer.id, "", "", due))
    return writer


def test_a_quota_keeps_every_result_and_all_of_what_events_and_references_need(store, settings):
    home = settings.home
    runs = [add_night(store, home, day) for day in range(12)]
    ids = [run.id for run in runs]
    history.accept(store, "example", ids[0], "right", "me")
    change = Change({}, "seconds", Verdict.REGRESSION)
    history.record_review(store, ids[4], [Event("example", change, *ids[2:5])])

    def whole():
        states = [queries.find_run(store, each) for each in ids]
        return [day for day, run in enumerate(states) if not (run.purged or run.thinned)]

    used = collect(store, home, None, None, dry_run=True, quota=math.inf).bytes_left
    foreseen = collect(store, home, None, None, dry_run=True, quota=0.7 * used)
    assert collect(store, home, None, None, dry_run=False, quota=0.7 * used) == foreseen
    assert whole() == [0, 2, 3, 4, 8, 9, 10, 11]
    assert collect(store, home, None, None, dry_run=True, quota=math.inf).bytes_left < 0.7 * used

    collect(store, home, None, None, dry_run=False, quota=0)
    assert whole() == [0, 2, 3, 4, 11]
    triage.decide(store, [1], "me", Action.ACKNOWLEDGE, "seen")
    collect(store, home, None, None, dry_run=False, quota=0)
    assert whole() == [0, 11]
    assert len(list(home.glob("artifacts/*/*"))) == 2
    assert [stored_results(store, run)[0].metrics["seconds"].value for run in runs] == [*range(12)]
    assert queries.machines_of(store, ids[1]) == queries.machines_of(store, ids[0])
    assert list(find_damage(store, Artifacts.in_home(home))) == []


def test_a_file_that_only_a_result_names_stays_with_its_run(store, settings):
    artifacts, writer = Artifacts.in_home(settings.home), new_run(store)
    os.utime(artifacts.path(digest := artifacts.keep(b"report")), (0, 0))
    writer.add_result(1, Result({}, "ok", artifacts={"report.json": digest}))
    writer.close(Status.COMPLETE)
    collect(store, settings.home, 90 * DAY, None, dry_run=False)
    assert digest in artifacts


def test_a_personal_store_frees_nothing_of_the_teams_beside_it(tmp_path):
    artifacts = Artifacts.in_home(tmp_path)
    os.utime(artifacts.path(digest := artifacts.keep(b"the team's")), (0, 0))
    (tmp_path / "postgres").mkdir()
    with open_store(Settings(tmp_path)) as store:
        new_run(store).close(Status.COMPLETE)
        collect(store, tmp_path, DAY, None, dry_run=False)
    assert digest in artifacts


def test_a_quota_needs_its_unit():
    with pytest.raises(InputError, match="no unit"):
        bytes_in("500", "--quota")
