"""Presents kernels' reports as a compiler's diagnostics, or as SARIF."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from workers.divergence.report.baseline import Baseline
from workers.divergence.report.model import BUGS, KernelFinding, KernelReport, Trouble
from workers.sarif import SarifLocation, SarifResult, sarif_text

ANY_WARNING = "warning"
"""Among the sorts that fail a run, this stands for every finding that is not minor."""

_RULES = {
    Trouble.DIVERGENT_BARRIER: "Some threads of a block may miss a barrier.",
    Trouble.SHUFFLE_MASK: "A warp-level operation's mask does not match the lanes that arrive.",
    Trouble.UNCOALESCED: "A warp touches more sectors of global memory than its bytes need.",
    Trouble.BANK_CONFLICT: "Lanes ask one bank of shared memory for different words.",
    Trouble.LOCAL_ARRAY: "An array lies in local memory because its index is not a constant.",
    Trouble.DIVERGENT_BRANCH: "A branch leaves lanes idle.",
    Trouble.IRREGULAR: "An access cannot be judged.",
    Trouble.UNKNOWN_INSTRUCTION: "An instruction is unknown, and its result is taken as divergent.",
}


@dataclass(frozen=True)
class FindingFilter:
    """Which findings are shown, and which fail the run."""

    show_minor: bool = False
    failing_sorts: Collection[str] = ()
    baseline: Baseline | None = None

    def is_new(self, finding: KernelFinding) -> bool:
        return self.baseline is None or self.baseline.is_new(finding)

    def fails(self, finding: KernelFinding) -> bool:
        """Tell whether a finding fails the run. A baseline alone means any new warning."""
        sorts = self.failing_sorts or ([ANY_WARNING] if self.baseline else [])
        is_named = finding.trouble in sorts or (ANY_WARNING in sorts and not finding.minor)
        return is_named and self.is_new(finding)

    def shows(self, finding: KernelFinding) -> bool:
        return self.show_minor or not finding.minor or self.fails(finding)


def as_text(reports: Sequence[KernelReport], chosen: FindingFilter) -> str:
    """Among several kernels, those of which there is nothing to say are only counted."""
    lines = []
    warnings = 0
    for report, findings in _shown_once(reports, chosen):
        shown = sum(map(chosen.shows, report.findings))
        if not (shown or report.cut_short or chosen.show_minor or len(reports) == 1):
            continue
        lines.append(f"{report.file}:{report.line}: in kernel {report.signature}")
        for finding in findings:
            is_marked = bool(chosen.baseline) and chosen.is_new(finding)
            lines += _diagnostic(finding, is_marked)
        lines += [_totals(report, repeated=shown - len(findings)), ""]
        warnings += sum(not finding.minor for finding in findings)
    every = [finding for report in reports for finding in report.findings]
    if len(reports) > 1:
        unjudged = {(each.file, each.line) for each in every if each.trouble is Trouble.IRREGULAR}
        lines.append(f"Kernels: {len(reports)}. Warnings: {warnings}.{_unjudged(len(unjudged))}")
    relying = (each for each in reports if any(access.assumed for access in each.accesses))
    for assumptions in dict.fromkeys(each.assumptions for each in relying):
        lines.append(f"Strides and conflicts assume that {assumptions}.")
    if hidden := len({each.fingerprint for each in every if not chosen.shows(each)}):
        lines.append(f"Minor findings not shown: {hidden}. Add --all to see them.")
    return "\n".join(lines).rstrip()


def as_sarif(reports: Sequence[KernelReport], chosen: FindingFilter) -> str:
    results = [
        SarifResult(
            rule=finding.trouble,
            level="note" if finding.minor else "error" if finding.trouble in BUGS else "warning",
            message=f"In {report.signature}: {finding.message}. Remedy: {finding.remedy}."
            f" This assumes that {report.assumptions}.",
            location=SarifLocation(finding.file, finding.line),
            related=tuple(SarifLocation(step.file, step.line, step.what) for step in finding.chain),
            fingerprint=finding.fingerprint,
            is_new=chosen.is_new(finding) if chosen.baseline else None,
        )
        for report, findings in _shown_once(reports, chosen)
        for finding in findings
    ]
    rules = {trouble.value: text for trouble, text in _RULES.items()}
    return sarif_text("sweepyard divergence", rules, results)


def _shown_once(
    reports: Sequence[KernelReport], chosen: FindingFilter
) -> Iterator[tuple[KernelReport, list[KernelFinding]]]:
    """Give a finding that the instances of a template share to the first of them."""
    seen: set[tuple[str, bool]] = set()
    for report in reports:
        shown = [each for each in report.findings if chosen.shows(each)]
        yield report, [each for each in shown if (each.fingerprint, each.minor) not in seen]
        seen.update((each.fingerprint, each.minor) for each in shown)


def _diagnostic(finding: KernelFinding, is_marked: bool) -> list[str]:
    place = f"{finding.file}:{finding.line}"
    level = "remark" if finding.minor else "warning"
    mark = " (new)" if is_marked else ""
    return [
        f"{place}: {level}: {finding.message} [{finding.trouble}]{mark}",
        f"{place}: note:   remedy: {finding.remedy}",
        *(f"{step.file}:{step.line}: note:   {step.what}" for step in finding.chain),
    ]


def _unjudged(lines: int) -> str:
    return f" Lines whose accesses cannot be judged: {lines}." if lines else ""


def _totals(report: KernelReport, repeated: int) -> str:
    divergent = sum(branch.divergent for branch in report.branches)
    values = ", ".join(f"{count} {name}" for name, count in report.values.items())
    text = f"{divergent} of {len(report.branches)} branches may diverge. Values: {values}."
    text += _unjudged(report.lines_with(Trouble.IRREGULAR))
    if repeated:
        text += f" Findings shared with a kernel above: {repeated}."
    if report.cut_short:
        text += f"\nThe kernel was not followed to its end, because {report.cut_short}."
    return text
