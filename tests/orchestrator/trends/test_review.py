"""From a campaign's runs, of one result each, to its events."""

import math
import random
from datetime import UTC, datetime

import pytest

from orchestrator.model.event import Action, Change, Event, Evidence, Verdict
from orchestrator.model.night import Night
from orchestrator.model.result import Direction, Measurement, Metric, Result
from orchestrator.model.run import Status
from orchestrator.model.settings import Settings
from orchestrator.store import history, nights, queries, series, triage
from orchestrator.store.database import open_store
from orchestrator.trends.causes import incidents
from orchestrator.trends.review import Reviewer
from tests.support.stored import new_run
from workers.history.functions import SlowFunction

OTHER_NUMBERS = "its output has other numbers"


def result(numbers="a", outcome="ok", node="x", error=1.0):
    return Result({"n": 1}, outcome, {"error": Measurement(error)}, numbers=numbers, node_type=node)


class Campaign:
    def __init__(self, store):
        self.store, self.runs = store, []

    def run(self, *results, **options):
        for each in results:
            writer = new_run(self.store, "heat", {"error": Metric("", Direction.LOWER)}, **options)
            writer.add_result(1, each)
            writer.close(Status.COMPLETE)
            self.runs.append(writer.id)
        Reviewer(self.store, "heat").catch_up()

    def accept(self, position):
        history.accept(self.store, "heat", self.runs[position], "it is right", "someone")

    @property
    def events(self):
        found = reversed(history.list_events(self.store, only_open=True))
        index = self.runs.index
        return [(index(e.last_good), index(e.first_bad), e.change.message) for e in found]


@pytest.fixture
def campaign(tmp_path):
    with open_store(Settings(tmp_path)) as store:
        yield Campaign(store)


@pytest.mark.parametrize(
    ("results", "events"),
    [
        ([result(), result("", "abandoned"), result("b"), result("b")], [(0, 2, OTHER_NUMBERS)]),
        ([result(), result("c", node="y"), result("b")], [(0, 2, OTHER_NUMBERS)]),
        (
            [result(), result("", "failed"), result("b")],
            [(0, 1, "failed in place of ok"), (0, 2, f"ok in place of failed; {OTHER_NUMBERS}")],
        ),
        ([result(), *[result(error=math.nan)] * 2], [(0, 1, "error is nan in place of 1.0")]),
        ([result(error=0.0)] * 5 + [result(error=2.0)] * 5, [(4, 5, "from 0 to 2")]),
        ([result(error=-2.0)] * 5 + [result(error=-1.0)] * 5, [(4, 5, "from -2 to -1")]),
        ([result(error=each) for each in [0.0, 0.001, 0.0, 0.0] + [0.001] * 3], []),
    ],
)
def test_no_night_in_between_hides_a_change(campaign, results, events):
    campaign.run(*results)
    assert campaign.events == events


def test_an_accepted_result_holds_on_any_node_and_is_missed_when_it_goes(campaign):
    campaign.run(result())
    campaign.accept(0)
    campaign.run(result("b", node="y"), result("b", node="y"), Result({"n": 2}, "ok"))
    assert campaign.events == [(0, 1, OTHER_NUMBERS), (2, 3, "this run has no such result")]
    reviews = map(Reviewer(campaign.store, "heat").review, campaign.runs[2:])
    assert [change.verdict for each in reviews for change in each.changes] == ["changed", "gone"]


def test_accepting_an_older_run_leaves_a_later_change_open_once(campaign):
    campaign.run(result(), result("b"), result("c"))
    campaign.accept(1)
    campaign.run(result("c"))
    assert campaign.events == [(1, 2, OTHER_NUMBERS)]


def test_uncommitted_work_stays_out_of_a_nightly_history(campaign):
    campaign.run(result(), commit="1")
    now = datetime.now(UTC)
    nights.claim(campaign.store, Night("heat", now, campaign.runs[0], "", "", now))
    campaign.run(result("b"), commit="1", dirty=True)
    campaign.run(result("c"), commit="2")
    assert campaign.events == [(0, 2, OTHER_NUMBERS)]


def noisy(levels, seed=0):
    draw = random.Random(seed)
    return [result(error=level * draw.gauss(1, 0.002)) for level in levels]


def test_a_suspicion_becomes_the_event_or_turns_out_to_be_noise(campaign):
    def known():
        return [
            (e.number, e.change.verdict, e.standing) for e in history.list_events(campaign.store)
        ]

    campaign.run(*noisy([1] * 12 + [3]))
    assert known() == [(1, "inconclusive", "suspected")]
    campaign.run(*noisy([1] * 4, 1))
    assert known() == [(1, "unchanged", "noise: it did not last")]
    campaign.run(*noisy([2] * 3, 2))
    assert [each[:2] for each in known()] == [(2, "regression"), (1, "unchanged")]


def test_one_cause_is_one_incident_and_the_largest_leads():
    def event(number, run, ratio, function=""):
        functions = [SlowFunction(function, "a.c", 1, 1.0)] * bool(function)
        change = Change({"n": number}, "seconds", Verdict.REGRESSION, 1, ratio, functions=functions)
        return Event("heat", change, "", run, run, number, evidence=Evidence.HISTORY)

    events = [event(n, "b", 1.1 + n / 100) for n in range(1, 9)]
    events += [event(9, "c", 1.1), event(10, "f", 3), event(11, "g", 1.03)]
    events += [event(12, "k", 1.5, "solve"), event(13, "k", 1.4, "read"), event(14, "k", 1.3)]
    found = incidents(events, {run: ord(run) for run in "bcfgk"})
    sizes = [(each.event.number, len(each.events)) for each in found]
    assert sizes == [(10, 1), (12, 2), (13, 1), (8, 9), (11, 1)]


def test_a_dirty_run_stands_for_no_commit(campaign):
    campaign.run(result(), commit="1", dirty=True)
    assert queries.find_run(campaign.store, "heat").commit is None
    (entry,) = series.entries_of(campaign.store, [result().series("heat")], 5)
    assert entry.commit is None


def test_a_series_goes_on_across_node_types(campaign):
    campaign.run(result(), result(node="y"))
    keys = series.on_any_node(campaign.store, "heat", result(node="y"))
    assert [each.node_type for each in series.entries_of(campaign.store, keys, 5)] == ["x", "y"]


def test_an_acknowledged_suspicion_is_reopened_once_it_is_confirmed(campaign):
    campaign.run(*noisy([1] * 12 + [3]))
    triage.decide(campaign.store, [1], "someone", Action.ACKNOWLEDGE, "probably noise")
    campaign.run(*noisy([3], 1))
    assert campaign.events == []
    campaign.run(*noisy([3], 2))
    assert [each[:2] for each in campaign.events] == [(11, 12)]
    assert [e.action for e in triage.notes_on(campaign.store, [1])[1]] == ["acknowledge", "reopen"]
