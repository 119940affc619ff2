"""One night of a campaign: claimed once, never beside the last one, and accounted for if missed."""

import itertools
from dataclasses import replace
from datetime import UTC, datetime, timedelta

from orchestrator.model.codec import short_digest
from orchestrator.model.night import Cron, Night, Schedule
from orchestrator.model.run import Status
from orchestrator.store import lease, nights, queries
from orchestrator.store.database import Store

DAILY = Cron("0 0 * * *", "UTC")
"""For a campaign with no `schedule`."""
MISSED = "nothing started it"
DIED = "its starter died"
SKIPPED = "it was skipped, since an earlier night was still going"
MAX_MISSED = 100
LATE = timedelta(hours=1)
MAX_START_TIME = timedelta(hours=2)


def claim_night(store: Store, campaign: str, cron: Cron) -> tuple[Night, bool]:
    """Return the night that is due, and whether it is this caller's to start."""
    now = datetime.now(UTC)
    ours = Night(campaign, cron.latest(now), None, "", lease.this_holder(), now)
    _record_missed(store, ours, cron)
    earlier = [
        each for each in nights.list_nights(store, campaign, MAX_MISSED) if each.due < ours.due
    ]
    if any(is_under_way(store, each) for each in earlier):
        ours = replace(ours, problem=SKIPPED)
    if nights.claim(store, ours):
        return ours, not ours.problem
    theirs = next(
        each for each in nights.list_nights(store, campaign, MAX_MISSED) if each.due == ours.due
    )
    # One that failed to start may be tried again. That is no news unless it then runs.
    ours = replace(ours, told=theirs.told)
    is_free = not (
        theirs.run or SKIPPED in (ours.problem, theirs.problem) or is_under_way(store, theirs)
    )
    if is_free and nights.change(store, theirs, **vars(ours)):
        return ours, True
    return theirs, False


def series_of(night: Night) -> str:
    """Name the series of its event, should it fail."""
    return short_digest((night.campaign, night.due.isoformat()))


def is_under_way(store: Store, night: Night) -> bool:
    state = queries.find_run(store, night.run) if night.run else None
    if state or night.problem:
        return bool(state and state.status == Status.RUNNING)
    left = night.claimed + MAX_START_TIME - datetime.now(UTC)
    return lease.is_held(night.starter, left.total_seconds())


def _record_missed(store: Store, night: Night, cron: Cron) -> None:
    schedule = nights.list_schedules(store).get(night.campaign)
    since = [each.due for each in nights.list_nights(store, night.campaign, 1)]
    since += [schedule.created] if schedule else []
    if since and cron is not DAILY:
        for due in itertools.islice(cron.after(max(since)), MAX_MISSED):
            if due < night.due:
                nights.claim(store, replace(night, due=due, problem=MISSED))


def last_night(store: Store, schedule: Schedule) -> tuple[str | None, str]:
    """Return `missed`, `starting` or the last night's status, and what went wrong.

    Whoever asks learns of a missed one, even if nothing runs at all.
    """
    due = schedule.cron.latest(datetime.now(UTC) - LATE)
    latest = next(iter(nights.list_nights(store, schedule.campaign, 1)), None)
    if due > (latest.due if latest else schedule.created):
        return "missed", MISSED
    if latest is None:
        return None, ""
    if latest.run:
        state = queries.find_run(store, latest.run)
        return state.status, state.message
    return ("starting", "") if is_under_way(store, latest) else ("missed", latest.problem or DIED)


def missed_nights(store: Store, since: datetime) -> list[Night]:
    """List the nights that got no run, newest first, whether or not that has been recorded."""
    now = datetime.now(UTC)
    recorded = nights.nights_since(store, since)
    missed = [
        replace(each, problem=each.problem or DIED)
        for each in recorded
        if not (each.run or is_under_way(store, each))
    ]
    for name, schedule in nights.list_schedules(store).items():
        last = max([since, schedule.created, *(e.due for e in recorded if e.campaign == name)])
        dues = itertools.islice(schedule.cron.after(last), MAX_MISSED)
        late = itertools.takewhile(lambda due: due < now - LATE, dues)
        missed += (Night(name, due, None, MISSED, "", due) for due in late)
    return sorted(missed, key=lambda each: each.due, reverse=True)
