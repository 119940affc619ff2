"""One test as a run stores it."""

from dataclasses import dataclass, field

from orchestrator.model.codec import short_digest
from orchestrator.model.result import Parameter
from orchestrator.model.trial import Needs
from orchestrator.stages.build.variants import Variant
from workers.variability.compare import Rules
from workers.variability.errors import Tolerance
from workers.variability.launch import Test


@dataclass(frozen=True)
class TestPlan:
    name: str
    test: Test
    rules: Rules
    needs: Needs
    timeout: float | None
    place: str
    folder: str = ""
    """The user's own, for which the test's working folder stands."""
    top: str = ""
    """The highest of that, the campaign's folder and the program's that holds it."""
    title: str = ""
    counts: dict[str, int] = field(default_factory=dict)
    """For one of a test's several decompositions: that test's name, and its ranks or threads."""
    leader: str = ""
    """The test whose numbers it has to give, if not its own under the baseline."""

    @property
    def parameters(self) -> dict[str, Parameter]:
        return {"test": self.title or self.name, **self.counts}

    @property
    def _spread(self) -> tuple[int, ...]:
        return (ranks, self.needs.nodes) if (ranks := self.test.spanning_ranks) else ()

    def definition(self, baseline: Variant) -> str:
        """Hash named fields only, so that a new field does not start a new series."""
        test, rules = self.test, self.rules
        inputs = test.files.inputs.values()
        limits = rules.tolerance or Tolerance()
        return short_digest(
            (
                (test.command.words, test.threads, test.launcher, *self._spread),
                (test.files.stdin, test.files.outputs, sorted(each.content for each in inputs)),
                (limits.ulp, limits.absolute, limits.relative, limits.norm),
                (rules.ignore, rules.judge and rules.judge.command.words),
                baseline.name,
                *filter(None, [rules.by_rounding, rules.types, self.leader]),
            )
        )
