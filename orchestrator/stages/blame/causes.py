"""Bisects many differences, once for each cause.

After each bisection, the other tests that differ under that variant are run with just its culprits'
files taken back. Those that then give the baseline's result have the same cause.
"""

import contextlib
import dataclasses
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from orchestrator.plugin.contract import Run
from orchestrator.stages.blame.answer import Bisection, Level, Status
from orchestrator.stages.blame.descent import Descent
from orchestrator.stages.blame.probing import MixingError
from orchestrator.stages.blame.undo import taken_back
from orchestrator.stages.build.building import VariantBuild
from orchestrator.stages.test.reference import Reference
from workers.variability.search.inquiry import Inquiry


@dataclass(frozen=True)
class Difference:
    reference: Reference
    build: VariantBuild

    @property
    def cost(self) -> float:
        """Roughly the seconds of a probe: a run of the test, and a link of its objects."""
        steps = self.build.recipe.needed_for(self.reference.programs) if self.build.recipe else ()
        return self.reference.observation.exit.seconds + len(steps) / 500


def find_causes(
    run: Run,
    differences: Sequence[Difference],
    inquiry: Inquiry,
    most: int | None,
    on_blamed: Callable[[int, Bisection], None],
) -> list[Bisection]:
    """Return at most `most` bisections. `on_blamed` is told the index of each that one explains.

    With no such limit, each difference gets its own.
    """
    costs = [each.cost for each in differences]
    by_variant: dict[str, list[int]] = {}
    for index in sorted(range(len(differences)), key=costs.__getitem__):
        by_variant.setdefault(differences[index].build.variant.name, []).append(index)
    queues = list(by_variant.values()) if most else [[each] for each in range(len(differences))]
    most = most or len(differences)

    def descent(index: int) -> Descent:
        return Descent(run, differences[index].reference, differences[index].build)

    def bisect_first(indices: list[int]) -> Bisection:
        first, *others = indices
        bisection = descent(first).bisect(inquiry)
        shared = run.side_by_side(lambda index: _has_cause(descent(index), bisection), others)
        explained = [first, *(index for index, same in zip(others, shared, strict=True) if same)]
        for index in explained:
            indices.remove(index)
            on_blamed(index, bisection)
        also = tuple(differences[index].reference.plan.name for index in explained[1:])
        return dataclasses.replace(bisection, also_explains=also)

    bisections: list[Bisection] = []
    while waiting := [each for each in queues if each][: most - len(bisections)]:
        bisections += run.side_by_side(bisect_first, waiting)
    return bisections


def _has_cause(descent: Descent, bisection: Bisection) -> bool:
    if bisection.status != Status.FOUND:
        return False
    blamed = {level.level: level.culprits for level in bisection.levels}
    names = {culprit.file for culprit in blamed.get(Level.FILE, ())}
    if blamed.get(Level.ENVIRONMENT) or not (sides := descent.sides()):
        return False
    files = [file for file in sides.files if file.name in names]
    if names and not files:
        return False
    sides = dataclasses.replace(sides, linked_as_variant=not blamed.get(Level.LINK))
    with contextlib.suppress(MixingError):
        (probed,) = descent.at(
            "causes", lambda: descent.probing.of_builds([taken_back(sides, files)])
        )
        return not probed.differs
    return False
