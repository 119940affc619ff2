"""Looks at each run of a campaign in the light of those before it, and stores the events."""

import dataclasses
import functools
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from orchestrator.model.event import RESULT, Change, Event, Verdict
from orchestrator.model.result import Metric, Result
from orchestrator.store import history, queries
from orchestrator.store.database import Store
from orchestrator.trends.pair import compare_results, is_exact, verdict_on
from orchestrator.trends.steps import NIGHTS_READ, find_steps
from workers.errors import InputError

MOST_RESULTS = 50_000


@dataclass(frozen=True)
class Review:
    events: list[Event]
    """Those that this run brought to light."""
    standing: list[Change]
    """Results that differ from the accepted ones, whether or not that is news."""
    suspected: list[Change]

    @property
    def changes(self) -> list[Change]:
        news = [event.change for event in self.events]
        reported = {each.series for each in news if each.metric == RESULT}
        return [*news, *(c for c in self.standing if c.series not in reported), *self.suspected]


class Reviewer:
    def __init__(self, store: Store, campaign: str) -> None:
        self._store = store
        self._campaign = campaign
        self._reviewed = history.complete_runs(store, campaign)
        self._runs = list(self._reviewed)
        self._accepted = history.references(store).get(campaign)
        self._values = functools.lru_cache(NIGHTS_READ)(functools.partial(history.values_in, store))
        self._results = functools.lru_cache(3)(self._read_results)

    def catch_up(self) -> None:
        for run in self._runs:
            if not self._reviewed[run]:
                history.record_review(self._store, run, self._new_events(run))
                self._reviewed[run] = True

    def review(self, run: str) -> Review:
        """Of a complete run."""
        self.catch_up()
        events = history.list_events(self._store, self._campaign)
        reference = self._reference(run)
        young = [
            event.change
            for event in self._steps(run)
            if event.change.verdict == Verdict.INCONCLUSIVE
        ]
        return Review(
            events=[event for event in reversed(events) if event.found_in == run],
            standing=list(self._changed(reference, run).values()) if reference else [],
            suspected=young,
        )

    def _new_events(self, run: str) -> Iterator[Event]:
        yield from (
            each for each in self._steps(run) if each.change.verdict != Verdict.INCONCLUSIVE
        )
        if not (position := self._runs.index(run)):
            return
        previous, reference = self._runs[position - 1], self._reference(run)
        changed = self._changed(previous, run)
        if reference:
            # A return to the accepted result is no event; nor is a difference that was one before.
            differing = self._changed(reference, run)
            is_first = reference == previous or self._accepted_since(previous)
            known = self._results(previous)
            changed = {
                s: c for s, c in differing.items() if is_first or s in changed or s not in known
            }
            previous = reference if is_first else previous
        for change in changed.values():
            yield Event(self._campaign, change, previous, run, run)

    def _reference(self, run: str) -> str | None:
        accepted = self._accepted
        return (
            accepted.run
            if accepted and self._runs.index(accepted.run) < self._runs.index(run)
            else None
        )

    def _accepted_since(self, run: str) -> bool:
        created = queries.find_run(self._store, run).created
        return self._accepted is not None and self._accepted.created > created

    def _changed(self, before: str, after: str) -> dict[str, Change]:
        old, metrics = self._results(before), self._metrics(after)
        changes = (
            dataclasses.replace(compare_results(old[series], result, metrics), series=series)
            for series, result in self._results(after).items()
            if series in old
        )
        return {each.series: each for each in changes if each.verdict == Verdict.CHANGED}

    def _steps(self, run: str) -> Iterator[Event]:
        runs = self._runs[: self._runs.index(run) + 1][-NIGHTS_READ:]
        results, metrics = self._results(run), self._metrics(run)
        keys = [key for key in self._values(run) if not is_exact(key[1], results[key[0]], metrics)]
        if not keys:
            return
        nights = [self._values(each) for each in runs]
        values = np.array([[night.get(key, np.nan) for night in nights] for key in keys])
        columns = {each: column for column, each in enumerate(runs)}
        stepped = {
            (event.change.series, event.change.metric): columns.get(event.first_bad, 0)
            for event in reversed(history.list_events(self._store, self._campaign))
        }
        for step in find_steps(values, np.array([stepped.get(key, 0) for key in keys])):
            series, metric = keys[step.series]
            verdict = verdict_on(step.before, step.after, metrics[metric])
            message = f"{step.after / step.before - 1:+.1%}"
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
            yield Event(self._campaign, change, runs[last_good], runs[step.first], run)

    def _metrics(self, run: str) -> dict[str, Metric]:
        return queries.definition_of(self._store, run).metrics

    def _read_results(self, run: str) -> dict[str, Result]:
        state = queries.find_run(self._store, run)
        if state.result_count > MOST_RESULTS:
            problem = f"run {run} has over {MOST_RESULTS:,} results, too many to follow"
            raise InputError(problem, "give the nightly campaign a `sample`, and a name of its own")
        return {
            each.series(self._campaign): each for _, each in queries.results_of(self._store, state)
        }
