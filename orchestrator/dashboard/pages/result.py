"""One result, with its provenance, its logs and the command that replays it."""

from orchestrator.dashboard.filters import Filter
from orchestrator.dashboard.page import Page, Source
from orchestrator.dashboard.pages.events import incident_rows
from orchestrator.dashboard.pages.leads import follow_ups_of, origin_of
from orchestrator.launcher.follow_up import follow_ups_for
from orchestrator.model.codec import decode
from orchestrator.model.event import Incident
from orchestrator.reporting import describe
from orchestrator.store import listings, queries
from workers.process.attempt import Execution

EVENTS_SHOWN = 20
TRIALS_SHOWN = 40
COMMANDS_SHOWN = 40


def result(source: Source, asked: Filter, name: str, number: int) -> Page:
    store = source.store
    state = queries.find_run(store, name)
    found = queries.result_of(store, state, number)
    definition = queries.definition_of(store, state.id)
    keys = found.trials if asked.format == "json" else found.trials[-TRIALS_SHOWN:]
    trials = queries.trials_with_keys(store, state.id, keys)
    events = listings.events_of_series(store, [found.series(state.name)])[:EVENTS_SHOWN]
    document = {
        **describe.result_document(number, found),
        "run": state.id,
        "series": found.series(state.name),
        "replay": f"sweepyard replay {state.id} {number}",
        "origin": origin_of(store, state, found),
        "follow_ups": follow_ups_of(source, state, number, found),
        "events": incident_rows(store, [Incident(each, []) for each in events], asked),
        "provenance": definition.provenance,
        "trials": list(map(describe.trial_document, trials)),
    }
    extras = {
        "state": state,
        "offered": follow_ups_for(state, definition, found),
        "verdicts": found.verdicts,
        "units": definition.metrics,
        "executions": [decode(each.record.executions, list[Execution]) for each in trials],
        "trial_count": len(found.trials),
        "commands_shown": COMMANDS_SHOWN,
    }
    return Page("result", f"{state.name}: result {number}", document, extras)
