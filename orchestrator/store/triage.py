"""What people decide and say about events. Every note is kept; the event holds where they lead."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime

from sqlalchemy import Connection, Engine, select

from orchestrator.model.event import RESOLUTIONS, Action, EventNote
from orchestrator.store import dialects
from orchestrator.store.queries import PAGE, in_utc
from orchestrator.store.schema import event_notes, events, storable
from workers.errors import InputError


class ConflictError(InputError):
    """Someone else has decided the same thing meanwhile."""


def decide(
    engine: Engine,
    numbers: Sequence[int],
    author: str,
    action: Action,
    text: str,
    seen: Mapping[int, int] | None = None,
) -> None:
    """Note it on all the events or on none. `seen` counts the notes that the author knew of."""
    with engine.begin() as connection:
        dialects.end_if_abandoned(connection)
        for number, count in sorted((seen or {}).items()):
            _check_unopposed(connection, number, count, action)
        note_events(connection, numbers, author, action, text)


def _check_unopposed(connection: Connection, number: int, seen: int, action: Action) -> None:
    locking = events.update().where(events.c.number == number).values(ticket=events.c.ticket)
    connection.execute(locking)
    for note in _notes(connection, [number])[number][seen:]:
        if _changes(note).keys() & _changes(replace(note, action=action)).keys():
            problem = f"while you had event {number} open, {note.by} {note.action.in_words}"
            said = f" ({note.text})" * bool(note.text)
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


def _notes(connection: Connection, numbers: Sequence[int]) -> dict[int, list[EventNote]]:
    ours = select(event_notes).where(dialects.is_among(connection, event_notes.c.event, numbers))
    found = defaultdict(list)
    for row in connection.execute(ours.order_by(event_notes.c.number)):
        note = EventNote(in_utc(row.created), row.author, Action(row.action), row.text)
        found[row.event].append(note)
    return found
