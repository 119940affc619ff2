"""`night`."""

import dataclasses
from pathlib import Path
from typing import TYPE_CHECKING

from orchestrator.cli.changes import Junit, counts_of, write_junit
from orchestrator.cli.conduct import Conductor, Where
from orchestrator.cli.output import ExitStatus, Json, SiteName, print_json, printable, say
from orchestrator.cli.run import FailOn, Prefect, Ray, failing
from orchestrator.model.event import Verdict
from orchestrator.model.settings import Settings
from workers.errors import InputError, UnfinishedError

if TYPE_CHECKING:
    from orchestrator.campaign.campaign import Campaign
    from orchestrator.model.night import Night
    from orchestrator.store.database import Store


def night(
    file: Path,
    /,
    *,
    site: SiteName = "",
    json: Json = False,
    fail_on: FailOn = (),
    junit: Junit = None,
    ray: Ray = "",
    prefect: Prefect = "",
) -> int:
    """Run a campaign's night unless it has been run, look for changes, and send one digest."""
    from orchestrator.campaign.campaign import Campaign
    from orchestrator.flows.digest import tell
    from orchestrator.flows.night import DAILY, claim_night
    from orchestrator.flows.prepare import read_section
    from orchestrator.model.night import Cron
    from orchestrator.model.run import Status
    from orchestrator.store import queries
    from orchestrator.store.database import open_store
    from orchestrator.trends.review import Reviewer

    settings, campaign = Settings.from_environment(), Campaign(file)
    kind, section = read_section(campaign)
    failures = failing(fail_on, [*kind.outcomes, *Verdict])
    cron = Cron(section.schedule.cron, section.schedule.timezone) if section.schedule else DAILY
    with open_store(settings) as store:
        conductor = Conductor(store, settings, Where(site, True, ray, prefect, unattended=True))
        for each in queries.list_runs(store, name=campaign.name(section)):
            if each.status == Status.RUNNING and not each.driven:
                conductor.chain(each.id).reconcile()
        tonight, is_ours = claim_night(store, campaign.name(section), cron)
        try:
            tonight = (
                _start(tonight, campaign, store, conductor)
                if is_ours
                else _rejoin(tonight, store, conductor)
            )
        finally:
            digest, failure = tell(store, tonight)
            if failure:
                say(f"the digest was not sent, and will go with the next: {failure}")
        state = queries.find_run(store, tonight.run) if tonight.run else None
        is_complete = state and state.status == Status.COMPLETE
        changes = (
            Reviewer(store, tonight.campaign).review(state.id).changes
            if state and is_complete
            else []
        )

    verdicts = counts_of(changes)
    if junit:
        write_junit(junit, tonight.campaign, changes)
    if json:
        about = {"campaign": tonight.campaign, "due": tonight.due, "problem": tonight.problem}
        ending = {
            "run": tonight.run,
            "status": state and state.status,
            "outcomes": state and state.outcomes,
        }
        print_json({**about, **ending, "verdicts": verdicts, "changes": changes})
    else:
        print(printable(digest.body if digest else f"{tonight.campaign} has nothing new to tell."))
    if not (state and is_complete):
        return ExitStatus.BAD_INPUT if state and state.finished else ExitStatus.UNFINISHED
    return ExitStatus.FOUND if failures & {*verdicts, *state.outcomes} else ExitStatus.FINISHED


def _start(tonight: "Night", campaign: "Campaign", store: "Store", conductor: Conductor) -> "Night":
    from orchestrator.flows.prepare import prepare_new
    from orchestrator.store import nights
    from orchestrator.store.writer import create_run

    def new_run() -> str:
        nights.change(store, tonight, run=(run := create_run(store, prepared.definition)))
        return run

    try:
        prepared = prepare_new(campaign, Settings.from_environment().home)
        return dataclasses.replace(tonight, run=conductor.conduct(prepared, new_run).id)
    except (InputError, UnfinishedError, OSError) as error:
        nights.change(store, tonight, problem=str(error))
        raise


def _rejoin(tonight: "Night", store: "Store", conductor: Conductor) -> "Night":
    """Another call has claimed it. If that one has died, carry on in its place."""
    from orchestrator.model.run import Status
    from orchestrator.store import allocations, nights, queries

    if tonight.run and allocations.site_of(store, tonight.run):
        conductor.chain(tonight.run).wait()
    elif (
        tonight.run and (state := queries.find_run(store, tonight.run)).status == Status.INTERRUPTED
    ):
        nights.change(store, tonight, told=False)
        conductor.resume(state)
    return tonight
