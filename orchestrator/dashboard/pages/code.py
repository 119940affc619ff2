"""A commit, a source file and a file's diff, each with the results and events that lead to it."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from orchestrator.dashboard.drawing.listing import MAX_LINE_LENGTH, lines_of
from orchestrator.dashboard.filters import Filter
from orchestrator.dashboard.page import Page, Source
from orchestrator.dashboard.pages.events import by_size, incident_rows
from orchestrator.model.run import RunState
from orchestrator.model.view import Listing, describe
from orchestrator.reporting.describe import run_document, summary_view
from orchestrator.store import listings, queries, selection
from orchestrator.store.database import Store
from orchestrator.store.queries import MissingError
from orchestrator.store.selection import CONTAINS, Condition
from orchestrator.trends.listing import gathered
from orchestrator.trends.patches import Patch, diffed

RUNS_SHOWN = 50
MAX_RESULTS = 200
LINES_AT_ONCE = 5000


class SourceFilter(Filter):
    run: str
    path: str
    start: int = 1


class DiffFilter(Filter):
    before: str
    after: str
    path: str


@dataclass(frozen=True)
class Mention:
    line: int
    text: str
    page: str
    """The path of the page that it is from."""
    label: str


def commit(source: Source, asked: Filter, commit: str) -> Page:
    store = source.store
    commit = listings.whole_commit(store, commit)
    runs = listings.runs_like(store, 0, RUNS_SHOWN, git_commit=commit)
    traced = listings.events_like(store, False, culprit=commit)
    if not (runs or traced):
        raise MissingError(
            f"no run or event is of commit `{commit}`", "give enough of its hash to be the only one"
        )
    untraced = (each for each in listings.events_begun_at(store, commit) if not each.culprit)
    document = {
        "commit": commit,
        "subject": next((each.culprit.subject for each in traced if each.culprit), ""),
        "traced": incident_rows(store, by_size(gathered(store, traced)), asked),
        "begun": incident_rows(store, by_size(gathered(store, untraced)), asked),
        "runs": list(map(run_document, runs)),
    }
    first = next((each for each in reversed(runs) if not each.parent), None)
    before = first and listings.complete_before(store, first.name, first.created)
    pair = {"before": before.id, "after": first.id} if first and before else None
    return Page("commit", f"Commit {commit[:10]}", document, {"pair": pair})


def source_file(source: Source, asked: SourceFilter) -> Page:
    run = queries.find_run(source.store, asked.run)
    digest = queries.definition_of(source.store, run.id).provenance.sources.get(asked.path)
    if not digest:
        problem = f"`{asked.path}` is none of the sources of run {run.id}"
        raise MissingError(problem, "a system's headers and generated files are not kept")
    mentions = defaultdict(list)
    for each in _mentions(source.store, run, asked.path):
        mentions[each.line].append(each)
    for block in summary_view(run):
        if isinstance(block, Listing) and block.path == asked.path:
            for remark in [each for each in block.remarks if each.line not in mentions]:
                mention = Mention(remark.line, remark.text, f"/runs/{run.id}", run.kind)
                mentions[remark.line].append(mention)
    texts = lines_of(digest, source.artifacts)
    start = max(asked.start, 1)
    shown = enumerate(texts[start - 1 :][:LINES_AT_ONCE], start)
    document = {
        **run_document(run),
        "summary": {},
        "file": asked.path,
        "digest": digest,
        "lines": [(n, text.decode(errors="replace")[:MAX_LINE_LENGTH]) for n, text in shown],
        "mentions": dict(sorted(mentions.items())),
        "next": start + LINES_AT_ONCE if start + LINES_AT_ONCE <= len(texts) else None,
    }
    return Page("source", asked.path, document)


def _mentions(store: Store, run: RunState, path: str) -> Iterator[Mention]:
    for event in listings.events_with_functions(store, run.id):
        page, label = f"/events/{event.number}", f"event {event.number}"
        blamed = (each for each in event.change.functions if each.file == path)
        yield from (Mention(each.line, str(each), page, label) for each in blamed)
    for each in (run, *listings.runs_like(store, 0, RUNS_SHOWN, parent=run.id)):
        numbers = selection.some_matches(
            store, each, [Condition(None, CONTAINS, path)], MAX_RESULTS
        )
        for number, result in queries.results_numbered(store, each, sorted(numbers)).items():
            page = f"/runs/{each.id}/results/{number}"
            about = result.parameters.get("variant") or describe(result.parameters)
            label = f"{each.kind} result {number}, {about}"
            here = (finding for finding in result.findings if finding.file == path)
            yield from (Mention(e.line, e.message, page, label) for e in here if e.line)


def diff(source: Source, asked: DiffFilter) -> Page:
    runs = [queries.find_run(source.store, each) for each in (asked.before, asked.after)]
    was, now = (
        queries.definition_of(source.store, each.id).provenance.sources.get(asked.path)
        for each in runs
    )
    if was == now:
        raise MissingError(f"`{asked.path}` does not differ between those runs")
    patch = diffed(Patch(asked.path, was, now), source.artifacts)
    return Page("diff", asked.path, {"before": runs[0].id, "after": runs[1].id, "patch": patch})
