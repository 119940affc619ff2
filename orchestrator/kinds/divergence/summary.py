"""What a `divergence` run comes to."""

from dataclasses import dataclass, field

from orchestrator.model import view
from orchestrator.model.view import Bar, Bars, Block, Listing, Note, Table
from workers.divergence.report.model import FAULTS, KernelFinding, KernelReport
from workers.divergence.selection import short_name

ROWS_SHOWN = 30
FILES_SHOWN = 8
REMARKS_KEPT = 200


@dataclass(frozen=True)
class Problem:
    result: int
    place: str
    kernel: str
    outcome: str
    message: str


@dataclass
class DivergenceSummary:
    kernels: int = 0
    instructions: int = 0
    branches: int = 0
    divergent_branches: int = 0
    values: dict[str, int] = field(default_factory=dict)
    gravest: list[Problem] = field(default_factory=list)
    without_kernels: list[str] = field(default_factory=list)
    unused_blocks: list[str] = field(default_factory=list)
    first_kernels: dict[str, dict[str, int]] = field(default_factory=dict)
    """The values of the first kernels, by class."""
    remarks: dict[str, list[view.Remark]] = field(default_factory=dict)
    """The remarks on the first few files that have any."""

    def add(self, result: int, report: KernelReport) -> None:
        self.kernels += 1
        self.instructions += report.instructions
        self.branches += len(report.branches)
        self.divergent_branches += sum(branch.divergent for branch in report.branches)
        for name, count in report.values.items():
            self.values[name] = self.values.get(name, 0) + count
        if len(self.first_kernels) < ROWS_SHOWN:
            self.first_kernels.setdefault(short_name(report.signature), report.values)
        for finding in report.findings:
            self._annotate(finding)
            if finding.trouble in FAULTS and not finding.minor:
                self.add_problem(_problem(result, report, finding))

    def _annotate(self, finding: KernelFinding) -> None:
        if finding.file in self.remarks or len(self.remarks) < FILES_SHOWN:
            kept = self.remarks.setdefault(finding.file, [])
            remark = view.Remark(finding.line, finding.text, 0.25 if finding.minor else 1)
            if remark not in kept and len(kept) < REMARKS_KEPT:
                kept.append(remark)

    def add_problem(self, problem: Problem) -> None:
        """Keep the gravest problems. A file that could not be read comes before any finding."""
        rank: dict[str, int] = {fault: position for position, fault in enumerate(FAULTS)}
        ranked = sorted([*self.gravest, problem], key=lambda each: rank.get(each.outcome, -1))
        self.gravest = ranked[:ROWS_SHOWN]


def _problem(result: int, report: KernelReport, finding: KernelFinding) -> Problem:
    kernel = short_name(report.signature)
    place = f"{finding.file}:{finding.line}"
    return Problem(result, place, kernel, finding.trouble.value, finding.text)


def view_of(summary: DivergenceSummary) -> list[Block]:
    size = f"{summary.kernels:,} kernels of {summary.instructions:,} instructions"
    branches = f"{summary.divergent_branches:,} of {summary.branches:,} branches may diverge"
    blocks: list[Block] = [Note(f"In {size}, {branches}.")]
    if total := sum(summary.values.values()):
        shares = [(name, count, 100 * count / total) for name, count in summary.values.items()]
        blocks.append(Table("Values", ("class", "definitions", "%"), shares))
        blocks.append(_class_shares({"all kernels": summary.values, **summary.first_kernels}))
    if summary.gravest:
        rows = [(each.result, each.place, each.kernel, each.message) for each in summary.gravest]
        caption = "Strides and conflicts assume that no index overflows."
        if len(rows) == ROWS_SHOWN:
            caption += f" This table stops at {ROWS_SHOWN} rows; `sweepyard export` gives them all."
        blocks.append(Table("Gravest findings", ("#", "where", "kernel", "what"), rows, caption))
    if summary.without_kernels:
        blocks.append(Note(f"No kernel is in {', '.join(summary.without_kernels)}."))
    if summary.unused_blocks:
        blocks.append(Note(f"`blocks` names no kernel with {', '.join(summary.unused_blocks)}."))
    gravest_first = sorted(
        summary.remarks.items(), key=lambda file: -sum(e.weight for e in file[1])
    )
    return [*blocks, *(Listing(file, remarks) for file, remarks in gravest_first)]


def _class_shares(kernels: dict[str, dict[str, int]]) -> Bars:
    bars = [
        Bar(kernel, 100 * count / max(sum(values.values()), 1), name)
        for kernel, values in kernels.items()
        for name, count in values.items()
    ]
    return Bars("The classes of values", "% of definitions", bars, stacked=True)
