"""Reports on a kernel together with the device functions that it calls."""

from collections import Counter
from graphlib import CycleError, TopologicalSorter

from workers.divergence.analysis import calls, ordering
from workers.divergence.analysis.ssa import Ssa
from workers.divergence.analysis.threads import Shape, shape_of
from workers.divergence.analysis.transfer import Mode
from workers.divergence.analysis.values import Class
from workers.divergence.ptx.opcodes import is_block_barrier
from workers.divergence.ptx.places import Places
from workers.divergence.ptx.syntax import Function, Module
from workers.divergence.report.function import FunctionReporter
from workers.divergence.report.model import KernelReport, Remark, Trouble
from workers.divergence.report.views import Views
from workers.divergence.selection import demangled
from workers.errors import InputError

ASSUMPTIONS = "no index overflows, and lanes start each loop in step"
WITHOUT_SHAPE = f"the block's width is a multiple of 32, {ASSUMPTIONS}"


class Reporter:
    def __init__(self, module: Module, mode: Mode, folder: str, root: str = "") -> None:
        """Files under `root`, or else under `folder`, are named from `folder`."""
        self._module = module
        self._mode = mode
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
        values = Counter(dict.fromkeys(Class, 0))
        for views in self._views(kernel, shape):
            function = views.ssa.function
            report.instructions += len(function.instructions)
            values.update(views.proven.classes())
            is_library = function is not kernel and not self._places.is_users(function)
            if not (is_library and self._places.is_users(kernel)):
                reporter = FunctionReporter(views, self._places, report)
                reporter.add_all(self._with_barriers)
        report.values = {str(name): count for name, count in values.items()}

        report.findings = _distinct(report.findings)
        return report

    def _views(self, kernel: Function, shape: Shape | None) -> list[Views]:
        """Callers come first, so that what they pass is known. Recursion loses that."""
        callers = calls.callees_of(self._module, kernel)
        try:
            ordered = {f: sorted(each, key=lambda c: c.line) for f, each in callers.items()}
            order = list(TopologicalSorter(ordered).static_order())
        except CycleError:
            order, ordered = list(callers), {function: [] for function in callers}
        views: dict[Function, Views] = {}
        for function in order:
            try:
                ssa = Ssa(function)
            except InputError as error:
                raise error.at(f"{self._module.name}:{function.line}") from None
            above = [views[caller] for caller in ordered[function]]
            views[function] = Views(ssa, shape, self._mode, self._synchronising, above)
        return list(views.values())


def _distinct(findings: list[Remark]) -> list[Remark]:
    """In the order of the source. Of a line's branches, the least qualified speaks for all."""
    order = list(Trouble)
    kept: dict[tuple[str, int, str], Remark] = {}
    for each in sorted(findings, key=lambda f: (f.file, f.line, order.index(f.trouble), f.message)):
        sort = each.trouble if each.trouble is Trouble.DIVERGENT_BRANCH else each.message
        kept.setdefault((each.file, each.line, sort), each)
    return list(kept.values())
