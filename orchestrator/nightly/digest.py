"""The one message about a night: how it went, what changed, and which before it did not run."""

import dataclasses
import logging
import os
import re
from collections.abc import Iterator, Sized
from dataclasses import dataclass

from orchestrator.model.event import RESULT, Action, Change, Event, Verdict, counts_of
from orchestrator.model.night import Night
from orchestrator.model.phrases import counted
from orchestrator.model.run import Status
from orchestrator.model.view import describe
from orchestrator.nightly.calendar import DIED, MAX_MISSED, is_under_way, series_of
from orchestrator.store import history, listings, nights, queries, triage
from orchestrator.store.database import Store
from orchestrator.trends.origins import differences
from orchestrator.trends.review import Review, Reviewer
from workers.errors import InputError

NOTIFY = "SWEEPYARD_NOTIFY"
LINES_SHOWN = 20
_MENTION = re.compile(r"\B@(?=[\w&!])")


@dataclass(frozen=True)
class Digest:
    title: str
    body: str


def tell(store: Store, campaign: str) -> tuple[Digest | None, str]:
    """Send what has not been told yet. Returns that, and what went wrong in sending it."""
    accounts = {
        each: _account(store, each)
        for each in nights.list_nights(store, campaign, 2 * MAX_MISSED)
        if not (each.told or is_under_way(store, each))
    }
    untold = [each for each in accounts if nights.change(store, each, told=True)]
    if not untold:
        return None, ""
    parts = [f"{e.due:%Y-%m-%d %H:%M} UTC: " + "\n".join(accounts[e]) for e in untold[:LINES_SHOWN]]
    if len(untold) > LINES_SHOWN:
        parts.append(f"{len(untold) - LINES_SHOWN} earlier nights are left out.")
    title = f"{campaign}: {accounts[untold[0]][0].partition(';')[0]}"
    digest = Digest(title[:200], "\n\n".join(parts))
    taken = [send(digest, url) for url in os.environ.get(NOTIFY, "").split()]
    if all(taken):
        return digest, ""
    # A notifier's URL holds its token, so no message repeats it.
    failure = f"notifier {taken.index(False) + 1} in {NOTIFY} is unknown or has failed"
    if any(taken):
        return digest, failure
    for each in untold:
        nights.change(store, dataclasses.replace(each, told=True), told=False)
    return digest, f"the digest was not sent, and will go with the next: {failure}"


def line_about(change: Change) -> str:
    what = " ".join(filter(None, [change.metric, change.message]))
    return ": ".join(filter(None, [change.verdict, describe(change.parameters), what]))


def _account(store: Store, night: Night) -> list[str]:
    if not night.run:
        return [_failed(store, night, f"no run; {night.problem or DIED}")]
    state = queries.find_run(store, night.run)
    if state.status != Status.COMPLETE:
        return [_failed(store, night, f"{state.status}; run {state.id}: {state.message}")]
    _close_failure(store, night)
    try:
        review = Reviewer(store, night.campaign).review(state.id)
    except InputError as error:
        return [f"not looked at; {error}"]
    changes = [*(each.event.change for each in review.incidents), *review.older]
    news = ", ".join(f"{n} {verdict}" for verdict, n in counts_of(changes).items()) or "no change"
    outcomes = ", ".join(f"{count} {outcome}" for outcome, count in state.outcomes.items())
    return [f"{news}; run {state.id} has {outcomes}", *_details(store, review)]


def _failed(store: Store, night: Night, why: str) -> str:
    """Make an event of it, if the campaign has ever run."""
    if before := listings.complete_before(store, night.campaign, night.claimed):
        last = before.id
        parameters, run = {"night": f"{night.due:%Y-%m-%d %H:%M} UTC"}, night.run or last
        change = Change(parameters, RESULT, Verdict.NIGHT_FAILED, None, None, why, series_of(night))
        history.record_events(store, [Event(night.campaign, change, last, run, run)])
    return why


def _close_failure(store: Store, night: Night) -> None:
    failures = listings.events_like(store, only_open=True, series=series_of(night))
    numbers, why = [each.number for each in failures], f"it has run since, as {night.run}"
    triage.decide(store, numbers, "sweepyard", Action.ACKNOWLEDGE, why)


def _details(store: Store, review: Review) -> Iterator[str]:
    for incident in review.incidents:
        event = incident.event
        yield f"  event {event.number}, {line_about(event.change)}"
        lines = [
            event.standing,
            f"and {counted(len(incident.others), 'other change')}" * bool(incident.others),
            *(text for e in event.change.functions for text in (str(e), *e.remarks)),
            f"commit {event.culprit}" * bool(event.culprit),
        ]
        yield from (f"    {each}" for each in lines if each)
    yield from (f"  {line_about(each)}" for each in review.older[:LINES_SHOWN])
    yield from _left_out(review.older, "  ")
    events = (each.event for each in review.incidents)
    for before, after in dict.fromkeys((each.last_good, each.first_bad) for each in events):
        unlike = differences(store, before, after)
        yield f"  From run {before} to {after}:{'' if unlike else ' the same provenance'}"
        yield from (f"    {each}" for each in unlike[:LINES_SHOWN])
        yield from _left_out(unlike, "    ")


def _left_out(items: Sized, indent: str) -> list[str]:
    return [f"{indent}and {len(items) - LINES_SHOWN} more"] * (len(items) > LINES_SHOWN)


def send(digest: Digest, url: str) -> bool:
    import apprise  # slow to import

    logging.getLogger("apprise").setLevel(logging.CRITICAL)
    if not (service := apprise.Apprise.instantiate(url)):
        return False
    if "overflow=" not in url:
        service.overflow_mode = apprise.OverflowMode.SPLIT
    title, body = (_MENTION.sub("@\u200b", each) for each in (digest.title, digest.body))
    as_text = apprise.NotifyFormat.TEXT
    return bool(apprise.Apprise(service).notify(body, title, body_format=as_text))
