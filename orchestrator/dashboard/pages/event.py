"""One event, with what may have caused it and what has been decided."""

from orchestrator.dashboard.filters import Filter
from orchestrator.dashboard.page import Page, Source
from orchestrator.dashboard.pages.history import MAX_RUNS, MAX_TOGETHER, RUNS_IN_A_YEAR
from orchestrator.dashboard.pages.leads import follow_ups_of
from orchestrator.model.event import RESULT, Verdict
from orchestrator.reporting.describe import event_document, run_document
from orchestrator.store import history, listings, queries, series, triage
from orchestrator.trends.listing import incidents_of
from orchestrator.trends.origins import differences
from orchestrator.trends.patches import between, patches

RUNS_AROUND = 30
OTHERS_SHOWN = 50
_HEADINGS = {
    Verdict.CHANGED: "The result changed",
    Verdict.GONE: "The result is gone",
    Verdict.NIGHT_FAILED: "A night failed",
    Verdict.MACHINE: "The machine changed",
}


def event(source: Source, asked: Filter, number: int) -> Page:
    store = source.store
    seen = triage.seen_now(store)
    found = history.find_event(store, number)
    change, pair = found.change, (found.last_good, found.first_bad)
    incident = incidents_of(store, [number])[number]
    others = [each for each in incident.events if each.number != number]
    runs = listings.runs_with_ids(store, pair)
    first_bad = runs[found.first_bad]
    numbers = {each: series.result_in(store, runs[each], change.series) for each in pair}
    results = {run: queries.result_of(store, runs[run], n) for run, n in numbers.items() if n}
    follow_ups = []
    if (after := results.get(first_bad.id)) and (its_number := numbers[first_bad.id]):
        follow_ups = follow_ups_of(source, first_bad, its_number, after)
    findings = [*(after.findings if after else ()), *(f for e in follow_ups for f in e["findings"])]
    blamed = {each.file for each in findings} | {each.file for each in change.functions}
    outputs = [each.artifacts for each in results.values() if change.metric == RESULT]
    document = {
        **event_document(found),
        "sides": [{**run_document(runs[each]), "result": numbers[each]} for each in pair],
        "also": list(
            map(event_document, others[: None if asked.format == "json" else OTHERS_SHOWN])
        ),
        "follow_ups": follow_ups,
        "outputs": between(source.artifacts, *outputs) if len(outputs) == len(pair) else [],
        "notes": triage.notes_on(store, [number])[number],
        "provenance": differences(store, *pair),
        "patches": patches(store, source.artifacts, *pair, first=blamed),
        "history": series.entries_around(store, change.series, first_bad, RUNS_AROUND),
    }
    metric = queries.definition_of(store, first_bad.id).metrics.get(change.metric)
    alike = [e.change.series for e in (found, *others) if e.change.metric == change.metric]
    a_year_ago = listings.runs_like(store, RUNS_IN_A_YEAR - RUNS_AROUND, 1, name=found.campaign)
    is_old = any(first_bad.created <= each.created for each in a_year_ago)
    known = results[found.last_good].findings if found.last_good in results else ()
    extras = {
        "unit": metric.unit if metric else "",
        "heading": _HEADINGS.get(change.verdict, change.verdict),
        "standing": found.standing,
        "is_open": found.is_open,
        "others": len(others),
        "leads": incident.event.number == number,
        "together": alike[:MAX_TOGETHER] if change.metric and len(alike) > 1 else [],
        "period": {"last": MAX_RUNS} if is_old else {},
        "seen": seen,
        "findings": [each for each in (after.findings if after else ()) if each not in known],
        "its_like": next((each for each in others if each.culprit), None),
    }
    return Page("event", f"Event {number}", document, extras)
