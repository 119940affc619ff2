"""`night`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from orchestrator.campaign.campaign import Campaign
from orchestrator.cli.changes import Junit, write_junit
from orchestrator.cli.output import ExitStatus, FailOn, Json, Where, failing, print_json
from orchestrator.launcher.launcher import Launcher
from orchestrator.model.event import Verdict, counts_of
from orchestrator.model.run import Status
from orchestrator.model.site import ANYWHERE
from orchestrator.model.terminal import printable, say
from orchestrator.nightly.digest import tell
from orchestrator.nightly.run import NightlyRun, campaign_due
from orchestrator.plugin.registry import outcomes_of
from orchestrator.trends.review import Reviewer


def night(
    file: Path,
    /,
    *,
    where: Where = ANYWHERE,
    detach: Annotated[
        bool, Parameter(help="With --site, do not wait. A later call sends the digest.")
    ] = False,
    json: Json = False,
    fail_on: FailOn = (),
    junit: Junit = None,
) -> int:
    outcomes = outcomes_of(Campaign(file).kind) if fail_on else ()
    failures = failing(fail_on, [*outcomes, *Verdict])
    if junit and junit.is_file():
        junit.unlink()  # or a night that fails would leave the last one's report
    with Launcher(where, not detach, unattended=True) as launcher:
        store = launcher.store
        name, cron = campaign_due(store, file)
        tonight = NightlyRun(launcher, name, cron)
        is_settled = True
        try:
            if tonight.is_ours:
                tonight.start(file)
            else:
                tonight.resume()
            is_settled = tonight.investigate()
        finally:
            digest, failure = tell(store, name) if is_settled else (None, "")
            if failure:
                say(failure)
        state = tonight.state
        complete = state if state and state.status == Status.COMPLETE else None
        changes = Reviewer(store, name).review(complete.id).changes if complete else []

    verdicts = counts_of(changes)
    if junit and complete:
        write_junit(junit, name, changes)
    if json:
        about = {"campaign": name, "due": tonight.night.due, "problem": tonight.night.problem}
        run = {"run": tonight.night.run, "status": state and state.status}
        found = {"outcomes": state and state.outcomes, "verdicts": verdicts, "changes": changes}
        print_json({**about, **run, **found})
    else:
        print(printable(digest.body if digest else f"{name} has nothing new to tell."))
    if complete:
        return (
            ExitStatus.FOUND if failures & {*verdicts, *complete.outcomes} else ExitStatus.FINISHED
        )
    if state and state.finished:
        return ExitStatus.BAD_INPUT
    is_left_running = detach and state and state.status == Status.RUNNING
    return ExitStatus.FINISHED if is_left_running else ExitStatus.UNFINISHED
