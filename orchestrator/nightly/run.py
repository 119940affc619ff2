"""The run of the night that is due, which a call starts, resumes or leaves alone."""

import contextlib
import os
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

from orchestrator.batch.scheduler import BusyError
from orchestrator.campaign.campaign import Campaign
from orchestrator.engine.prepare import prepare_new, read_section
from orchestrator.launcher.launcher import Launcher
from orchestrator.model.night import Cron
from orchestrator.model.run import RunState, Status
from orchestrator.model.terminal import say
from orchestrator.nightly.calendar import DAILY, claim_night
from orchestrator.nightly.commits import find_commits
from orchestrator.nightly.confirm import confirm
from orchestrator.store import listings, nights, queries
from orchestrator.store.database import Store
from orchestrator.store.writer import create_run, revoke
from orchestrator.trends.review import Reviewer
from workers.errors import InputError, UnfinishedError


def campaign_due(store: Store, file: Path) -> tuple[str, Cron]:
    """Return the file's name and times, and update its stored schedule to match.

    If the file has been broken since, that schedule has them, so that the night can say so.
    """
    schedules = nights.list_schedules(store).values()
    stored = next((each for each in schedules if each.file == os.path.abspath(file)), None)
    try:
        campaign = Campaign(file)
        _, section = read_section(campaign)
    except InputError:
        if stored is None:
            raise
        return stored.campaign, stored.cron
    name, when = campaign.name(section), section.schedule
    cron = Cron(when.cron, when.timezone) if when else DAILY
    if stored and when and (stored.campaign, stored.cron) != (name, cron):
        nights.remove_schedule(store, stored.campaign)
        nights.put_schedule(
            store, replace(stored, campaign=name, cron=cron, created=datetime.now(UTC))
        )
    return name, cron


class NightlyRun:
    def __init__(self, launcher: Launcher, name: str, cron: Cron) -> None:
        self._launcher = launcher
        self._store = store = launcher.store
        for each in listings.running(store):
            if each.name == name and not each.driven:
                with contextlib.suppress(BusyError):
                    launcher.chain(each.id).reconcile()
        self.night, self.is_ours = claim_night(store, name, cron)

    @property
    def state(self) -> RunState | None:
        return queries.find_run(self._store, self.night.run) if self.night.run else None

    def start(self, file: Path) -> None:
        """Start the run. What keeps it from starting is stored for the digest, and raised."""

        def new_run() -> str:
            run = create_run(self._store, prepared.definition)
            if not self._change(run=run, told=False):
                revoke(self._store, run, "another call had taken its night over", given_up=True)
                raise UnfinishedError("another call has taken this night over")
            return run

        try:
            prepared = prepare_new(Campaign(file), self._launcher.home)
            self._launcher.launch(prepared, new_run)
        except (InputError, UnfinishedError, OSError) as error:
            if not self.night.run:
                self._change(problem=str(error))
            raise

    def resume(self) -> None:
        """Take over from the call that claimed the night, if that has died."""
        if (state := self.state) is None:
            return
        chain = self._launcher.chain(state.id)
        if state.status == Status.INTERRUPTED and not state.given_up:
            if self._launcher.resume(state).status != Status.INTERRUPTED:
                self._change(told=False)
        elif state.status == Status.RUNNING and self._launcher.wait and chain.allocations():
            chain.wait()

    def investigate(self) -> bool:
        """Confirm what the run suggests, and find its commits. False while that is under way."""
        state = self.state
        if self.night.told or not (state and state.status == Status.COMPLETE):
            return True
        try:
            if not confirm(self._launcher, state):
                return False
            if self._launcher.wait:
                review = Reviewer(self._store, state.name).review(state.id)
                find_commits(self._launcher, review.incidents)
        except (InputError, UnfinishedError) as error:
            say(f"nothing was confirmed: {error}")
        return True

    def _change(self, **changes: object) -> bool:
        if is_done := nights.change(self._store, self.night, **changes):
            self.night = replace(self.night, **changes)  # type: ignore[arg-type]
        return is_done
