"""The one message about a night: how it went, what changed, and which before it did not run."""

import dataclasses
import logging
import os
from collections import Counter
from dataclasses import dataclass

from orchestrator.flows.night import MOST_MISSED, is_under_way
from orchestrator.model.event import Change, Verdict
from orchestrator.model.night import Night
from orchestrator.model.run import Status
from orchestrator.model.view import describe
from orchestrator.store import nights, queries
from orchestrator.store.database import Store
from orchestrator.trends.origins import differences
from orchestrator.trends.review import Review, Reviewer

NOTIFY = "SWEEPYARD_NOTIFY"
LINES_SHOWN = 20


@dataclass(frozen=True)
class Digest:
    title: str
    body: str


def tell(store: Store, tonight: Night) -> tuple[Digest | None, str]:
    """Send what has not been told yet. Returns that, and why sending failed, if it did."""
    untold = [
        each
        for each in nights.list_nights(store, tonight.campaign, 2 * MOST_MISSED)
        if not (each.told or is_under_way(store, each)) and nights.change(store, each, told=True)
    ]
    if not untold:
        return None, ""
    accounts = [_account(store, each) for each in untold[:LINES_SHOWN]]
    body = "\n\n".join(
        "\n".join([f"{each.due:%Y-%m-%d %H:%M} UTC: {lines[0]}", *lines[1:]])
        for each, lines in zip(untold, accounts, strict=False)
    )
    more = f"\n\n{len(untold) - LINES_SHOWN} earlier nights are left out." * (
        len(untold) > LINES_SHOWN
    )
    digest = Digest(f"{tonight.campaign}: {accounts[0][0].partition(';')[0]}"[:200], body + more)
    if failure := _send(digest):
        for each in untold:
            nights.change(store, dataclasses.replace(each, told=True), told=False)
    return digest, failure


def line_about(change: Change) -> str:
    what = " ".join(filter(None, [change.metric, change.message]))
    return f"{change.verdict}: {describe(change.parameters)}: {what}"


def _account(store: Store, night: Night) -> list[str]:
    if not night.run:
        return [f"no run; {night.problem or 'its starter died'}"]
    state = queries.find_run(store, night.run)
    if state.status != Status.COMPLETE:
        return [f"{state.status}; run {state.id}: {state.message}"]
    review = Reviewer(store, night.campaign).review(state.id)
    verdicts = Counter(each.verdict for each in review.changes)
    news = (
        ", ".join(f"{verdicts[each]} {each}" for each in Verdict if verdicts[each]) or "no change"
    )
    outcomes = ", ".join(f"{count} {outcome}" for outcome, count in state.outcomes.items())
    return [f"{news}; run {state.id} has {outcomes}", *_details(store, review)]


def _details(store: Store, review: Review) -> list[str]:
    numbers = [f"event {event.number}, " for event in review.events] + [""] * len(review.changes)
    lines = [
        f"  {n}{line_about(c)}" for n, c in zip(numbers, review.changes[:LINES_SHOWN], strict=False)
    ]
    for before, after in dict.fromkeys((each.last_good, each.first_bad) for each in review.events):
        unlike = differences(store, before, after)[:LINES_SHOWN]
        lines.append(f"  From run {before} to {after}:{'' if unlike else ' the same provenance'}")
        lines += (f"    {each}" for each in unlike)
    return lines


def _send(digest: Digest) -> str:
    """A notifier's URL holds its token, so no message repeats it."""
    if not (urls := os.environ.get(NOTIFY, "").split()):
        return ""
    import apprise  # slow to import

    logging.getLogger("apprise").setLevel(logging.CRITICAL)
    notifier = apprise.Apprise()
    if not notifier.add(urls):
        return f"apprise does not know a URL in {NOTIFY}"
    sent = notifier.notify(digest.body, digest.title, body_format=apprise.NotifyFormat.TEXT)
    return "" if sent else f"a notifier in {NOTIFY} failed"
