"""The rounding stage: judges the differences that no tolerance has asked about, within a budget."""

from collections.abc import Iterable

from orchestrator.plugin.contract import Run
from orchestrator.stages.checks import Check, judge_check
from orchestrator.stages.test.noise import estimated_seconds
from orchestrator.stages.test.reference import Reference


def judge_checks(run: Run, checks: Iterable[Check], budget: float) -> list[Check]:
    """Take the quickest tests first, and return the checks that now have more to say."""
    by_test: dict[Reference, list[Check]] = {}
    for check in checks:
        is_in_question = check.has_difference or (check.verdict and check.reference.reruns)
        if is_in_question and not (check.has_difference and check.reference.plan.rules.by_rounding):
            by_test.setdefault(check.reference.leader or check.reference, []).append(check)
    chosen, left = list[Check](), budget
    for reference in sorted(by_test, key=estimated_seconds):
        cost = 0.0 if reference.noise else estimated_seconds(reference)
        if cost <= left:
            chosen += by_test[reference]
            left -= cost
            continue
        for check in by_test[reference]:
            check.unjudged = (
                f"measuring this test's noise takes about {cost:.2g} s, which is more than is "
                f"left of `rounding: {{budget: {budget:g}s}}`"
            )
    run.side_by_side(lambda check: judge_check(run, check), chosen)
    return [check for of_test in by_test.values() for check in of_test]
