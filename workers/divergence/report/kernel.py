"""Reports on a kernel together with the device functions that it calls."""

from collections import Counter, defaultdict
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter

from workers.demangle import demangled
from workers.divergence.analysis import calls, ordering
from workers.divergence.analysis.ssa import Ssa
from workers.divergence.analysis.threads import Shape, shape_of
from workers.divergence.analysis.transfer import Mode
from workers.divergence.analysis.values import Class
from workers.divergence.ptx.opcodes import KNOWN, is_block_barrier
from workers.divergence.ptx.places import Places
from workers.divergence.ptx.syntax import Function, Module
from workers.divergence.report.analyses import FunctionAnalyses
from workers.divergence.report.barriers import check_barriers
from workers.divergence.report.baseline import with_fingerprints
from workers.divergence.report.branches import check_branches
from workers.divergence.report.local_arrays import check_local_arrays
from workers.divergence.report.memory import MemoryCheck
from workers.divergence.report.model import (
    BUGS,
    KernelFinding,
    KernelReport,
    Trouble,
    UnknownInstruction,
)
from workers.divergence.report.shuffles import check_masks
from workers.divergence.report.simulated import SimulatedKernel
from workers.errors import InputError

ASSUMPTIONS = "no index overflows, and lanes start each loop in step"
WITHOUT_SHAPE = f"the block's width is a multiple of 32, {ASSUMPTIONS}"


class Reporter:
    def __init__(self, module: Module, mode: Mode, folder: str, root: str = "") -> None:
        """Files under `root`, or else under `folder`, are named from `folder`."""
        self._module = module
        self._mode = mode
        self._folder = folder
        self._places = Places(module, folder, root or folder)
        self._synchronising = calls.functions_that(module, ordering.synchronises)
        self._with_barriers = calls.functions_that(module, lambda i: is_block_barrier(i.opcode))

    def report(self, kernel: Function, shape: Shape | None) -> KernelReport:
        shape = shape_of(kernel, shape)
        place = self._places.of_function(kernel)
        assumptions = ASSUMPTIONS if shape else WITHOUT_SHAPE
        report = KernelReport(
            kernel.name, demangled(kernel.name), place.file, place.line, shape, assumptions
        )
        functions = self._analyses(kernel, shape)
        values = Counter(dict.fromkeys(Class, 0))
        for analyses in functions:
            report.instructions += len(analyses.ssa.function.instructions)
            values.update(analyses.proven.classes())
        report.values = {str(name): count for name, count in values.items()}
        reported = [analyses for analyses in functions if not self._is_library(analyses, kernel)]
        reported.sort(key=lambda analyses: analyses.ssa.function is not kernel)
        self._check(SimulatedKernel(reported, shape, self._places), report)
        return report

    def _is_library(self, analyses: FunctionAnalyses, kernel: Function) -> bool:
        return self._places.is_users(kernel) and not self._places.is_users(analyses.ssa.function)

    def _check(self, kernel: SimulatedKernel, report: KernelReport) -> None:
        memory = MemoryCheck(kernel)
        report.cut_short = kernel.trace.cut_short
        report.accesses = memory.accesses()
        report.branches, at_branches = check_branches(kernel, memory.total_cost)
        report.barriers, at_barriers = check_barriers(kernel, self._with_barriers)
        findings = [*at_barriers, *check_masks(kernel), *memory.findings(), *at_branches]
        findings += check_local_arrays(kernel, memory.total_cost)
        for site in kernel.sites:
            if site.instruction.opcode.name not in KNOWN:
                opcode = str(site.instruction.opcode)
                report.unknown.append(
                    UnknownInstruction(*kernel.position(site.instruction), opcode)
                )
                message = f"unknown instruction `{opcode}`; its result is taken as divergent"
                remedy = "read the findings that depend on it with care"
                trouble = Trouble.UNKNOWN_INSTRUCTION
                findings.append(
                    kernel.finding(site.instruction, trouble, message, remedy, minor=True)
                )
        report.findings = with_fingerprints(_ranked(findings), report.signature, self._folder)

    def _analyses(self, kernel: Function, shape: Shape | None) -> list[FunctionAnalyses]:
        """Analyse callers first, so that what they pass is known. Recursion loses that."""
        callers = calls.callees_of(self._module, kernel)
        try:
            ordered = {f: sorted(each, key=lambda c: c.line) for f, each in callers.items()}
            order = list(TopologicalSorter(ordered).static_order())
        except CycleError:
            order, ordered = list(callers), {function: [] for function in callers}
        analyses: dict[Function, FunctionAnalyses] = {}
        for function in order:
            try:
                ssa = Ssa(function)
            except InputError as error:
                raise error.at(f"{self._module.name}:{function.line}") from None
            above = [analyses[caller] for caller in ordered[function]]
            analyses[function] = FunctionAnalyses(
                ssa, shape, self._mode, self._synchronising, above, self._places
            )
        return list(analyses.values())


def _ranked(findings: list[KernelFinding]) -> list[KernelFinding]:
    """Merge the copies of each construct. Put bugs first, and then whatever costs most."""
    copies: dict[tuple[str, int, Trouble], list[KernelFinding]] = defaultdict(list)
    for finding in findings:
        copies[finding.file, finding.line, finding.trouble].append(finding)
    merged = []
    for group in copies.values():
        worst = max(group, key=lambda each: (not each.minor, each.cost))
        merged.append(replace(worst, cost=round(sum(each.cost for each in group), 1)))
    return sorted(merged, key=lambda f: (f.minor, f.trouble not in BUGS, -f.cost, f.file, f.line))
