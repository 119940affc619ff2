"""Looks at each run of a campaign in the light of those before it, and stores the events."""

import functools
import itertools
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from orchestrator.model.event import (
    RESULT,
    Cause,
    Change,
    Event,
    Evidence,
    Incident,
    Verdict,
    gravity,
    machine_series,
)
from orchestrator.model.phrases import figure
from orchestrator.model.result import ABANDONED, Result
from orchestrator.model.view import describe
from orchestrator.store import history, queries
from orchestrator.store.database import Store
from orchestrator.trends.causes import incidents
from orchestrator.trends.contrast import Found, excuser_of, with_contrast
from orchestrator.trends.origins import Difference, compiler_differences
from orchestrator.trends.pair import compare_results, is_exact, parameters_of, verdict_on
from workers.errors import InputError
from workers.history.steps import NIGHTS_READ, find_steps

MAX_RESULTS = 50_000
MAX_CONTRASTED = 200
RUNS_BACK = 14
"""How far back to look for a result to compare with."""


@dataclass(frozen=True)
class Review:
    incidents: list[Incident]
    """Those that this run brought to light."""
    standing: list[Change]
    """Results that differ from the accepted ones, whether or not that is news."""

    @property
    def news(self) -> list[Change]:
        return [event.change for each in self.incidents for event in each.events]

    @property
    def older(self) -> list[Change]:
        reported = {describe(each.parameters) for each in self.news if each.metric == RESULT}
        return [each for each in self.standing if describe(each.parameters) not in reported]

    @property
    def changes(self) -> list[Change]:
        return [*self.news, *self.older]


