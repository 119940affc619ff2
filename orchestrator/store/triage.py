"""What people decide and say about events. Every note is kept; the event holds where they lead."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from typing import NamedTuple

from sqlalchemy import Connection, Engine, func, select

from orchestrator.model.event import RESOLUTIONS, Action, EventNote
from orchestrator.store import dialects
from orchestrator.store.queries import PAGE, in_utc
from orchestrator.store.schema import event_notes, events, storable
from workers.errors import InputError


class ConflictError(InputError):
    """Someone else has decided the same thing meanwhile."""


class Seen(NamedTuple):
    """The newest event and the newest note that there were when someone looked."""

    event: int
    note: int


def seen_now(engine: Engine) -> Seen:
    newest = (select(func.max(each.c.number)).scalar_subquery() for each in (events, event_notes))
    with engine.connect() as connection:
        event, note = connection.execute(select(*newest)).one()
    return Seen(event or 0, note or 0)


def decide(
    engine: Engine,
    numbers: Sequence[int],
    author: str,
    action: Action,
    text: str,
    seen: Seen | None = None,
) -> None:
    """Note it on all the events or on none."""
    with engine.begin() as connection:
        dialects.end_if_abandoned(connection)
        if seen:
            _check_unopposed(connection, numbers, action, seen.note)
        note_events(connection, numbers, author, action, text)


def _check_unopposed(
    connection: Connection, numbers: Sequence[int], action: Action, last_seen: int
) -> None:
    """Lock the events, and refuse to overwrite what a later note has set."""
    ours = dialects.is_among(connection, events.c.number, numbers)
    connection.execute(events.update().where(ours).values(ticket=events.c.ticket))
    for number, unseen in _notes(connection, numbers, last_seen).items():
        for note in unseen:
            if _changes(note).keys() & _changes(replace(note, action=action)).keys():
                said = f" ({note.text})" if note.text else ""
                problem = f"while you had event {number} open, {note.by} {note.action.in_words}"
                raise ConflictError(problem + said, "nothing was changed; look at it again")


def _changes(note: EventNote) -> dict[str, object]:
    closing = {
        "acknowledged_at": note.at,
        "acknowledged_by": note.by,
        "reason": note.text,
        "resolution": note.action,
    }
    changes: dict[Action, dict[str, object]] = {
        **dict.fromkeys(RESOLUTIONS, closing),
        Action.REOPEN: {**dict.fromkeys(closing), "resolution": ""},
        Action.ASSIGN: {"assignee": note.text},
        Action.TICKET: {"ticket": note.text},
    }
    return changes.get(note.action, {})


def note_events(
    connection: Connection,
    numbers: Sequence[int],
    author: str,
    action: Action,
    text: str,
    at: datetime | None = None,
) -> None:
    note = EventNote(at or datetime.now(UTC), storable(author), action, storable(text))
    row = {"created": note.at, "author": note.by, "action": action, "text": note.text}
    for start in range(0, len(numbers), PAGE):
        page = numbers[start : start + PAGE]
        if changes := _changes(note):
            connection.execute(events.update().where(events.c.number.in_(page)).values(changes))
        connection.execute(event_notes.insert(), [{"event": each, **row} for each in page])


def notes_on(engine: Engine, numbers: Collection[int]) -> dict[int, list[EventNote]]:
    """Return each event's notes, oldest first."""
    with engine.connect() as connection:
        return _notes(connection, list(numbers))


def _notes(
    connection: Connection, numbers: Sequence[int], after: int = 0
) -> dict[int, list[EventNote]]:
    ours = select(event_notes).where(dialects.is_among(connection, event_notes.c.event, numbers))
    found = defaultdict(list)
    for row in connection.execute(
        ours.where(event_notes.c.number > after).order_by(event_notes.c.number)
    ):
        note = EventNote(in_utc(row.created), row.author, Action(row.action), row.text)
        found[row.event].append(note)
    return found
