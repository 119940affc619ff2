"""The kind `digits`. A sweep's file will do for it."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from orchestrator.campaign.campaign import Campaign
from orchestrator.campaign.fields import Count
from orchestrator.kinds.digits.losses import Losses, TestDigits
from orchestrator.model.result import Direction, Finding, Measurement, Metric, Result
from orchestrator.model.view import Bar, Bars, Block, Note, Table
from orchestrator.plugin.contract import Forecast, Run
from orchestrator.stages.blame.answer import Culprit
from orchestrator.stages.blame.question import only_test
from orchestrator.stages.blame.view import listings, short_name
from orchestrator.stages.build.variants import VariantReader
from orchestrator.stages.test.baseline import establish
from orchestrator.stages.test.kind import ProgramKind
from orchestrator.stages.test.plan import Subject, read_subject
from orchestrator.stages.test.reference import Reference
from orchestrator.stages.test.section import ProgramCampaign
from workers.process.attempt import Attempt

MEASURED, UNMEASURED = "measured", "unmeasured"
ROWS_SHOWN = 24


class DigitsCampaign(ProgramCampaign):
    test: str = ""
    biggest: Count = 3
    variants: Any = None
    bisect: Any = None
    """These two are a sweep's, and are not read."""


@dataclass(frozen=True)
class DigitsPlan:
    subject: Subject
    biggest: int


@dataclass(frozen=True)
class OutputDigits:
    test: str
    name: str
    digits: float


@dataclass(frozen=True)
class DigitsSummary:
    baseline: str
    outputs: list[OutputDigits]
    """Those with the fewest digits first."""
    test: str
    """The one that the culprits are of."""
    culprits: tuple[Culprit, ...]
    """Lines, each with its function. Its `effect` is its share of the noise."""
    functions: tuple[Culprit, ...]
    remarks: list[str]


class DigitsKind(ProgramKind[DigitsCampaign, DigitsPlan, DigitsSummary]):
    section = DigitsCampaign
    plan = DigitsPlan
    summary = DigitsSummary
    outcomes = (MEASURED, UNMEASURED)
    failures = (UNMEASURED,)

    def prepare(self, section: DigitsCampaign, campaign: Campaign, attempt: Attempt) -> DigitsPlan:
        reader = VariantReader(campaign, section.toolchains, attempt)
        subject = read_subject(section, campaign, reader, attempt)
        return DigitsPlan(only_test(subject, section.test, campaign), section.biggest)

    def forecast(self, plan: DigitsPlan) -> Forecast:
        remark = "The search's probes follow from their own answers."
        return Forecast(
            len(plan.subject.tests), 2 * (plan.subject.objects or 0), plan.subject.needs, remark
        )

    def metrics(self, plan: DigitsPlan) -> dict[str, Metric]:
        return {"digits": Metric(better=Direction.HIGHER)}

    def stages(self, plan: DigitsPlan, run: Run) -> DigitsSummary:
        subject = plan.subject
        references = run.stage("baseline", lambda: establish(run, subject, subject.building(run)))
        tests = [
            Losses(run, each) for each in references if each.calibration.reals or not subject.suite
        ]
        measured = run.stage("rounding", lambda: run.side_by_side(Losses.measure, tests))
        for test, digits in zip(tests, measured, strict=True):
            _report(run, test.reference, digits)
        outputs = [
            OutputDigits(each.test, f.name, round(f.digits, 2))
            for each in measured
            for f in each.fields
        ]
        worst = max(tests, key=Losses.digits_lost, default=None)
        functions, lines = (
            run.stage("search", lambda: worst.culprits(plan.biggest)) if worst else ((), ())
        )
        return DigitsSummary(
            baseline=subject.baseline.name,
            outputs=sorted(outputs, key=lambda each: each.digits),
            test=worst.reference.plan.name if worst else "",
            culprits=lines,
            functions=functions,
            remarks=[f"in test {each.test}, {each.remark}" for each in measured if each.remark],
        )

    def view(self, summary: DigitsSummary) -> Iterator[Block]:
        rows = [(each.test, each.name, round(each.digits, 1)) for each in summary.outputs]
        caption = "A double holds 16 and a float 7. A residual near zero rightly has none."
        title = f"Significant digits under `{summary.baseline}`"
        yield Table(title, ("test", "output", "digits"), rows[:ROWS_SHOWN], caption, headline=True)
        is_one_test = len({each.test for each in summary.outputs}) == 1
        bars = [Bar(name if is_one_test else f"{test}: {name}", n) for test, name, n in rows]
        if bars:
            yield Bars("The outputs with the fewest", "significant digits", bars[:ROWS_SHOWN])
        yield from listings(summary.culprits, lambda each: f"{each.effect:.0%} of the noise")
        if len(rows) > ROWS_SHOWN:
            yield Table("Every output", ("test", "output", "digits"), rows, lengthy=True)
        for noun, culprits in (("Functions", summary.functions), ("Lines", summary.culprits)):
            found = [
                (f"{e.effect:.0%}", f"{e.file}:{e.line}", short_name(e.function or ""), e.source)
                for e in culprits
            ]
            if found:
                title = f"{noun} whose rounding costs most in test {summary.test}"
                yield Table(title, ("of the noise", "place", "function", "source"), found)
        yield from (Note(f"\nNote that {remark}.") for remark in summary.remarks)


def _report(run: Run, reference: Reference, digits: TestDigits) -> None:
    def result(name: str, outcome: str, metrics: dict[str, Measurement]) -> Result:
        return Result(
            parameters={**reference.plan.parameters, "output": name},
            outcome=outcome,
            metrics=metrics,
            findings=(Finding(digits.remark),) if digits.remark else (),
            trials=(reference.observed.key,),
            definition=reference.definition,
            node_type=reference.needs.node_type,
        )

    for field in digits.fields:
        run.report(result(field.name, MEASURED, {"digits": Measurement(field.digits)}))
    if not digits.fields:
        run.report(result("", UNMEASURED, {}))
