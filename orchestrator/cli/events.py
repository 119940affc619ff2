"""`events`, `acknowledge`, `accept` and `bisect-commits`."""

import getpass
from typing import Annotated

from cyclopts import Parameter

from orchestrator.cli.draw import draw
from orchestrator.cli.output import Json, RunName, Where, print_json
from orchestrator.launcher.launcher import Launcher
from orchestrator.model.event import Action, EventNote, Incident
from orchestrator.model.run import Status
from orchestrator.model.site import ANYWHERE
from orchestrator.model.terminal import printable, say
from orchestrator.model.view import Cell, Note, Table, describe
from orchestrator.reporting.describe import incident_document
from orchestrator.store import history, queries, triage
from orchestrator.store.database import open_store
from orchestrator.trends.listing import list_incidents, with_their_like
from orchestrator.trends.origins import Difference, differences
from orchestrator.trends.review import Reviewer
from workers.errors import InputError

Reason = Annotated[str, Parameter(help="Why; it is kept.", allow_leading_hyphen=True)]


def events(
    campaign: Annotated[
        str | None, Parameter(help="Only this one's, after a look at its new runs.")
    ] = None,
    /,
    *,
    all: Annotated[bool, Parameter(help="Improvements and acknowledged ones too.")] = False,
    json: Json = False,
) -> None:
    with open_store() as store:
        if campaign is not None:
            campaign = queries.find_run(store, campaign).name
            Reviewer(store, campaign).catch_up()
        found = list_incidents(store, campaign, only_open=not all)
        pairs = dict.fromkeys((each.event.last_good, each.event.first_bad) for each in found)
        unlike = {pair: differences(store, *pair) for pair in pairs}
        notes = triage.notes_on(store, [each.event.number for each in found])
    provenances = [unlike[each.event.last_good, each.event.first_bad] for each in found]
    if json:
        print_json(
            [
                {**incident_document(each), "notes": notes[each.event.number], "provenance": others}
                for each, others in zip(found, provenances, strict=True)
            ]
        )
    elif found:
        rows = [_row(*each, notes) for each in zip(found, provenances, strict=True)]
        columns = ("#", "campaign", "verdict", "of", "what", "since run", "why", "notes")
        draw([Table("Events", columns, rows)])
    else:
        draw([Note(f"There is no {'' if all else 'open '}event.")])


def _row(
    incident: Incident, unlike: list[Difference], notes: dict[int, list[EventNote]]
) -> tuple[Cell, ...]:
    event, change = incident.event, incident.event.change
    others = f"\nand {len(incident.others)} more" * bool(incident.others)
    suspects = [event.culprit] if event.culprit else unlike[:3]
    return (
        event.number,
        event.campaign,
        change.verdict,
        describe(change.parameters) + others,
        f"{change.metric} {change.message}".strip(),
        event.first_bad[:8],
        "\n".join(filter(None, map(str, [event.standing, *change.functions[:2], *suspects]))),
        "\n".join(map(str, notes[event.number])),
    )


def acknowledge(*event: int, reason: Reason = "") -> None:
    if not event:
        raise InputError("no event is named", "give the numbers that `sweepyard events` lists")
    with open_store() as store:
        numbers = with_their_like(store, list(event))
        triage.decide(store, numbers, getpass.getuser(), Action.ACKNOWLEDGE, reason)
    say(f"closed: {', '.join(map(str, event))}")


def accept(run: RunName, /, *, reason: Reason) -> None:
    with open_store() as store:
        state = queries.find_run(store, run)
        if state.status != Status.COMPLETE:
            raise InputError(f"run {state.id} is {state.status}", "accept a complete one")
        if not reason.strip():
            raise InputError("the reason is empty", "say why these results are right")
        Reviewer(store, state.name).catch_up()
        history.accept(store, state.name, state.id, reason, getpass.getuser())
    say(f"run {state.id} is now the reference of {state.name}")


def bisect_commits(event: int, /, *, json: Json = False, where: Where = ANYWHERE) -> None:
    from orchestrator.nightly.commits import find_commit

    with Launcher(where) as launcher:
        answer = find_commit(launcher, history.find_event(launcher.store, event))
    culprit = answer.culprit
    if json:
        found = vars(culprit) if culprit else {"commit": None, "subject": None, "skipped": []}
        print_json({"event": event, **found, "problem": answer.problem, "runs": answer.runs})
    elif culprit:
        print(printable(f"Event {event} began with commit {culprit.commit}: {culprit.subject}"))
        for commit in culprit.skipped:
            print(f"  or with {commit}, which could not be tried")
    else:
        print(printable(f"Event {event} is inconclusive: {answer.problem}."))
