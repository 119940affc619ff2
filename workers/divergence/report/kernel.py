"""Reports on a kernel together with the device functions that it calls."""

from collections import Counter
from functools import cached_property, reduce
from graphlib import CycleError, TopologicalSorter

from workers.divergence.analysis import calls, ordering
from workers.divergence.analysis.solve import Analysis
from workers.divergence.analysis.ssa import Ssa
from workers.divergence.analysis.threads import Shape, shape_of
from workers.divergence.analysis.transfer import Arguments, Mode
from workers.divergence.analysis.values import DIVERGENT, Class, Value, merge
from workers.divergence.ptx.opcodes import is_block_barrier
from workers.divergence.ptx.places import Places
from workers.divergence.ptx.syntax import Address, Function, Module, bits_of
from workers.divergence.report.function import FunctionReporter
from workers.divergence.report.model import KernelReport, Trouble
from workers.divergence.selection import demangled
from workers.errors import InputError

NO_OVERFLOW = "no index overflows"
IN_ROWS = "the block's width is a multiple of 32"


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
        assumptions = NO_OVERFLOW if shape else f"{NO_OVERFLOW}, and {IN_ROWS}"
        report = KernelReport(
            kernel.name, demangled(kernel.name), place.file, place.line, shape, assumptions
        )
        values = Counter(dict.fromkeys(Class, 0))
        for views in self._views(kernel, shape):
            function = views.ssa.function
            report.instructions += len(function.instructions)
            values.update(views.get(self._mode).classes())
            is_library = function is not kernel and not self._places.is_users(function)
            if not (is_library and self._places.is_users(kernel)):
                reporter = FunctionReporter(views.get, self._mode, self._places, report)
                reporter.add_all(self._with_barriers)
        report.values = {str(name): count for name, count in values.items()}

        distinct = {(each.file, each.line, each.message): each for each in report.findings[::-1]}
        order = list(Trouble)
        report.findings = sorted(
            distinct.values(), key=lambda f: (f.file, f.line, order.index(f.trouble), f.message)
        )
        return report

    def _views(self, kernel: Function, shape: Shape | None) -> "list[_Views]":
        """Callers come first, so that what they pass is known. Recursion loses that."""
        callers = calls.callees_of(self._module, kernel)
        try:
            ordered = {f: sorted(each, key=lambda c: c.line) for f, each in callers.items()}
            order = list(TopologicalSorter(ordered).static_order())
        except CycleError:
            order, ordered = list(callers), {function: [] for function in callers}
        views: dict[Function, _Views] = {}
        for function in order:
            try:
                ssa = Ssa(function)
            except InputError as error:
                raise error.at(f"{self._module.name}:{function.line}") from None
            above = [views[caller] for caller in ordered[function]]
            views[function] = _Views(ssa, shape, self._synchronising, above)
        return list(views.values())


class _Views:
    """The analyses of one function, each made when it is first asked for."""

    def __init__(
        self, ssa: Ssa, shape: Shape | None, synchronising: frozenset[str], callers: "list[_Views]"
    ) -> None:
        self.ssa = ssa
        self._shape = shape
        self._synchronising = synchronising
        self._callers = callers
        self._made: dict[tuple[Mode, bool], Analysis] = {}

    @cached_property
    def calls(self) -> list[ordering.Site]:
        return ordering.sites_of(self.ssa.blocks, lambda each: each.opcode.name == "call")

    def get(self, mode: Mode, whole_block: bool = False) -> Analysis:
        if (mode, whole_block) not in self._made:
            arguments = self._arguments(mode, whole_block)
            self._made[mode, whole_block] = Analysis(
                self.ssa, self._shape, mode, self._synchronising, whole_block, arguments
            )
        return self._made[mode, whole_block]

    def _arguments(self, mode: Mode, whole_block: bool) -> Arguments:
        callee = self.ssa.function
        passed: list[dict[Address, Value]] = []
        for caller in self._callers:
            analysis = caller.get(mode, whole_block)
            for site in caller.calls:
                target = calls.callee_of(site.instruction)
                if target == calls.INDIRECT:
                    return {}
                if target == callee.name:
                    before = site.block.instructions[: site.position]
                    stores = [*calls.argument_stores(before, site.instruction, callee)][::-1]
                    passed.append(
                        {
                            at: analysis.operand(i, i.operands[1], bits_of(i.opcode.type))
                            for at, i in stores
                        }
                    )
        return {
            address: reduce(merge, (each.get(address, DIVERGENT) for each in passed))
            for address in (passed[0] if passed else ())
        }
