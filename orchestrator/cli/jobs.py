"""`status`, `logs` and `cancel`, and what a batch job runs."""

from collections.abc import Iterator
from contextlib import contextmanager

from orchestrator.batch.allocation import asking_again
from orchestrator.batch.chain import Chain
from orchestrator.batch.scheduler import BusyError
from orchestrator.cli.output import Json, RunName, print_json
from orchestrator.launcher import job
from orchestrator.launcher.launcher import Launcher
from orchestrator.model.run import RunState
from orchestrator.model.terminal import printable, say
from orchestrator.reporting import describe
from orchestrator.store import queries
from workers.errors import InputError

PATIENCE_SECONDS = 5.0


@contextmanager
def _chain_of(run: str) -> Iterator[tuple[RunState, Chain]]:
    with Launcher() as launcher:
        state = queries.find_run(launcher.store, run)
        yield state, launcher.chain(state.id)


def status(run: RunName = "last", /, *, json: Json = False) -> None:
    with _chain_of(run) as (_, chain):
        try:
            living, absent = asking_again(PATIENCE_SECONDS, chain.reconcile), "ended"
        except BusyError as error:
            say(f"the scheduler cannot be asked: {error}")
            living, absent = {}, "unknown"
        state = chain.state()
        jobs = {
            each.job: "ended" if each.ended else living.get(each.job, absent)
            for each in chain.allocations()
            if each.job
        }
    if json:
        print_json({**describe.run_document(state), "jobs": jobs})
        return
    lines = [note.text for note in describe.run_notes(state)]
    if state.message:
        lines.append(describe.ending(state))
    print(printable("\n".join([*lines, *(f"job {name}: {what}" for name, what in jobs.items())])))


def logs(run: RunName = "last", /) -> None:
    with _chain_of(run) as (state, chain):
        if not (known := chain.allocations()):
            remedy = f"`sweepyard show {state.id} --result N` has a result's logs"
            raise InputError(f"run {state.id} has had no batch job", remedy)
    for each in known:
        if (log := chain.log_of(each.number)).exists():
            print(printable(f"job {each.job}:\n{log.read_text(errors='replace')}"))


def cancel(run: RunName, /) -> None:
    with _chain_of(run) as (state, chain):
        try:
            chain.cancel()
        except BusyError as error:
            say(f"its jobs are still queued, but will do nothing: {error}")
    say(f"run {state.id} {'had already ended' if state.finished else 'is cancelled'}")


def serve_allocation(run: str, number: int, /) -> None:
    job.serve_allocation(run, number)
