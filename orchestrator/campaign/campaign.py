"""A campaign file: the keys that every kind has."""

import json
import os
import re
import zoneinfo
from collections.abc import Mapping
from datetime import datetime
from pathlib import Path
from typing import Annotated, Any

from cronsim import CronSim, CronSimError
from pydantic import BeforeValidator, field_validator

from orchestrator.campaign.document import Key
from orchestrator.campaign.fields import Many, Section, mistake, seconds_in
from orchestrator.campaign.keyed import KeyedFile
from workers.process.environment import is_secret

_NOT_LITERAL_IN_YAML = re.compile(r"[\x7f-\x9f\u2028\u2029\ud800-\udfff\ufeff\ufffe\uffff]")


class ScheduleSection(Section):
    shorthand = "cron"

    cron: str
    timezone: str = "UTC"

    @field_validator("cron")
    @classmethod
    def _ever_due(cls, line: str) -> str:
        remedy = "write minute, hour, day, month and weekday, like '30 2 * * 1-5'"
        try:
            if len(line.split()) == 5 and next(CronSim(line, datetime.now()), None):
                return " ".join(line.split())
        except CronSimError as error:
            raise mistake(f"`{line}` is no cron line: {str(error).lower()}", remedy) from None
        raise mistake(f"`{line}` is not five fields that are ever due", remedy)

    @field_validator("timezone")
    @classmethod
    def _known_zone(cls, name: str) -> str:
        zones = {each.lower(): each for each in zoneinfo.available_timezones()}
        if name.lower() not in zones:
            raise mistake(f"`{name}` is no time zone", "name one like Europe/Berlin or UTC")
        return zones[name.lower()]


class RepositorySection(Section):
    shorthand = "url"

    url: str
    branch: str = "HEAD"

    @field_validator("url")
    @classmethod
    def _storable(cls, url: str) -> str:
        if is_secret("", url) or re.match(r"https?://[^/]*@", url):
            remedy = "leave that to ssh or to git's credential helper"
            raise mistake("this URL may hold a password, and this file gets stored", remedy)
        return url


def _seconds_or_none(given: Any) -> float:
    return 0.0 if str(given).lower() in ("false", "no", "off") else seconds_in(given)


class CampaignSection(Section):
    """The top of the file. A kind's section extends it."""

    kind: str
    name: str = ""
    environment: dict[str, str] = {}
    secrets: Many[str] = []
    protect: bool = True
    schedule: ScheduleSection | None = None
    repository: RepositorySection | None = None
    confirm: Annotated[float, BeforeValidator(_seconds_or_none, json_schema_input_type=str)] = 300.0
    """Seconds of runs that a night may spend on confirming what it suspects."""

    @field_validator("environment")
    @classmethod
    def _storable(cls, environment: dict[str, str]) -> dict[str, str]:
        for name, value in environment.items():
            if not re.fullmatch(r"[A-Za-z_]\w*", name):
                raise mistake(f"`{name}` is not a variable's name", "use letters and _", name)
            if is_secret(name, value):
                remedy = f"export it in your shell, and write `secrets: [{name}]`"
                raise mistake(f"{name} looks secret, and this file gets stored", remedy, name)
        return environment


class Campaign(KeyedFile):
    complaint = ("this is not a campaign", "`sweepyard init DIR` writes one to start from")

    def __init__(
        self, file: Path, options: Mapping[str, object] | None = None, text: str = ""
    ) -> None:
        super().__init__(file, options, text)
        self.kind = self.options.get("kind") or self.word("kind")
        self.folder = Path(os.path.realpath(file.parent))
        """What the file's paths are relative to. With a `repository`, it becomes the checkout."""

    def name(self, section: CampaignSection) -> str:
        """Return its name. A bisection of a sweep gets its own, and so its own history."""
        name = section.name.strip() or self.file.stem
        return name if self.word("kind") in ("", self.kind) else f"{name}, {self.kind}"


class GivenCampaign(Campaign):
    """Keys from Python or from options. Its paths are relative to the working folder."""

    def __init__(
        self, keys: Mapping[str, Any], options: Mapping[str, object] | None = None
    ) -> None:
        text = json.dumps(keys, ensure_ascii=False)
        escaped = _NOT_LITERAL_IN_YAML.sub(lambda found: f"\\u{ord(found[0]):04x}", text)
        super().__init__(Path("campaign"), options, escaped)

    def place(self, *keys: Key) -> str:
        """Name the key, since there are no lines to point at."""
        place = super().place(*keys)
        return place if place.startswith("--") else ".".join(str(k) for k in keys if k != "")
