"""Rewrites two versions of one file so that they can be linked as one.

Each paired function's two definitions get new names, and its own name goes to a stub that jumps to
one of them. Every call and every address therefore passes the switch. Of paired data, the
baseline's copy is the one that both use.
"""

from collections.abc import Iterator, Mapping

from workers.variability.mixing.assembly import (
    BINDINGS,
    DECLARATIONS,
    SYMBOL,
    VISIBILITIES,
    Statement,
    Symbol,
)
from workers.variability.mixing.instruction_sets import instruction_set
from workers.variability.mixing.pairing import Pair, Pairing
from workers.variability.mixing.switches import Unit

NO_EXECUTABLE_STACK = '\t.section .note.GNU-stack,"",@progbits'
_RUNS_BY_ITSELF = (".init_array", ".fini_array", ".preinit_array", ".ctors", ".dtors")
_MAX_VECTOR_BYTES = 64


def joined(pairing: Pairing, switches: Mapping[str, int], unit: Unit) -> list[list[str]]:
    """Write three files of assembly.

    `switches` are by the baseline's names; others run its version.
    """
    stubs = [
        line
        for pair in pairing.functions
        for line in _stub(pair, switches.get(pair.baseline.name), unit, pairing.baseline.machine)
    ]
    sides = [list(_Side(pairing, is_variant, unit).lines()) for is_variant in (False, True)]
    return [*sides, [*stubs, *unit.table_definition, NO_EXECUTABLE_STACK]]


def _shared_name(pair: Pair, unit: Unit) -> str:
    name = pair.baseline.name
    return f"{name}.u{unit.number}" if pair.baseline.is_local else name


def _own_name(name: str, is_variant: bool, unit: Unit) -> str:
    return f"{name}.u{unit.number}.{'variant' if is_variant else 'baseline'}"


def _stub(pair: Pair, switch: int | None, unit: Unit, machine: str) -> Iterator[str]:
    symbol, name = pair.baseline, _shared_name(pair, unit)
    is_inline = bool(symbol.section and symbol.section.group) and not symbol.is_local
    # An inline function's stub is strong, so that it wins over copies in files that are left whole.
    yield f'\t.section .text.{name},"axG",@progbits,{name}.stub,comdat' if is_inline else "\t.text"
    yield f"\t{'.weak' if symbol.binding == '.weak' and not is_inline else '.globl'} {name}"
    if visibility := ".hidden" if symbol.is_local else symbol.visibility:
        yield f"\t{visibility} {name}"
    yield from ("\t.balign 4", f"\t.type {name},@function", f"{name}:")
    yield from (f"\t.weak {name}.stub", f"\t.hidden {name}.stub", f"{name}.stub:")
    instructions = instruction_set(machine)
    if switch is not None:
        yield from instructions.jump_if_chosen(switch, _own_name(pair.variant.name, True, unit))
    yield f"\t{instructions.jump} {_own_name(symbol.name, False, unit)}"


class _Side:
    def __init__(self, pairing: Pairing, is_variant: bool, unit: Unit) -> None:
        def ours(pair: Pair) -> Symbol:
            return pair.variant if is_variant else pair.baseline

        self._is_variant = is_variant
        self._assembly = pairing.variant if is_variant else pairing.baseline
        self._data = {ours(pair).name: ours(pair) for pair in pairing.data}
        self._uses = {
            ours(p).name: _shared_name(p, unit) for p in (*pairing.functions, *pairing.data)
        }
        functions = list(map(ours, pairing.functions))
        self._definitions = {
            each.name: _own_name(each.name, is_variant, unit) for each in functions
        }
        # Under their old signatures, the linker would keep only one side's sections.
        groups = {each.section.group for each in functions if each.section} - {""}
        self._groups = {group: _own_name(group, is_variant, unit) for group in groups}

    def lines(self) -> Iterator[str]:
        for statement in self._assembly.statements:
            runs_twice = self._is_variant and statement.section.name.startswith(_RUNS_BY_ITSELF)
            if not runs_twice or statement.word in DECLARATIONS:
                yield from map(str, self._rewritten(statement))
        for name in self._definitions.values():
            yield from (f"\t.globl {name}", f"\t.hidden {name}")
        for name, symbol in self._data.items():
            yields = (self._is_variant or symbol.binding == ".weak") and not symbol.is_common
            yield f"\t{'.weak' if yields else '.globl'} {self._uses[name]}"
            if visibility := ".hidden" if symbol.is_local else symbol.visibility:
                yield f"\t{visibility} {self._uses[name]}"

    def _rewritten(self, statement: Statement) -> Iterator[Statement]:
        word, name = statement.word, statement.operands.partition(",")[0].strip()
        if word in (*BINDINGS, *VISIBILITIES) and name in self._uses:
            return
        if word == ".section":
            title, *rest = statement.operands.split(",")
            renamed = (self._groups.get(each) or self._definitions.get(each, each) for each in rest)
            yield statement._replace(operands=",".join([title, *renamed]))
            return
        if (
            name in self._data
            and word == ":"
            and statement.section.name.startswith((".data", ".bss", ".rodata"))
        ):
            # The other side may have been compiled for wider vectors, and count on their alignment.
            yield statement._replace(word=".balign", operands=str(_MAX_VECTOR_BYTES))
        if name in self._data and word == ".comm":
            alignment = max(int(statement.operands.split(",")[-1]), _MAX_VECTOR_BYTES)
            statement = statement._replace(operands=f"{name},{self._data[name].size},{alignment}")
        if word == ".set" and self._is_shortcut(name):
            target = self._uses[self._assembly.symbols[name].alias_of]
            yield statement._replace(operands=f"{name},{target}.stub")
            return
        defines = word in (":", ".type", ".size", ".set")
        if statement.mentions:
            statement = statement._replace(
                operands=SYMBOL.sub(lambda found: self._name(found[0], defines), statement.operands)
            )
        yield statement

    def _is_shortcut(self, name: str) -> bool:
        """Tell whether it is a private alias, by which a thunk reaches its function.

        It must pass the switch too.
        """
        alias = self._assembly.symbols[name]
        return alias.is_local and name not in self._uses and alias.alias_of in self._definitions

    def _name(self, name: str, defines: bool) -> str:
        return (defines and self._definitions.get(name)) or self._uses.get(name, name)
