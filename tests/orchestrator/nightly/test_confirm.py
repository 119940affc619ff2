import pytest

from orchestrator.kinds.change.speed import SpeedChange
from orchestrator.model.event import Change, Event, Evidence, Verdict
from orchestrator.nightly.confirm import without_the_code
from workers.statistics import Estimate


@pytest.mark.parametrize(
    ("old_build_now", "highest_ratio", "verdict", "cause"),
    [
        (1.28, 1.02, "machine", "machine"),
        (1.02, 1.02, "unchanged", "noise"),
        (1.28, 1.25, "inconclusive", ""),
    ],
)
def test_a_step_that_the_builds_do_not_show(old_build_now, highest_ratio, verdict, cause):
    step = Change({}, "seconds", Verdict.INCONCLUSIVE, 1.0, 1.3)
    suspected = Event("heat", step, "a", "b", "b", evidence=Evidence.SUSPECTED)
    rerun = SpeedChange(Verdict.INCONCLUSIVE, "", Estimate(1, 0.9, highest_ratio), old_build_now)
    event = without_the_code(suspected, rerun)
    assert (event.change.verdict, event.cause) == (verdict, cause)
