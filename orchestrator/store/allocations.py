"""The chain of batch jobs behind a run. While a run has a site, some job is meant to drive it."""

from typing import Any

from sqlalchemy import Engine, func, select

from orchestrator.model.codec import decode, encode
from orchestrator.model.site import Allocation, ClusterSite
from orchestrator.store.queries import number_of
from orchestrator.store.schema import allocations, runs, trials


def set_site(engine: Engine, run_id: str, site: ClusterSite | None) -> None:
    with engine.begin() as connection:
        connection.execute(
            runs.update().where(runs.c.id == run_id).values(site=site and encode(site))
        )


def site_of(engine: Engine, run_id: str) -> ClusterSite | None:
    with engine.connect() as connection:
        stored = connection.scalar(select(runs.c.site).where(runs.c.id == run_id))
    return decode(stored, ClusterSite) if stored else None


def add_allocation(engine: Engine, run_id: str, allocation: Allocation) -> None:
    with engine.begin() as connection:
        connection.execute(allocations.insert().values(run=run_id, **vars(allocation)))


def note(engine: Engine, run_id: str, number: int, **changes: Any) -> None:
    ours = allocations.update().where(allocations.c.run == run_id, allocations.c.number == number)
    with engine.begin() as connection:
        connection.execute(ours.values(changes))


def withdraw(engine: Engine, run_id: str, number: int) -> None:
    """Remove an allocation that the scheduler never took."""
    ours = allocations.c.run == run_id, allocations.c.number == number
    with engine.begin() as connection:
        connection.execute(allocations.delete().where(*ours))


def allocations_of(engine: Engine, run_id: str) -> list[Allocation]:
    columns = [
        column for column in allocations.c if column.name not in ("run", "site", "seen", "cores")
    ]
    query = select(*columns).where(allocations.c.run == run_id).order_by(allocations.c.number)
    with engine.connect() as connection:
        return [Allocation(**row._asdict()) for row in connection.execute(query)]


def count_trials(engine: Engine, run_id: str) -> int:
    run = number_of(run_id)
    with engine.connect() as connection:
        return connection.execute(select(func.count()).where(trials.c.run == run)).scalar_one()
