"""Runs earlier builds against tonight's, to tell a change of code from one of machine or noise.

Whatever history suspects is rerun first. Then comes every result whose executable has changed,
since a few per cent can hide in the differences between nights.
"""

import dataclasses
import math
from collections.abc import Iterator
from pathlib import Path

from orchestrator.campaign.campaign import Campaign
from orchestrator.engine.prepare import prepare_again, read_section
from orchestrator.kinds.change.commits import SECONDS
from orchestrator.kinds.change.rerun import RerunPlan, Reruns, Suspect
from orchestrator.kinds.change.speed import Pair, SpeedChange
from orchestrator.launcher.launcher import Launcher
from orchestrator.model.codec import decode, encode
from orchestrator.model.event import Cause, Change, Event, Evidence, Verdict
from orchestrator.model.result import Result
from orchestrator.model.run import Definition, RunState, Status
from orchestrator.model.trial import signature
from orchestrator.plugin.registry import load_kind
from orchestrator.store import history, listings, queries
from orchestrator.store.database import Store
from orchestrator.trends.review import Reviewer
from workers.variability.observe import Observation, ObservationRequest, observe

RERUN, SPEEDUP = "rerun", "speedup"


def confirm(launcher: Launcher, tonight: RunState) -> bool:
    """Settle the run's events as far as its budget goes. Return False while that is under way."""
    store, reviewer = launcher.store, Reviewer(launcher.store, tonight.name)
    reviewer.catch_up()
    steps = {
        each.change.series: each
        for each in history.list_events(store, tonight.name)
        if each.found_in == tonight.id and each.change.metric == SECONDS
    }
    rerun = next(iter(listings.runs_like(store, 0, 1, parent=tonight.id, kind=RERUN)), None)
    if not rerun:
        definition = queries.definition_of(store, tonight.id)
        budget = _budget(definition)
        suspects = tuple(_suspects(store, reviewer, tonight, steps)) if budget else ()
        if not suspects:
            return True
        rerun = _launch(launcher, definition, tonight, RerunPlan(suspects, budget))
    elif rerun.status == Status.INTERRUPTED and not rerun.given_up:
        rerun = launcher.resume(rerun)
    rerun = queries.find_run(store, rerun.id)
    if rerun.summary and not rerun.reviewed:
        plan = decode(queries.definition_of(store, rerun.id).plan, RerunPlan)
        changes = (change for _, change in decode(rerun.summary, Reruns).changes)
        events = [
            event
            for suspect, change in zip(plan.suspects, changes, strict=True)
            for event in _settled(tonight, suspect, change, steps.get(suspect.series))
        ]
        history.record_review(store, rerun.id, [*events, *_speedups_like(store, tonight, events)])
    return rerun.status != Status.RUNNING


def _budget(definition: Definition) -> float:
    provenance = definition.provenance
    campaign = Campaign(Path(provenance.campaign_file), provenance.options, provenance.campaign)
    return read_section(campaign)[1].confirm


def _launch(
    launcher: Launcher, definition: Definition, tonight: RunState, plan: RerunPlan
) -> RunState:
    kind = load_kind(RERUN)
    ours = dataclasses.replace(
        definition,
        name=f"{tonight.name}, {RERUN}",
        kind=RERUN,
        plan=encode(plan),
        metrics={},
        failures=kind.failures,
        format=kind.format,
        parent=tonight.id,
    )
    return launcher.launch(prepare_again(ours, launcher.home))


def _suspects(
    store: Store, reviewer: Reviewer, tonight: RunState, steps: dict[str, Event]
) -> Iterator[Suspect]:
    timed = {s: r for s, r in reviewer.results(tonight.id).items() if SPEEDUP in r.metrics}
    earlier: dict[str, tuple[str, Result]] = {}
    for series in timed.keys() & steps.keys():
        last_good = steps[series].last_good
        earlier[series] = last_good, reviewer.results(last_good)[series]
    for run, results in reviewer.earlier_results(tonight.id):
        known = {s: (run, r) for s, r in results.items() if s in timed and SPEEDUP in r.metrics}
        if (earlier := known | earlier).keys() == timed.keys():
            break

    def growth(series: str) -> float:
        was, now = (each.metrics.get(SECONDS) for each in (earlier[series][1], timed[series]))
        return now.value / was.value if was and now else 1.0

    for series in sorted(earlier, key=lambda each: (each not in steps, -growth(each))):
        (run, old), new = earlier[series], timed[series]
        before, after = _last_run(store, run, old), _last_run(store, tonight.id, new)
        if not (before and after):
            continue
        was, now = (decode(each.order.description, ObservationRequest) for each in (before, after))
        if series in steps or was.built.files != now.built.files:
            seconds = decode(after.record.answer or b"", Observation).exit.seconds
            pair = Pair(was, now, after.order.needs)
            yield Suspect(dict(new.parameters), series, run, pair, seconds)


def _last_run(store: Store, run: str, result: Result) -> queries.StoredTrial | None:
    """Return the run of a build that a result rests on, if its kind uses the shared stages."""
    for trial in queries.trials_with_keys(store, run, result.trials[-1:]):
        if signature(trial.order.function).function is observe and trial.record.answer:
            return trial
    return None


def _settled(
    tonight: RunState, suspect: Suspect, speed: SpeedChange, step: Event | None
) -> Iterator[Event]:
    if speed.verdict in (Verdict.REGRESSION, Verdict.IMPROVEMENT):
        figures = (speed.before, speed.after, speed.message)
        change = Change(
            suspect.parameters, SECONDS, speed.verdict, *figures, suspect.series, speed.functions
        )
        where = (suspect.last_good, step.first_bad if step else tonight.id, tonight.id)
        yield Event(tonight.name, change, *where, cause=Cause.CODE, evidence=Evidence.RERUN)
    elif step:
        yield without_the_code(step, speed)


def without_the_code(step: Event, speed: SpeedChange) -> Event:
    """Judge a step that the two builds do not show between them."""
    was, now = step.change.before or 0, step.change.after or 0
    message = f"{step.change.message}; rerun: {speed.message}"
    told = dataclasses.replace(step.change, message=message)
    if not (speed.ratio and speed.before and was > 0 and now > 0):
        return dataclasses.replace(step, change=told)
    size = math.log(now / was)
    if max(math.log(speed.ratio.low) / size, math.log(speed.ratio.high) / size) > 0.5:
        return dataclasses.replace(step, change=told)
    has_moved = math.log(speed.before / was) / size > 0.5
    cause, verdict = (
        (Cause.MACHINE, Verdict.MACHINE) if has_moved else (Cause.NOISE, Verdict.UNCHANGED)
    )
    told = dataclasses.replace(told, verdict=verdict)
    return dataclasses.replace(step, change=told, cause=cause, evidence=Evidence.RERUN)


def _speedups_like(store: Store, tonight: RunState, settled: list[Event]) -> Iterator[Event]:
    """A speed-up that moved with its time has the same cause."""
    by_series = {each.change.series: each for each in settled if each.cause == Cause.CODE}
    for event in history.list_events(store, tonight.name):
        like = by_series.get(event.change.series)
        if like and event.found_in == tonight.id and event.change.metric == SPEEDUP:
            is_slower = (event.change.after or 0) < (event.change.before or 0)
            if is_slower == (like.change.verdict == Verdict.REGRESSION):
                change = dataclasses.replace(event.change, verdict=like.change.verdict)
                yield dataclasses.replace(
                    event, change=change, cause=like.cause, evidence=like.evidence
                )
