"""What people decide and say about events. Every note is kept; the event holds where they lead."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from datetime import UTC, datetime
from enum import StrEnum

from sqlalchemy import Connection, Engine, select

from orchestrator.model.event import EventNote
from orchestrator.store import dialects
from orchestrator.store.queries import PAGE, in_utc
from orchestrator.store.schema import event_notes, events, storable


class Action(StrEnum):
    ACKNOWLEDGE = "acknowledge"
    REOPEN = "reopen"


def decide(engine: Engine, numbers: Sequence[int], author: str, action: Action, text: str) -> None:
    with engine.begin() as connection:
        note_events(connection, numbers, author, action, text)


def note_events(
    connection: Connection,
    numbers: Sequence[int],
    author: str,
    action: Action,
    text: str,
    at: datetime | None = None,
) -> None:
    now, author, text = at or datetime.now(UTC), storable(author), storable(text)
    note = {"created": now, "author": author, "action": action, "text": text}
    closing = {"acknowledged_at": now, "acknowledged_by": author, "reason": text}
    changes = closing if action == Action.ACKNOWLEDGE else dict.fromkeys(closing)
    for start in range(0, len(numbers), PAGE):
        page = numbers[start : start + PAGE]
        connection.execute(event_notes.insert(), [{"event": each, **note} for each in page])
        connection.execute(events.update().where(events.c.number.in_(page)).values(changes))


def notes_on(engine: Engine, numbers: Collection[int]) -> dict[int, list[EventNote]]:
    """Return each event's notes, oldest first."""
    found = defaultdict(list)
    with engine.connect() as connection:
        ours = dialects.is_among(connection, event_notes.c.event, list(numbers))
        for row in connection.execute(
            select(event_notes).where(ours).order_by(event_notes.c.number)
        ):
            found[row.event].append(
                EventNote(in_utc(row.created), row.author, row.action, row.text)
            )
    return found
