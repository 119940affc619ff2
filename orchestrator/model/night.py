"""When a campaign is due, and what became of each time."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

from cronsim import CronSim

from orchestrator.model.settings import OWN_COMMAND

EARLY = timedelta(seconds=30)
"""Clocks differ, so a night that starts this much too soon is still that night."""


@dataclass(frozen=True)
class Cron:
    line: str
    zone: str

    def latest(self, now: datetime) -> datetime:
        return next(self._times(now + EARLY, reverse=True))

    def after(self, time: datetime) -> Iterator[datetime]:
        return self._times(time, reverse=False)

    def _times(self, start: datetime, reverse: bool) -> Iterator[datetime]:
        times = CronSim(self.line, start.astimezone(ZoneInfo(self.zone)), reverse=reverse)
        return (time.astimezone(UTC) for time in times)


@dataclass(frozen=True)
class Schedule:
    campaign: str
    file: str
    cron: Cron
    site: str
    created: datetime

    @property
    def command(self) -> list[str]:
        site = ["--site", self.site] if self.site else []
        return [*OWN_COMMAND, "night", self.file, *site]


@dataclass(frozen=True)
class Night:
    campaign: str
    due: datetime
    run: str | None
    problem: str
    """Why it has no run."""
    starter: str
    claimed: datetime
    told: bool = False
    """Whether a digest has reported it."""
