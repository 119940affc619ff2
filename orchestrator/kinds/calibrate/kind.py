"""The one stage of kind `calibrate`, and how a platform is shown."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from orchestrator.campaign.campaign import Campaign
from orchestrator.campaign.inputs import check_environment
from orchestrator.kinds.calibrate.platforms import PlatformPlan, PlatformReader, calibrated
from orchestrator.kinds.calibrate.section import CalibrateCampaign
from orchestrator.kinds.contract import Forecast, Kind, Run
from orchestrator.kinds.phrases import conditions_note
from orchestrator.model.codec import short_digest
from orchestrator.model.result import Direction, Measurement, Metric, Parameter, Result
from orchestrator.model.view import Block, Cell, Lines, Note, Point, Table
from workers.build.toolchain import Toolchain
from workers.prediction.measuring.calibration import Part, Survey, Surveyed
from workers.prediction.timing.linear import LinearForm, linear_forms
from workers.prediction.timing.platform import Curve, Platform
from workers.process.attempt import Attempt
from workers.process.conditions import Conditions

MEASURED, SIMULATED = "measured", "simulated"


@dataclass(frozen=True)
class Calibration:
    platform: Platform
    forms: list[LinearForm]
    conditions: list[Conditions]


class CalibrateKind(Kind[CalibrateCampaign, PlatformPlan, Calibration]):
    section = CalibrateCampaign
    plan = PlatformPlan
    summary = Calibration
    outcomes = (MEASURED, SIMULATED)
    failures = ()

    def prepare(
        self, section: CalibrateCampaign, campaign: Campaign, attempt: Attempt
    ) -> PlatformPlan:
        check_environment(section, campaign, ())
        reader = PlatformReader(campaign, section.compiler, section.toolchains, attempt)
        return reader.read(campaign.name(section), section, section.ranks)

    def forecast(self, plan: PlatformPlan) -> Forecast:
        trials = list(plan.surveys())
        return Forecast(len(trials), 2, {each.needs: plan.place for each in trials})

    def metrics(self, plan: PlatformPlan) -> dict[str, Metric]:
        return {"seconds": Metric("s", Direction.LOWER)}

    def toolchains(self, plan: PlatformPlan) -> Mapping[str, Toolchain]:
        return {plan.target.toolchain.name: plan.target.toolchain}

    def stages(self, plan: PlatformPlan, run: Run) -> Calibration:
        return run.stage("calibrate", lambda: _calibrate(plan, run))

    def view(self, summary: Calibration) -> Sequence[Block]:
        return list(_view(summary))


def _calibrate(plan: PlatformPlan, run: Run) -> Calibration:
    platform, finishes = calibrated(plan, run)
    definition = short_digest(
        (plan.target.flags.added, plan.target.cluster, plan.target.options, plan.quick)
    )
    conditions = []
    for request, finished in finishes:
        found = finished.answer or Surveyed()
        is_simulated = platform.simulated and request.part is not Part.PROCESSOR
        conditions += [found.conditions] if found.conditions and not is_simulated else []
        for parameters, seconds in _costs(request, found):
            outcome, metrics = (
                SIMULATED if is_simulated else MEASURED,
                {"seconds": Measurement(seconds)},
            )
            run.report(
                Result(
                    parameters,
                    outcome,
                    metrics,
                    trials=(finished.key,),
                    definition=definition,
                    node_type=finished.node_type,
                )
            )
    return Calibration(platform, list(linear_forms(platform)), conditions)


def _costs(request: Survey, found: Surveyed) -> Iterator[tuple[dict[str, Parameter], float]]:
    for name, curve in found.curves.items():
        if name not in ("eager", "vector") and not name.startswith("library "):
            for size, seconds in zip(curve.sizes, curve.seconds, strict=True):
                yield {"operation": name, "ranks": request.ranks, "bytes": size}, seconds


def _view(summary: Calibration) -> Iterator[Block]:
    platform, how = summary.platform, SIMULATED if summary.platform.simulated else MEASURED
    yield Note(f"Platform {platform.name}: {platform.library or 'one rank'}; {platform.compiler}.")
    if platform.networks:
        rows = [(each.operation, each.seconds, 100 * each.error) for each in summary.forms]
        caption = f"For b bytes from each of p ranks, {how} with up to {platform.most_ranks}. "
        caption += "Predictions use the points themselves. "
        caption += f"A send of over {platform.eager:,} bytes waits for its receive."
        yield Table(
            "Linear forms",
            ("operation", "seconds", "median error, %"),
            rows,
            caption,
            headline=True,
        )
        yield _lines(
            f"Between two ranks, {how}", "bytes", {"one way": platform.messages["pair"]}, 1e6, "µs"
        )
        widest = {
            name: curve
            for name, curve in platform.networks[-1].curves.items()
            if " " not in name and len(curve.sizes) > 1
        }
        yield _lines(
            f"Collectives on {platform.most_ranks} ranks, {how}",
            "bytes for each rank",
            widest,
            1e6,
            "µs",
        )
    for each in platform.processors:
        busy = f"with {each.ranks} busy" if len(platform.processors) > 1 else "alone"
        sizes = each.memory["read next"].sizes[::-4][::-1]
        lines: list[tuple[Cell, ...]] = [
            (name, *(1e9 * float(c.level(size)) for size in sizes))
            for name, c in each.memory.items()
        ]
        costs = ", ".join(
            f"{name} {1e9 * value:.3g}"
            for name, value in each.operations.items()
            if name != "vector"
        )
        columns = ("access", *(f"{size >> 10:,} KiB" for size in sizes))
        yield Table(
            f"Nanoseconds for a cache line by working set, for a core {busy}",
            columns,
            lines,
            f"Nanoseconds for an operation: {costs}.",
        )
        yield _lines(
            f"Cache lines, for a core {busy}", "working set, bytes", each.memory, 1e9, "ns"
        )
    yield conditions_note(summary.conditions)


def _lines(title: str, x_label: str, curves: Mapping[str, Curve], scale: float, unit: str) -> Lines:
    points = [
        Point(x, y * scale, name)
        for name, c in curves.items()
        for x, y in zip(c.sizes, c.seconds, strict=True)
    ]
    return Lines(title, x_label, unit, points, logarithmic_x=True, logarithmic_y=True)
