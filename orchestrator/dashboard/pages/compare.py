"""Two runs, result by result, with what differs in their provenance."""

import functools
import heapq
import math
from dataclasses import dataclass

from orchestrator.dashboard.drawing.text import briefly
from orchestrator.dashboard.filters import Paged, RunSearch, bad_filter
from orchestrator.dashboard.page import Page, Source, portion
from orchestrator.model.event import Change, Verdict, counts_of
from orchestrator.model.result import Result, text_of
from orchestrator.model.view import Bar, Bars
from orchestrator.nightly.confirm import RERUN
from orchestrator.reporting.describe import run_document
from orchestrator.store import listings, queries
from orchestrator.store.database import Store
from orchestrator.trends.origins import differences
from orchestrator.trends.pair import compare_runs
from orchestrator.trends.patches import patches
from orchestrator.trends.review import MAX_RESULTS

RUNS_OFFERED = 15
BARS_SHOWN = 12


class CompareFilter(Paged):
    before: str = ""
    after: str = ""
    verdict: Verdict | None = None
    find: RunSearch = ""


@dataclass(frozen=True)
class _Comparison:
    changes: list[Change]
    origins: dict[int, tuple[Result, str]]
    """Each result with its campaign, by the identity of the parameters that its changes share."""

    def series_of(self, change: Change) -> str:
        result, campaign = self.origins[id(change.parameters)]
        return result.series(campaign)


def compare(source: Source, asked: CompareFilter) -> Page:
    """Compare two runs, old to new. With one, the other is the complete run before it."""
    store = source.store
    named = [queries.find_run(store, each) for each in (asked.before, asked.after) if each]
    named.sort(key=lambda run: (run.created, run.number))
    after = named.pop() if named else None
    before = named.pop() if named else None
    if after and not before:
        before = listings.complete_before(store, after.name, after.created)
    campaign = after.name if after and not asked.find else ""
    offered = listings.runs_like(store, 0, RUNS_OFFERED + 1, asked.find, name=campaign)
    choices = {each.id: each for each in [*filter(None, [after, before]), *offered[:RUNS_OFFERED]]}
    extras: dict[str, object] = {"choices": choices.values(), "first": before, "second": after}
    extras |= {"offered": len(offered), "most_offered": RUNS_OFFERED}
    if not (before and after):
        return Page("compare", "Compare", {"changes": [], "has_more": False}, extras)
    for name, run in (("before", before), ("after", after)):
        if run.result_count > MAX_RESULTS:
            problem = f"run {run.id} has over {MAX_RESULTS:,} results, too many for a page"
            raise bad_filter(name, problem, f"run `sweepyard compare {before.id} {after.id}`")

    compared = _compared(store, *((each.id, each.batches) for each in (before, after)))
    verdicts = {asked.verdict} if asked.verdict else set(Verdict) - {Verdict.UNCHANGED}
    chosen = [each for each in compared.changes if each.verdict in verdicts]
    shown = portion(asked, lambda offset, limit: chosen[offset : offset + limit])
    document = {
        "before": before.id,
        "after": after.id,
        "verdicts": counts_of(compared.changes),
        "changes": [{**vars(each), "series": compared.series_of(each)} for each in shown.rows],
        "has_more": shown.has_more,
        "provenance": differences(store, before.id, after.id),
        "patches": patches(store, source.artifacts, before.id, after.id),
    }
    sides = [run_document(each) for each in (before, after)]
    extras |= {"sides": sides, "largest": _largest(chosen)}
    extras["reruns"] = listings.runs_like(store, 0, 1, parent=after.id, kind=RERUN)
    return Page("compare", f"{after.name}: compare", document, extras)


@functools.lru_cache(maxsize=4)
def _compared(store: Store, *sides: tuple[str, int]) -> _Comparison:
    """Compare two runs, each cached by its id and its count of batches."""
    runs = [queries.find_run(store, run_id) for run_id, _ in sides]
    old, new = (queries.figures_of(store, run) for run in runs)
    changes = compare_runs(old, new, queries.definition_of(store, runs[1].id).metrics)
    origins = {
        id(result.parameters): (result, run.name)
        for run, results in zip(runs, (old, new), strict=True)
        for result in results
    }
    return _Comparison(changes, origins)


def _largest(changes: list[Change]) -> Bars | None:
    sure = [each for each in changes if each.verdict != Verdict.INCONCLUSIVE and each.metric]
    sized = (each for each in sure or changes if 0 < each.size < math.inf)
    largest = heapq.nlargest(BARS_SHOWN, sized, key=lambda each: each.size)
    bars = [
        Bar(
            " ".join([each.metric, *map(text_of, briefly(each.parameters).values())]),
            100 * (each.after / each.before - 1),
            each.verdict,
        )
        for each in largest
        if each.before and each.after
    ]
    return Bars("The largest changes", "change, %", bars) if bars else None
