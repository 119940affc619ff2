"""Explains a value that is not uniform, by following its causes back to their source."""

from workers.divergence.analysis.solve import Analysis
from workers.divergence.analysis.ssa import Node, Origin
from workers.divergence.ptx import opcodes
from workers.divergence.ptx.places import Places
from workers.divergence.ptx.syntax import Instruction, Symbol
from workers.divergence.report.model import ChainStep

MAX_CHAIN = 8
_COMPUTED = "computed here"
_IRREDUCIBLE = "set in a loop that has several entries"
_SPECIAL = {"%tid.x": "threadIdx.x", "%tid.y": "threadIdx.y", "%tid.z": "threadIdx.z"}


class Chains:
    def __init__(self, analysis: Analysis, places: Places) -> None:
        self._analysis = analysis
        self._places = places
        self._known: dict[Node | None, tuple[ChainStep, ...]] = {None: ()}

    def behind(self, start: Node) -> tuple[ChainStep, ...]:
        """Return a step for each source line back to the cause. A long chain loses its middle."""
        path = []
        node: Node | None = start
        while node not in self._known:
            assert node
            path.append(node)
            node = self._analysis.causes[node]
        chain = self._known[node]
        for node in reversed(path):
            step = self._step(node)
            if step and step not in chain and not _adds_nothing(step, chain):
                chain = (step, *chain[:-1][: MAX_CHAIN - 2], *chain[-1:])
            self._known[node] = chain
        return chain

    def _step(self, node: Node) -> ChainStep | None:
        cause = self._analysis.causes[node]
        where = node.instruction or (cause.instruction if cause else None)
        if node.instruction:
            what = self._describe(node, node.instruction)
        elif cause in node.inputs:
            return None
        elif cause is None:
            what = "read before it is set" if node.origin is Origin.UNSET else _IRREDUCIBLE
            blocks = self._analysis.ssa.blocks[node.block.number :]
            where = next((block.instructions[0] for block in blocks if block.instructions), None)
        elif node.origin is Origin.EXIT:
            what = "comes out of a loop that lanes leave at different times, by this test"
        else:
            what = "depends on which way a lane went at this test"
        if where is None:
            return None
        place = self._places.of(where)
        return ChainStep(place.file, place.line, what)

    def _describe(self, node: Node, instruction: Instruction) -> str:
        opcode = instruction.opcode
        has_cause = self._analysis.causes[node] is not None
        names = [each.name for each in instruction.operands if isinstance(each, Symbol)]
        if instruction in self._analysis.unsettled and not has_cause:
            return "lanes may be out of step here, and see different results"
        if opcode.name in ("ld", "ldu"):
            if opcode.space == "param":
                return "passed to or returned from a device function"
            if has_cause:
                return "loaded from an address that differs between lanes"
            is_private = opcode.space in ("local", "generic")
            return f"loaded from {opcode.space if is_private else 'volatile'} memory"
        if opcode.name == "atom":
            return "returned by an atomic operation"
        if opcode.name not in opcodes.PURE:
            return f"the result of `{opcode}`"
        if has_cause:
            return _COMPUTED
        special = [_SPECIAL.get(name, name) for name in names if name[0] == "%"]
        return f"reads {special[0]}" if special else _IRREDUCIBLE if node.loop else _COMPUTED


def _adds_nothing(step: ChainStep, chain: tuple[ChainStep, ...]) -> bool:
    is_on_same_line = bool(chain) and (step.file, step.line) == (chain[0].file, chain[0].line)
    return is_on_same_line and step.what == _COMPUTED
