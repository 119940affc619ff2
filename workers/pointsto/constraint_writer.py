"""Writes constraints as `constraint_reader` reads them."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from urllib.parse import quote

from workers.pointsto.constraint_reader import HEADER, VERSION
from workers.pointsto.constraints import NOTHING, Condition
from workers.pointsto.program import IndirectCallSite, Program, Storage

_NOT_IN_NAMES = re.compile(r"[^\w.:]", re.ASCII)


def constraint_text(program: Program) -> str:
    statements = list(_statements(program))
    return "\n".join([f"{HEADER} {VERSION} statements={len(statements)}", *statements, ""])


def _attributes(**values: object) -> str:
    return "".join(f" {key}={quote(str(v), '/:,$+~()|@')}" for key, v in values.items() if v)


def _statements(program: Program) -> Iterator[str]:
    system, names = program.system, _names(program)
    yield from _declarations(program, names)
    pairs: dict[str, Iterable[tuple[int, ...]]] = {
        "address": system.addresses,
        "copy": system.copies,
        "load": system.loads,
        "store": system.stores,
        "direct": sorted(set(program.direct_calls)),
    }
    for word, some in pairs.items():
        yield from (f"{word} {names[left]} {names[right]}" for left, right in some)
    for target, source, *step in system.offsets:
        numbers = " ".join(map(str, step if step[2] > 1 else step[:1]))
        yield f"offset {names[target]} {names[source]} {numbers}"
    for target, source, tested, condition in system.guards:
        word = Condition(condition).name.lower()
        yield f"{word} {names[target]} {names[source]} {names[tested]}"
    yield from (f"entry {names[each]}" for each in sorted(program.entries))
    sites = {site.call: site for site in program.sites}
    for number, (result, pointer, arguments, signature) in enumerate(system.calls):
        site = sites.get(number) or IndirectCallSite(number, NOTHING)
        words = " ".join(names[each] for each in (result, pointer, *arguments))
        yield f"call {words}" + _attributes(
            signature=signature,
            caller=site.caller and names[site.caller],
            file=site.file,
            line=site.line,
            column=site.column,
            through=site.through,
        )
    for name, use in program.unmodelled.items():
        yield f"unmodelled {quote(name)}{_attributes(at=use)}"


def _names(program: Program) -> list[str]:
    """Return a word for each variable, which for a field is made from its object's name."""
    names = ["_", *(f"${number}" for number in range(1, program.system.variables))]
    taken = Counter(["_", ""])
    for first, fields, _ in program.system.objects:
        word = _NOT_IN_NAMES.sub("_", program.origins[first].name.removesuffix("()"))
        taken[word] += 1
        names[first] = word if taken[word] == 1 else f"{word}~{taken[word]}"
        names[first + 1 : first + fields] = (f"{names[first]}+{at}" for at in range(1, fields))
    return names


def _declarations(program: Program, names: Sequence[str]) -> Iterator[str]:
    functions = {each.address: each for each in program.system.functions}
    for first, fields, is_constant in program.system.objects:
        origin, name = program.origins[first], names[first]
        own_name = origin.name if origin.name != name else ""
        source = _attributes(name=own_name, file=origin.file, line=origin.line)
        if function := functions.get(first):
            ports = _attributes(
                result=function.result and names[function.result],
                parameters=",".join(names[each] for each in function.parameters),
                rest=function.rest and names[function.rest],
                fewest=function.fewest,
                signature=function.signature,
                uses=function.uses,
                declared=int(first in program.declared),
                storage=origin.storage if origin.storage is not Storage.FUNCTION else "",
            )
            yield f"function {name}{ports}{source}"
        else:
            shape = f"{fields} constant" if is_constant else fields
            yield f"object {name} {shape} storage={origin.storage}{source}"
