"""How many node-hours a campaign will use at a site, going by its earlier runs."""

import statistics
from dataclasses import dataclass

from msgspec import ValidationError

from orchestrator.engine.prepare import Prepared
from orchestrator.model.codec import decode
from orchestrator.model.phrases import counted, node_hours
from orchestrator.model.run import RunState, Status
from orchestrator.model.site import ClusterSite
from orchestrator.store import allocations, listings, queries, usage
from orchestrator.store.database import Store

RUNS_READ = 5


@dataclass(frozen=True)
class Estimate:
    node_hours: float | None
    basis: str
    """What it rests on, or why there is none."""


def estimate(store: Store, prepared: Prepared, site: ClusterSite) -> Estimate:
    """Take the median of the last runs, each scaled by the work that was known in advance.

    Runs in jobs of this shape are the best guide, since they include idle time. Failing those,
    only the time that trials held their cores is known.
    """
    name, kind = prepared.definition.name, prepared.definition.kind
    complete = listings.runs_like(store, 0, 100, name=name, kind=kind, status=Status.COMPLETE)
    alike = [run for run in complete if _was_in_jobs_like(store, run, site)]
    runs = (alike or [run for run in complete if not run.thinned])[:RUNS_READ]
    figures = [
        scale * _hours(store, run, site, bool(alike))
        for run in runs
        if (scale := _scale(store, run, prepared)) is not None
    ]
    if not figures:
        return Estimate(None, f"`{name}` has no complete run to go by")
    basis = f"from {counted(len(figures), 'earlier run')}"
    if len(figures) > 1:
        basis += f", which give {node_hours(min(figures))} to {node_hours(max(figures))}"
    if not alike:
        basis += "; none was in jobs like these, so start-up and idle time come on top"
    return Estimate(statistics.median(figures), basis)


def _was_in_jobs_like(store: Store, run: RunState, site: ClusterSite) -> bool:
    def shape(each: ClusterSite) -> object:
        return each.name, each.nodes, each.cores, each.jobs

    if run.node_hours is None:
        return False
    sites = [each.site for each in allocations.allocations_of(store, run.id)]
    return all(each and shape(each) == shape(site) for each in sites)


def _hours(store: Store, run: RunState, site: ClusterSite, is_alike: bool) -> float:
    if is_alike:
        return run.node_hours or 0
    return usage.held_node_seconds(store, run, site.cores or 0) / 3600


def _scale(store: Store, run: RunState, prepared: Prepared) -> float | None:
    """Return None for a run whose plan this version cannot read."""
    kind, definition = prepared.kind, queries.definition_of(store, run.id)
    if definition.format != kind.format:
        return None
    try:
        then = kind.forecast(decode(definition.plan, kind.plan))
    except ValidationError:
        return None
    now, work = prepared.forecast, then.trials + then.compilations
    return (now.trials + now.compilations) / work if work else 1
