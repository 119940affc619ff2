"""What runs cost: the node-hours of their jobs, and how much of that their trials held."""

from collections.abc import Sequence

from sqlalchemy import ColumnElement, Engine, func, or_, select

from orchestrator.model.codec import decode
from orchestrator.model.run import RunState
from orchestrator.model.site import Allocation
from orchestrator.model.trial import Needs
from orchestrator.store import queries
from orchestrator.store.allocations import allocations_of
from orchestrator.store.schema import machines, runs, trials
from workers.process.machine import Machine


def settle(engine: Engine, run_id: str) -> None:
    """Work out what a run's jobs have used until its end, and store that with it."""
    run = queries.find_run(engine, run_id)
    known = [each for each in allocations_of(engine, run_id) if each.started and each.site]
    if not known:
        return
    periods = [_period(each, run) for each in known]
    seconds = sum(
        (end - start) * each.site.nodes
        for each, (start, end) in zip(known, periods, strict=True)
        if each.site
    )
    # Trials from before or after, as when a run is begun on a workstation, are left out.
    within = or_(*(trials.c.started.between(*period) for period in periods))
    cores = max(each.cores or 0 for each in known)
    held = held_node_seconds(engine, run, cores, [within])
    figures = {"node_hours": seconds / 3600, "idle_share": max(0, 1 - held / max(seconds, 1e-9))}
    with engine.begin() as connection:
        connection.execute(runs.update().where(runs.c.id == run_id).values(figures))


def held_node_seconds(
    engine: Engine, run: RunState, cores: int, conditions: Sequence[ColumnElement[bool]] = ()
) -> float:
    """Sum the time of a run's trials, each by its share of a node with this many cores.

    With 0 cores, each node counts as large as it was.
    """
    spent = (
        select(trials.c.needs, trials.c.machine, func.sum(trials.c.seconds).label("seconds"))
        .where(trials.c.run == run.number, *conditions)
        .group_by(trials.c.needs, trials.c.machine)
        .subquery()
    )
    query = select(spent.c.needs, machines.c.facts, spent.c.seconds)
    with engine.connect() as connection:
        rows = connection.execute(
            query.join_from(spent, machines, machines.c.id == spent.c.machine)
        )
        return sum(
            seconds * _share(decode(needs, Needs), cores or decode(facts, Machine).cores)
            for needs, facts, seconds in rows
        )


def _share(needs: Needs, cores: int) -> float:
    return needs.nodes if needs.whole_node or needs.nodes > 1 else min(1, needs.cores / cores)


def _period(allocation: Allocation, run: RunState) -> tuple[float, float]:
    start = allocation.started or 0
    end = start + allocation.seconds_used
    if run.finished:
        end = (
            run.finished.timestamp() if allocation.is_alive else min(end, run.finished.timestamp())
        )
    return start, max(start, end)
