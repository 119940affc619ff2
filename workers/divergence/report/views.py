"""The three analyses of a function that a report draws on, each made when first needed."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce

from workers.divergence.analysis import calls, ordering
from workers.divergence.analysis.solve import Analysis
from workers.divergence.analysis.ssa import Ssa
from workers.divergence.analysis.threads import Shape
from workers.divergence.analysis.transfer import Arguments, Mode
from workers.divergence.analysis.values import DIVERGENT, Value, merge
from workers.divergence.ptx.syntax import Address, bits_of


@dataclass
class Views:
    ssa: Ssa
    shape: Shape | None
    mode: Mode
    synchronising: frozenset[str]
    callers: "Sequence[Views]"

    @cached_property
    def proven(self) -> Analysis:
        """For branches."""
        return self._solve(self.mode, lambda caller: caller.proven)

    @cached_property
    def assumed(self) -> Analysis:
        """For strides."""
        return self._solve(Mode.PAPER, lambda caller: caller.assumed, in_step=True)

    @cached_property
    def of_block(self) -> Analysis:
        """For barriers."""
        return self._solve(self.mode, lambda caller: caller.of_block, whole_block=True)

    @cached_property
    def _calls(self) -> list[ordering.Site]:
        return ordering.sites_of(self.ssa.blocks, lambda each: each.opcode.name == "call")

    def _solve(
        self,
        mode: Mode,
        view_of: "Callable[[Views], Analysis]",
        whole_block: bool = False,
        in_step: bool = False,
    ) -> Analysis:
        arguments = self._arguments(view_of)
        return Analysis(
            self.ssa, self.shape, mode, self.synchronising, whole_block, arguments, in_step
        )

    def _arguments(self, view_of: "Callable[[Views], Analysis]") -> Arguments:
        """What holds at every call."""
        passed = []
        for caller in self.callers:
            for site in caller._calls:
                target = calls.callee_of(site.instruction)
                if target == calls.INDIRECT:
                    return {}
                if target == self.ssa.function.name:
                    passed.append(self._passed_at(site, view_of(caller)))
        return {
            address: reduce(merge, (each.get(address, DIVERGENT) for each in passed))
            for address in (passed[0] if passed else ())
        }

    def _passed_at(self, call: ordering.Site, caller: Analysis) -> dict[Address, Value]:
        before = call.block.instructions[: call.position]
        values: dict[Address, Value] = {}
        for address, store in calls.argument_stores(before, call.instruction, self.ssa.function):
            value = caller.operand(store, store.operands[1], bits_of(store.opcode.type))
            values.setdefault(address, value)
        return values
