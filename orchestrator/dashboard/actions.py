"""All that a visitor can change: what is noted on events, and which results are followed up.

A form names stored things and one of a few verbs. No text of it reaches a command.
"""

import contextlib
import functools
import os
import subprocess
import tempfile
import threading
from typing import IO, Annotated, ClassVar

from pydantic import Field

from orchestrator.dashboard.filters import MAX_PAGE_ROWS, Filter
from orchestrator.launcher.follow_up import FollowUp, campaign_of, define
from orchestrator.model.event import Action
from orchestrator.model.run import Status
from orchestrator.model.settings import OWN_COMMAND, Settings
from orchestrator.store import listings, nights, queries, triage
from orchestrator.store.database import Store, UnusableError
from orchestrator.store.served import ServedStore
from orchestrator.store.triage import Seen
from orchestrator.store.writer import create_run, revoke
from orchestrator.trends.listing import with_their_like
from workers.errors import InputError

MAX_TEXT, MAX_NAME = 10_000, 100
MAX_UNDER_WAY = 4

Name = Annotated[str, Field(max_length=MAX_NAME)]


class Form(Filter):
    noun: ClassVar[str] = "field"

    nonce: str = ""
    author: Name = ""
    back: str = "/"
    """The page to return to."""


class SignIn(Form):
    token: str = ""


class Triage(Form):
    event: Annotated[tuple[int, ...], Field(max_length=MAX_PAGE_ROWS)] = ()
    seen: Annotated[str, Field(pattern=r"^([0-9]{1,9}:[0-9]{1,9})?$")] = ""
    """The `Seen` of the form's page."""
    action: Action
    text: Annotated[str, Field(max_length=MAX_TEXT)] = ""


class Start(Form):
    action: FollowUp


def note(store: Store, form: Triage, author: str) -> list[int]:
    """Return the events that got the note."""
    if not form.event:
        raise InputError("no event is chosen", "tick some")
    if form.action == Action.COMMENT and not form.text:
        raise InputError("the comment is empty", "write one")
    numbers = with_their_like(store, form.event)
    if seen := Seen(*map(int, form.seen.split(":"))) if form.seen else None:
        numbers = [each for each in numbers if each <= seen.event or each in form.event]
    triage.decide(store, numbers, author, form.action, form.text, seen)
    return numbers


class Starter:
    """Stores a follow-up as a run, and has `sweepyard resume` drive it, which outlives us."""

    def __init__(self, settings: Settings, store: ServedStore) -> None:
        self.under_way = set[str]()
        self._settings, self._store = settings, store
        self._lock = threading.Lock()

    def start(self, store: Store, name: str, number: int, form: Start, author: str) -> str:
        """Return the run: a new one, or the same follow-up if that is still going."""
        run = queries.find_run(store, name)
        definition = define(store, run, number, form.action, author)
        schedule = nights.list_schedules(store).get(campaign_of(run))
        with self._lock:
            for each in listings.runs_like(
                store, 0, 1, name=definition.name, parent=run.id, parent_result=number
            ):
                if each.id in self.under_way or each.status == Status.RUNNING:
                    return each.id
            if len(self.under_way) >= MAX_UNDER_WAY:
                problem = f"{MAX_UNDER_WAY} runs that this dashboard started are still going"
                raise InputError(problem, "wait for one, or `sweepyard cancel` it")
            self.under_way.add(started := create_run(store, definition))
        options = [f"--site={schedule.site}"] if schedule and schedule.site else []
        threading.Thread(target=self._drive, args=(started, options), daemon=True).start()
        return started

    def _drive(self, run: str, options: list[str]) -> None:
        ours = {
            "SWEEPYARD_HOME": str(self._settings.home),
            "SWEEPYARD_DATABASE_URL": self._settings.database_url,
        }
        try:
            with tempfile.TemporaryFile() as said, contextlib.suppress(UnusableError):
                if subprocess.call(
                    [*OWN_COMMAND, "resume", run, *options],
                    stdin=subprocess.DEVNULL,
                    stdout=subprocess.DEVNULL,
                    stderr=said,
                    cwd=self._settings.home,
                    env=os.environ | ours,
                    start_new_session=True,
                ):
                    self._store.write(functools.partial(_say_why_not, run, said))
        finally:
            self.under_way.discard(run)


def _say_why_not(run: str, said: IO[bytes], store: Store) -> None:
    """Store what kept a run from starting. One that did start has its own message."""
    state = queries.find_run(store, run)
    if state.status == Status.INTERRUPTED and not state.message:
        said.seek(0)
        revoke(store, run, f"it could not start: {said.read().decode(errors='replace')[-2000:]}")
