"""A kernel as the checks see it: its code, its simulation, and where each instruction is from."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

from workers.divergence.analysis.graph import Block
from workers.divergence.analysis.threads import Shape
from workers.divergence.ptx.places import Places
from workers.divergence.ptx.syntax import Function, Instruction, Symbol
from workers.divergence.report.analyses import FunctionAnalyses
from workers.divergence.report.model import ChainStep, KernelFinding, Trouble
from workers.divergence.report.requests import RequestCollector
from workers.divergence.simulation.lanesets import UnknownTest
from workers.divergence.simulation.trace import Trace
from workers.divergence.simulation.walk import simulate

TRANSACTION_COST = 4
"""In issue slots: a multiprocessor issues four instructions in the cycle of one wavefront."""
MIN_SHARE = 0.05
"""Waste below this share of a kernel's modelled cost makes only a minor finding."""


@dataclass(frozen=True, slots=True)
class CodeSite:
    analyses: FunctionAnalyses
    block: Block
    instruction: Instruction
    weight: int


@dataclass
class SimulatedKernel:
    functions: list[FunctionAnalyses]
    """The kernel, and then those of its callees that are reported on."""
    shape: Shape | None
    places: Places

    @property
    def function(self) -> Function:
        return self.functions[0].ssa.function

    @cached_property
    def trace(self) -> Trace:
        return self._simulate(is_swapped=False)

    @cached_property
    def swapped(self) -> RequestCollector:
        """For the kernel with the roles of `threadIdx.x` and `threadIdx.y` exchanged."""
        return RequestCollector(self._simulate(is_swapped=True))

    @cached_property
    def sites(self) -> list[CodeSite]:
        return list(self._sites())

    @cached_property
    def reads_y(self) -> bool:
        reading = (site.instruction for site in self.sites if "%tid.y" in site.instruction.text)
        return any(Symbol("%tid.y") in each.operands for each in reading)

    def position(self, instruction: Instruction) -> tuple[str, int, int]:
        """Return an instruction's source file and line, and its line in the PTX."""
        place = self.places.of(instruction)
        return place.file, place.line, instruction.line

    def step(self, at: Instruction, what: str) -> ChainStep:
        return ChainStep(*self.position(at)[:2], what)

    def finding(
        self,
        at: Instruction,
        trouble: Trouble,
        message: str,
        remedy: str,
        *,
        chain: tuple[ChainStep, ...] = (),
        cost: float = 0.0,
        minor: bool = False,
    ) -> KernelFinding:
        place = self.places.of(at)
        if trouble is not Trouble.DIVERGENT_BRANCH and (basis := self.places.basis(at)):
            message += f"; the compiler moved it and lost its line, and {basis.value}"
        calls = (ChainStep(c.file, c.line, "inlined here") for c in self.places.callers(at))
        chain = (*calls, *chain)
        return KernelFinding(place.file, place.line, trouble, message, chain, remedy, cost, minor)

    def name_tests(self, tests: Iterable[UnknownTest], at: Instruction) -> str:
        """Return words such as `the tests on lines 3 and 9`, for a finding on an instruction."""
        places = sorted({self.places.of(test.instruction) for test in tests})
        plural = "s" * (len(places) > 1)
        if {place.file for place in places} == {self.places.of(at).file}:
            start, names = f"on line{plural}", [str(place.line) for place in places]
        else:
            start, names = "at", [str(place) for place in places]
        *others, last = names
        listed = f"{', '.join(others)} and {last}" if others else last
        return f"the test{plural} {start} {listed}"

    def _simulate(self, is_swapped: bool) -> Trace:
        kernel, *callees = (analyses.ssa for analyses in self.functions)
        return simulate(kernel, {ssa.function.name: ssa for ssa in callees}, self.shape, is_swapped)

    def _sites(self) -> Iterator[CodeSite]:
        for analyses in self.functions:
            for block in analyses.ssa.blocks:
                weight = self.trace.weight(analyses.ssa.function, block)
                yield from (CodeSite(analyses, block, each, weight) for each in block.instructions)
