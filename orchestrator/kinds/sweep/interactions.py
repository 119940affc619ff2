"""Finds the flag, or the few together, behind each bad result of a covering array.

A variant there has many flags, and its rows alone would leave many sets of them in question. So the
flags of one bad variant are minimised by building, and all others that hold that set are explained.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from orchestrator.kinds.sweep.results import ACCEPTED, Outcome, result_of
from orchestrator.plugin.contract import Run
from orchestrator.stages.build.building import Building
from orchestrator.stages.build.variants import Variant
from orchestrator.stages.checks import check_build
from orchestrator.stages.test.reference import Reference
from workers.build.arguments import Option, flattened, grouped
from workers.build.flags import Flags
from workers.variability.search.minimise import minimise
from workers.variability.search.oracle import NOTHING, Oracle, Probe, Response

_BLAMELESS = (*ACCEPTED, Outcome.UNSTABLE, Outcome.SKIPPED)


@dataclass(frozen=True)
class Interaction:
    test: str
    outcome: str
    least: str
    """A variant that has that outcome too, and from which no flag can go."""
    variants: list[str]


def find_interactions(
    run: Run, building: Building, reference: Reference, outcomes: Mapping[Variant, str]
) -> Iterator[Interaction]:
    def options_of(variant: Variant) -> list[Option]:
        return grouped(variant.flags.added, building.toolchain_of(variant).dialect.with_value)

    def least(variant: Variant) -> Variant:
        options = options_of(variant)

        def having(probe: Probe) -> Variant:
            added = flattened(options[index] for index in sorted(probe))
            return Variant(variant.toolchain, Flags(added, variant.flags.as_built))

        def responses(probes: list[Probe]) -> list[Response]:
            builds = building.build(list(map(having, probes)))
            return [
                Response(result_of(b, reference, check_build(run, reference, b)).outcome)
                for b in builds
            ]

        weights = dict.fromkeys(range(len(options)), 1.0)
        search = minimise(
            NOTHING, frozenset(weights), weights, lambda got: got.result == outcomes[variant]
        )
        return having(Oracle(responses).conduct(search))

    bad = sorted(
        (e for e in outcomes if outcomes[e] not in _BLAMELESS), key=lambda e: len(e.flags.added)
    )
    while bad:
        first, cause = bad[0], least(bad[0])
        alike = [
            each
            for each in bad
            if (each.toolchain, outcomes[each]) == (first.toolchain, outcomes[first])
            and set(options_of(cause)) <= set(options_of(each))
        ]
        bad = [each for each in bad if each not in alike]
        yield Interaction(
            reference.plan.name, outcomes[first], cause.name, [each.name for each in alike]
        )
