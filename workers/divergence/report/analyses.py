"""The three analyses of a function that a report draws on, each made when first needed."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial, reduce

from workers.divergence.analysis import calls, ordering
from workers.divergence.analysis.solve import Analysis
from workers.divergence.analysis.ssa import Ssa
from workers.divergence.analysis.threads import Shape
from workers.divergence.analysis.transfer import Arguments, Mode
from workers.divergence.analysis.values import DIVERGENT, Value, merge
from workers.divergence.ptx.places import Places
from workers.divergence.ptx.syntax import Address, bits_of
from workers.divergence.report.chains import Chains


@dataclass
class FunctionAnalyses:
    ssa: Ssa
    shape: Shape | None
    mode: Mode
    synchronising: frozenset[str]
    callers: "Sequence[FunctionAnalyses]"
    places: Places

    @cached_property
    def proven(self) -> Analysis:
        """The analysis behind branches and the classes of values."""
        return self._solver(lambda caller: caller.proven)(mode=self.mode)

    @cached_property
    def assumed(self) -> Analysis:
        """The analysis behind strides, which assumes that no index overflows."""
        solve = self._solver(lambda caller: caller.assumed)
        return solve(mode=Mode.PAPER, in_step=True, only=self.ssa.steering)

    @cached_property
    def of_block(self) -> Analysis:
        """The analysis behind barriers, in which uniform speaks of the whole block."""
        solve = self._solver(lambda caller: caller.of_block)
        return solve(mode=self.mode, whole_block=True, only=self.ssa.steering)

    @cached_property
    def chains(self) -> Chains:
        return Chains(self.proven, self.places)

    @cached_property
    def assumed_chains(self) -> Chains:
        return Chains(self.assumed, self.places)

    @cached_property
    def _calls(self) -> list[ordering.InstructionSite]:
        return ordering.sites_of(self.ssa.blocks, lambda each: each.opcode.name == "call")

    def _solver(
        self, analysis_of: "Callable[[FunctionAnalyses], Analysis]"
    ) -> Callable[..., Analysis]:
        arguments = self._arguments(analysis_of)
        return partial(
            Analysis, self.ssa, self.shape, synchronising=self.synchronising, arguments=arguments
        )

    def _arguments(self, analysis_of: "Callable[[FunctionAnalyses], Analysis]") -> Arguments:
        """Return what holds of the arguments at every call."""
        passed = []
        for caller in self.callers:
            for site in caller._calls:
                target = calls.callee_of(site.instruction)
                if target == calls.INDIRECT:
                    return {}
                if target == self.ssa.function.name:
                    passed.append(self._passed_at(site, analysis_of(caller)))
        return {
            address: reduce(merge, (each.get(address, DIVERGENT) for each in passed))
            for address in (passed[0] if passed else ())
        }

    def _passed_at(self, call: ordering.InstructionSite, caller: Analysis) -> dict[Address, Value]:
        before = call.block.instructions[: call.position]
        values: dict[Address, Value] = {}
        for address, store in calls.argument_stores(before, call.instruction, self.ssa.function):
            value = caller.operand(store, store.operands[1], bits_of(store.opcode.type))
            values.setdefault(address, value)
        return values
