import os
import time

from orchestrator.model.run import Status
from orchestrator.store.collect import collect
from tests.support.stored import new_run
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
