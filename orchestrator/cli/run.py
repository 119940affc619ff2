"""`run` and `resume`."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from orchestrator.cli.output import ExitStatus, Json, RunName, print_json, say
from orchestrator.model.settings import Settings
from workers.errors import InputError

if TYPE_CHECKING:
    from orchestrator.flows.prepare import Prepared
    from orchestrator.kinds.registry import AnyKind
    from orchestrator.model.run import RunState
    from orchestrator.store.writer import Writer

FailOn = Annotated[
    tuple[str, ...],
    Parameter(help="Exit with status 1 if a result has this outcome. Repeat it, or use commas."),
]
Ray = Annotated[
    str, Parameter(env_var="RAY_ADDRESS", help="Join the Ray cluster at HOST:PORT, or `auto`.")
]
Prefect = Annotated[
    str, Parameter(env_var="PREFECT_API_URL", help="Join the Prefect server at this URL.")
]


def run(
    file: Path, /, *, json: Json = False, fail_on: FailOn = (), ray: Ray = "", prefect: Prefect = ""
) -> int:
    """Run a campaign."""
    state, outcomes = start_run(file, {}, fail_on, ray, prefect)
    return conclude(state, outcomes, json)


def start_run(
    file: Path, options: Mapping[str, str], fail_on: Sequence[str], ray: str, prefect: str
) -> tuple["RunState", set[str]]:
    """How it ended, and the outcomes to fail on."""
    from orchestrator.campaign.campaign import Campaign
    from orchestrator.flows.prepare import prepare_new
    from orchestrator.store import queries
    from orchestrator.store.database import open_store
    from orchestrator.store.writer import Writer

    settings = Settings.from_environment()
    with open_store(settings) as store:
        prepared = prepare_new(Campaign(file, options), settings.home)
        outcomes = _outcomes(fail_on, prepared.kind)
        run_id = _drive(prepared, lambda: Writer.create(store, prepared.definition), ray, prefect)
        return queries.find_run(store, run_id), outcomes


def resume(
    run: RunName,
    /,
    *,
    json: Json = False,
    fail_on: FailOn = (),
    ray: Ray = "",
    prefect: Prefect = "",
) -> int:
    """Carry on with a run that did not finish. No finished trial is repeated."""
    from orchestrator.flows.prepare import prepare_again
    from orchestrator.kinds.registry import load_kind
    from orchestrator.model.run import Status
    from orchestrator.store import queries
    from orchestrator.store.database import open_store
    from orchestrator.store.writer import Writer

    settings = Settings.from_environment()
    with open_store(settings) as store:
        state = queries.find_run(store, run)
        outcomes = _outcomes(fail_on, load_kind(state.kind))
        if state.status == Status.RUNNING:
            remedy = "if its driver has died, try again in half a minute"
            raise InputError(f"run {state.id} is still running", remedy)
        if state.status != Status.COMPLETE:
            prepared = prepare_again(queries.definition_of(store, state.id), settings.home)
            _drive(prepared, lambda: Writer(store, state.id), ray, prefect)
        return conclude(queries.find_run(store, state.id), outcomes, json)


def _outcomes(fail_on: Sequence[str], kind: "AnyKind") -> set[str]:
    from orchestrator.campaign.fields import suggest
    from orchestrator.model.result import ABANDONED

    known = {*kind.outcomes, ABANDONED}
    outcomes = {word.strip().lower().replace("-", "_") for word in ",".join(fail_on).split(",")}
    for outcome in outcomes - known - {""}:
        raise InputError(f"--fail-on: `{outcome}` is not an outcome", suggest(outcome, known))
    return outcomes


def _drive(prepared: "Prepared", take_lease: Callable[[], "Writer"], ray: str, prefect: str) -> str:
    from orchestrator.cli.progress import showing_progress
    from orchestrator.flows.driver import Services, drive

    with showing_progress() as observer:
        return drive(prepared, take_lease, Services(ray, prefect), observer)


def conclude(state: "RunState", fail_on: set[str], json: bool, document: object = None) -> int:
    """`document` is the JSON to print, if not the run's."""
    from orchestrator.cli import describe
    from orchestrator.cli.draw import draw
    from orchestrator.model.run import Status

    if json:
        print_json(document or describe.run_document(state))
    else:
        draw(describe.run_view(state))
    if state.status != Status.COMPLETE:
        say(describe.ending(state))
        return ExitStatus.BAD_INPUT if state.status == Status.FAILED else ExitStatus.UNFINISHED
    return ExitStatus.FOUND if fail_on & state.outcomes.keys() else ExitStatus.FINISHED
