"""`schedule add`, `schedule list` and `schedule remove`."""

import os
import shlex
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Any
from zoneinfo import ZoneInfo

from cyclopts import App, Parameter

from orchestrator.batch.site import read_site
from orchestrator.campaign.campaign import Campaign
from orchestrator.campaign.fields import suggest
from orchestrator.cli.draw import draw
from orchestrator.cli.output import Json, SiteName, print_json
from orchestrator.engine.prepare import read_section
from orchestrator.flows.launch import point_at
from orchestrator.model.night import Cron, Schedule
from orchestrator.model.settings import SAVED_VARIABLES, Settings, saved_variables
from orchestrator.model.terminal import printable, say
from orchestrator.model.view import Note, Table
from orchestrator.nightly.calendar import last_night
from orchestrator.store.database import open_store
from orchestrator.store.nights import list_schedules, put_schedule, remove_schedule
from workers.errors import InputError

Prefect = Annotated[str, Parameter(env_var="PREFECT_API_URL", help="The Prefect server's URL.")]

schedule = App(name="schedule")


@schedule.command
def add(file: Path, /, *, site: SiteName = "", prefect: Prefect = "", json: Json = False) -> None:
    """Register a campaign's `schedule:`, with Prefect if there is one, and print its cron entry."""
    settings, campaign = Settings.from_environment(), Campaign(file)
    _, section = read_section(campaign)
    if not section.schedule:
        remedy = "add `schedule: {cron: '30 2 * * *', timezone: Europe/Berlin}`"
        raise InputError("there is no schedule", remedy, campaign.place())
    if site:
        read_site(site, settings.home)
        site = os.path.abspath(site) if os.path.isfile(site) else site
    cron = Cron(section.schedule.cron, section.schedule.timezone)
    added = Schedule(campaign.name(section), os.path.abspath(file), cron, site, datetime.now(UTC))
    with open_store(settings) as store:
        if prefect:
            point_at(prefect, settings.home)
            from orchestrator.flows.deployments import deploy

            deploy(added)
        put_schedule(store, added)
    saved = saved_variables(settings.home)
    for name in ("SWEEPYARD_DATABASE_URL", "SWEEPYARD_NOTIFY", *section.secrets):
        if os.environ.get(name) and os.environ[name] != saved.get(name):
            say(f"cron will not have {name} until you put it in {settings.home / SAVED_VARIABLES}")
    if json:
        print_json({**_document(added, settings.home), "deployed": bool(prefect)})
        return
    how = "It is deployed on Prefect. Without that" if prefect else "`sweepyard up` will run it. Or"
    print(printable(f"{how}, put this in crontab or scrontab:\n\n{_entry(added, settings.home)}"))


@schedule.command(name="list")
def list_all(*, json: Json = False) -> None:
    """List the schedules, each with how its last night went."""
    settings = Settings.from_environment()
    with open_store(settings) as store:
        documents = []
        for each in list_schedules(store).values():
            status, problem = last_night(store, each)
            documents.append(
                {**_document(each, settings.home), "last_night": status, "problem": problem}
            )
    if json:
        print_json(documents)
        return
    columns = ("campaign", "cron", "timezone", "next", "last_night", "problem", "site", "file")
    rows = [[str(each[column] or "") for column in columns] for each in documents]
    draw([Table("Schedules", columns, rows) if rows else Note("There is no schedule.")])


@schedule.command
def remove(campaign: str, /, *, prefect: Prefect = "") -> None:
    """Remove a campaign's schedule. Its runs stay, and so does any entry in a crontab."""
    settings = Settings.from_environment()
    with open_store(settings) as store:
        if campaign not in (known := list_schedules(store)):
            raise InputError(f"`{campaign}` has no schedule", suggest(campaign, known))
        if prefect:
            point_at(prefect, settings.home)
            from orchestrator.flows.deployments import withdraw

            withdraw(campaign)
        remove_schedule(store, campaign)
    say(f"{campaign} is no longer scheduled; remove its entry too, if a crontab has one")


def _document(added: Schedule, home: Path) -> dict[str, Any]:
    return {
        "campaign": added.campaign,
        "file": added.file,
        "site": added.site,
        "cron": added.cron.line,
        "timezone": added.cron.zone,
        "next": next(added.cron.after(datetime.now(UTC))).astimezone(ZoneInfo(added.cron.zone)),
        "entry": _entry(added, home),
    }


def _entry(added: Schedule, home: Path) -> str:
    """Write a crontab entry. It fires hourly, since many crons know only their own zone."""
    variables = [f"SWEEPYARD_HOME={home}", f"PATH={os.environ.get('PATH', os.defpath)}"]
    if local := os.environ.get("SWEEPYARD_LOCAL"):
        variables.append(f"SWEEPYARD_LOCAL={local}")
    minutes, *_ = added.cron.line.split()
    detached = ["--detach"] if added.site else []
    command = shlex.join(["env", *variables, *added.command, *detached]).replace("%", r"\%")
    return f"{minutes} * * * * {command} > /dev/null"
