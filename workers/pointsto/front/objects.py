"""Makes the objects of a linked program, and gives them and its variables their source names."""

import functools
from collections.abc import Mapping

import numpy as np

from workers.pointsto.columns import Integers
from workers.pointsto.constraints import MAX_FIELDS, Step
from workers.pointsto.front.linker import Linked
from workers.pointsto.front.memory import Memory
from workers.pointsto.program import Member, Named, Origin, Storage
from workers.pointsto.summary.tables import FIXED_MEMORY, LITERALS, ObjectKind, PlainMember, Role

_DESCRIPTIONS = {
    ObjectKind.FUNCTION: ("{}", Storage.FUNCTION),
    ObjectKind.GLOBAL: ("{}", Storage.GLOBAL),
    ObjectKind.TEMPORARY: ("a temporary of {}", Storage.UNNAMED),
    ObjectKind.BY_VALUE: ("a struct passed by value", Storage.UNNAMED),
    ObjectKind.VARARGS: ("the variable arguments of {}", Storage.UNNAMED),
}
_STORAGES = {Role.LOCAL: Storage.LOCAL, Role.GLOBAL: Storage.GLOBAL}


def make_objects(linked: Linked, memory: Memory) -> None:
    memory.allocate(Origin("a string literal", Storage.UNNAMED), 1, True, LITERALS)
    memory.allocate(Origin("memory at a fixed address", Storage.EXTERNAL), 1, False, FIXED_MEMORY)
    objects = linked["objects"]
    is_constant = (objects["is_constant"] != 0) & (not linked.declared("mprotect", "pkey_mprotect"))
    is_constant |= objects["kind"] == ObjectKind.FUNCTION
    firsts = memory.allocate_all(objects["fields"], is_constant, objects["pointer"])
    descriptions = _Descriptions(linked, firsts, memory.field_at)
    memory.program.origins.describe = descriptions.origin
    memory.program.names = lambda: descriptions.variables[0]


def asked_about(linked: Linked) -> Integers:
    """Return the variables that hold the value or the address of one of the source."""
    names = linked["names"]
    return names["variable"][np.isin(names["role"], (Role.VALUE, Role.ADDRESS))]


class _Descriptions:
    def __init__(self, linked: Linked, firsts: Integers, field_at: Mapping[int, int]) -> None:
        """`firsts` has the first field of each row of `objects`."""
        self._linked, self._field_at = linked, field_at
        self._rows = {first: row for row, first in enumerate(firsts.tolist())}

    def origin(self, first: int) -> Origin:
        linked = self._linked
        *_, kind, name, file, line, _ = linked["objects"].item(self._rows[first])
        wording, storage = _DESCRIPTIONS[ObjectKind(kind)]
        if storage is not Storage.FUNCTION and (origin := self.variables[1].get(first)):
            return origin
        return Origin(wording.format(linked.name(name)), storage, linked.file_name(file), line)

    @functools.cached_property
    def variables(self) -> tuple[list[Named], dict[int, Origin]]:
        """The source's variables, and the origins of the objects that hold them."""
        linked, names, origins = self._linked, [], {}
        declared: dict[int, Named] = {}
        members_by_type: dict[int, dict[str, Member]] = {}
        for _, variable, role, declaration, name, scope, file, line, _ in linked["names"].tolist():
            named = declared.get(declaration)
            if named is None:
                named = Named(linked.name(name), linked.name(scope), linked.file_name(file), line)
                names.append(named)
                if declaration >= 0:
                    declared[declaration] = named
                if declaration >= 0 and linked.members:
                    plain = linked.members[declaration]
                    if id(plain) not in members_by_type:
                        members_by_type[id(plain)] = {
                            path: _in_words(each, linked.word) for path, each in plain.items()
                        }
                    named.members = members_by_type[id(plain)]

            if storage := _STORAGES.get(role):
                named.homes.append(first := self._field_at[variable])
                full_name = f"{named.function}:{named.name}" if named.function else named.name
                origins[first] = Origin(full_name, storage, named.file, named.line, named.members)
            elif variable:
                (named.values if role == Role.VALUE else named.addresses).append(variable)
        return names, origins


@functools.lru_cache(maxsize=2**16)
def _in_words(member: PlainMember, word: int) -> Member:
    offset, repeats, pointees = member
    steps, last_byte = [], offset
    for stride, count in repeats:
        if stride % word:
            last_byte += stride * ((count or MAX_FIELDS * word) - 1)
        else:
            steps.append(Step(0, stride // word, count or MAX_FIELDS))
    first = offset // word
    return Member((Step(first, 1, last_byte // word - first + 1), *steps), pointees)
