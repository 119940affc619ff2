"""Says which of a result's numbers changed, where its kind can tell."""

import contextlib
from collections.abc import Callable, Sequence
from dataclasses import replace

from msgspec import ValidationError

from orchestrator.model.codec import decode
from orchestrator.model.event import Event
from orchestrator.model.result import Result
from orchestrator.model.trial import signature
from orchestrator.plugin.registry import load_kind
from orchestrator.store import queries, series
from orchestrator.store.database import Store
from orchestrator.trends.pair import OTHER_NUMBERS
from workers.errors import InputError
from workers.process.artifacts import Artifacts
from workers.process.home import home_folder

Found = tuple[str, Result]
"""A result, after the id of its run."""


def with_contrast(store: Store, event: Event) -> Event:
    change, runs = event.change, (event.last_good, event.first_bad)
    if OTHER_NUMBERS not in change.message:
        return event
    try:
        definitions = [queries.definition_of(store, each) for each in runs]
        kind = load_kind(definitions[1].kind)
        if any(
            (each.kind, each.format) != (definitions[1].kind, kind.format) for each in definitions
        ):
            return event
        before, after = (_descriptions(store, each, change.series) for each in runs)
        contrast = kind.contrast(before, after, Artifacts.in_home(home_folder()))
    except InputError:  # its kind has gone, or `gc` has freed its outputs
        return event
    message = change.message.replace(OTHER_NUMBERS, contrast or OTHER_NUMBERS)
    return replace(event, change=replace(change, message=message))


def excuser_of(store: Store, run: str) -> Callable[[Found, Found], bool]:
    """Return a test of whether an earlier result and one of this run differ only by rounding."""
    definition, excuse = queries.definition_of(store, run), None
    with contextlib.suppress(InputError, ValidationError):  # it was imported, or its kind has gone
        kind = load_kind(definition.kind)
        excuse = kind.excuse(decode(definition.plan, kind.plan))

    def is_excused(before: Found, after: Found) -> bool:
        if not excuse or {before[1].outcome, after[1].outcome} & {*definition.failures}:
            return False
        with contextlib.suppress(InputError, ValidationError):
            was, now = (_described(store, id, each.trials) for id, each in (before, after))
            return excuse(was, now, Artifacts.in_home(home_folder()))
        return False

    return is_excused


def _descriptions(store: Store, run_id: str, key: str) -> list[object]:
    run = queries.find_run(store, run_id)
    number = series.result_in(store, run, key)
    return _described(store, run_id, queries.result_of(store, run, number).trials if number else ())


def _described(store: Store, run_id: str, keys: Sequence[bytes]) -> list[object]:
    orders = (each.order for each in queries.trials_with_keys(store, run_id, keys))
    return [decode(each.description, signature(each.function).description) for each in orders]