class Reviewer:
    def __init__(self, store: Store, campaign: str) -> None:
        self._store = store
        self._campaign = campaign
        self._reviewed = history.complete_runs(store, campaign)
        self._runs = list(self._reviewed)
        self._accepted = history.references(store).get(campaign)
        self._values = functools.lru_cache(NIGHTS_READ)(functools.partial(history.values_in, store))
        self._excuser = functools.lru_cache(1)(functools.partial(excuser_of, store))
        self._metrics = functools.lru_cache(1)(
            lambda run: queries.definition_of(store, run).metrics
        )
        self.results = functools.lru_cache(3)(self._read_results)

    def catch_up(self) -> None:
        for run in self._runs:
            if not self._reviewed[run]:
                events = list(self._new_events(run))
                contrasted = [with_contrast(self._store, each) for each in events[:MAX_CONTRASTED]]
                history.record_review(self._store, run, [*contrasted, *events[MAX_CONTRASTED:]])
                self._reviewed[run] = True

    def review(self, run: str) -> Review:
        """Find a complete run's changes and events."""
        self.catch_up()
        events = history.list_events(self._store, self._campaign)
        news = (e for e in events if e.found_in == run and e.change.verdict != Verdict.UNCHANGED)
        places = {each: place for place, each in enumerate(self._runs)}
        return Review(incidents(news, places), self._against_reference(run))

    def earlier_results(self, run: str) -> Iterator[tuple[str, dict[str, Result]]]:
        """Yield the runs before this one, the latest first, with their results by series."""
        for earlier in self._runs[: self._runs.index(run)][: -RUNS_BACK - 1 : -1]:
            yield earlier, self.results(earlier)

    def _new_events(self, run: str) -> Iterator[Event]:
        steps = sorted(self._steps(run), key=lambda each: gravity(each.change))
        yield from self._with_suspicions_followed(steps, run)
        for earlier, results in itertools.islice(self.earlier_results(run), 1):
            yield from self._gone(earlier, results, run)
            yield from self._other_machine(earlier, run)
        yield from self._changed(run)

    def _with_suspicions_followed(self, steps: list[Event], run: str) -> Iterator[Event]:
        """A step that was suspected stays the same event. One that has faded was noise."""
        suspected = {
            (each.change.series, each.change.metric): each
            for each in history.list_events(self._store, self._campaign)
            if each.evidence == Evidence.SUSPECTED
        }
        for step in steps:
            if old := suspected.pop((step.change.series, step.change.metric), None):
                yield replace(step, last_good=old.last_good, first_bad=old.first_bad)
            else:
                yield step
        for key, old in suspected.items():
            if key in self._values(run):
                faded = replace(old.change, verdict=Verdict.UNCHANGED)
                yield replace(old, change=faded, cause=Cause.NOISE, evidence=Evidence.HISTORY)

    def _gone(self, earlier: str, results: dict[str, Result], run: str) -> Iterator[Event]:
        present = set(map(parameters_of, self.results(run).values()))
        for series, old in results.items():
            if parameters_of(old) not in present:
                why = "this run has no such result"
                change = Change(old.parameters, RESULT, Verdict.GONE, message=why, series=series)
                yield Event(self._campaign, change, earlier, run, run)

    def _other_machine(self, earlier: str, run: str) -> Iterator[Event]:
        was, now = (
            ", ".join(sorted({each.node_type for each in self.results(of).values()} - {""}))
            for of in (earlier, run)
        )
        unlike = compiler_differences(self._store, earlier, run)
        if (
            unlike := [Difference("node type", was, now)] * bool(was and now and was != now)
            + unlike
        ):
            message, series = "; ".join(map(str, unlike)), machine_series(self._campaign)
            change = Change({}, RESULT, Verdict.MACHINE, message=message, series=series)
            yield Event(self._campaign, change, earlier, run, run, cause=Cause.MACHINE)

    def _changed(self, run: str) -> Iterator[Event]:
        reference, accepted = self._reference(run), self._accepted_results(run)
        standing = {each.series: each for each in self._against_reference(run)}
        since_then = set(self._runs[self._runs.index(reference) + 1 :] if reference else ())
        told = {
            event.change.series
            for event in history.list_events(self._store, self._campaign)
            if event.change.verdict == Verdict.CHANGED
            and event.change.metric == RESULT
            and event.first_bad in since_then
        }
        moved = self._moved(run)
        for series, result in self.results(run).items():
            if _identity(result) not in accepted:
                if series in moved:
                    yield moved[series]
            # A return to the accepted result is no event; nor is a difference that was one before.
            elif reference and series in standing and (series in moved or series not in told):
                last_good = moved[series].last_good if series in moved else reference
                yield Event(self._campaign, standing[series], last_good, run, run)

    def _moved(self, run: str) -> dict[str, Event]:
        """Find, by series, how results differ from the last that were conclusive.

        One whose outcome has changed is also held against the last with this outcome, so that a
        night on which it failed hides no change in its numbers.
        """
        events = dict[str, Event]()
        waiting = {s: each for s, each in self.results(run).items() if each.outcome != ABANDONED}
        for earlier, results in itertools.takewhile(lambda _: waiting, self.earlier_results(run)):
            for series, old in results.items():
                if series not in waiting or old.outcome == ABANDONED:
                    continue
                is_alike = old.outcome == waiting[series].outcome
                change = self._compared(series, (earlier, old), (run, waiting[series]))
                if change.verdict == Verdict.CHANGED and (is_alike or series not in events):
                    if series in events:
                        change = replace(
                            change, message=f"{events[series].change.message}; {change.message}"
                        )
                    events[series] = Event(self._campaign, change, earlier, run, run)
                if is_alike:
                    del waiting[series]
        return events

    def _compared(self, series: str, before: Found, after: Found) -> Change:
        change = compare_results(before[1], after[1], self._metrics(after[0]))
        if change.verdict == Verdict.CHANGED and self._excuser(after[0])(before, after):
            return Change(change.parameters, RESULT, Verdict.UNCHANGED, series=series)
        return replace(change, series=series)

    def _reference(self, run: str) -> str | None:
        accepted = self._accepted and self._accepted.run
        return accepted if accepted in self._runs[: self._runs.index(run)] else None

    def _accepted_results(self, run: str) -> dict[object, Result]:
        reference = self._reference(run)
        return {_identity(e): e for e in self.results(reference).values()} if reference else {}

    def _against_reference(self, run: str) -> list[Change]:
        accepted, reference = self._accepted_results(run), self._reference(run) or ""
        changes = [
            self._compared(series, (reference, old), (run, result))
            for series, result in self.results(run).items()
            if (old := accepted.pop(_identity(result), None))
        ]
        why = "the accepted result has no like in this run"
        gone = [
            Change(each.parameters, RESULT, Verdict.GONE, message=why) for each in accepted.values()
        ]
        return [*(each for each in changes if each.verdict == Verdict.CHANGED), *gone]

    def _steps(self, run: str) -> Iterator[Event]:
        results, metrics = self.results(run), self._metrics(run)
        by_metric: dict[str, list[tuple[str, str]]] = {}
        for series, metric in self._values(run):
            if not is_exact(metric, results[series], metrics) and metrics[metric].is_followed:
                by_metric.setdefault(metric, []).append((series, metric))
        for keys in by_metric.values():
            yield from self._steps_among(run, keys, len(by_metric))

    def _steps_among(self, run: str, keys: list[tuple[str, str]], count: int) -> Iterator[Event]:
        runs = self._runs[: self._runs.index(run) + 1][-NIGHTS_READ:]
        results, metrics = self.results(run), self._metrics(run)
        nights = [self._values(each) for each in runs]
        values = np.array([[night.get(key, np.nan) for night in nights] for key in keys])
        columns = {each: column for column, each in enumerate(runs)}
        stepped = {
            (event.change.series, event.change.metric): columns.get(event.first_bad, 0)
            for event in reversed(history.list_events(self._store, self._campaign))
            if event.evidence != Evidence.SUSPECTED and event.cause != Cause.NOISE
        }
        for step in find_steps(values, np.array([stepped.get(key, 0) for key in keys]), count):
            series, metric = keys[step.series]
            verdict = verdict_on(step.before, step.after, metrics[metric])
            message = f"from {figure(step.before)} to {figure(step.after)}"
            if step.before > 0 and step.after > 0:
                message = f"{step.after / step.before - 1:+.1%}"
            if not step.sure and verdict == Verdict.IMPROVEMENT:
                continue
            if not step.sure:
                verdict, message = Verdict.INCONCLUSIVE, f"{message}, but not yet for three runs"
            change = Change(
                results[series].parameters,
                metric,
                verdict,
                step.before,
                step.after,
                message,
                series,
            )
            last_good = int(np.flatnonzero(~np.isnan(values[step.series, : step.first]))[-1])
            evidence = Evidence.HISTORY if step.sure else Evidence.SUSPECTED
            where = (runs[last_good], runs[step.first], run)
            yield Event(self._campaign, change, *where, evidence=evidence)

    def _read_results(self, run: str) -> dict[str, Result]:
        state = queries.find_run(self._store, run)
        if state.result_count > MAX_RESULTS:
            problem = f"run {run} has over {MAX_RESULTS:,} results, too many to follow"
            raise InputError(problem, "give the nightly campaign a `sample`, and a name of its own")
        return {
            each.series(self._campaign): each for _, each in queries.results_of(self._store, state)
        }


def _identity(result: Result) -> object:
    """Identify a result without its node type, since an accepted one holds on any."""
    return parameters_of(result), result.definition
