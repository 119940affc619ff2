"""Makes the objects of a linked program, and gives them and its variables their source names."""

import functools
import itertools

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
    is_constant = (objects["is_constant"] != 0) & ("mprotect" not in linked.texts)
    is_constant |= objects["kind"] == ObjectKind.FUNCTION

    @functools.cache
    def origin(kind: ObjectKind, name: int, file: int, line: int) -> Origin:
        wording, storage = _DESCRIPTIONS[kind]
        return Origin(wording.format(linked.name(name)), storage, linked.file_name(file), line)

    origins = itertools.starmap(origin, objects[["kind", "name", "file", "line"]].tolist())
    memory.allocate_all(origins, objects["fields"], is_constant, objects["pointer"])


def name_variables(linked: Linked, memory: Memory) -> None:
    program = memory.program
    declared: dict[int, Named] = {}
    members_by_type: dict[int, dict[str, Member]] = {}
    for _, variable, role, declaration, name, scope, file, line, _ in linked["names"].tolist():
        named = declared.get(declaration)
        if named is None:
            named = Named(linked.name(name), linked.name(scope), linked.file_name(file), line)
            program.names.append(named)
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
            named.homes.append(memory.field_at[variable])
            full_name = f"{named.function}:{named.name}" if named.function else named.name
            origin = Origin(full_name, storage, named.file, named.line, named.members)
            program.origins[named.homes[-1]] = origin
        elif variable:
            (named.values if role == Role.VALUE else named.addresses).append(variable)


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
    words = tuple(size and -(-size // word) for size in pointees)
    return Member((Step(first, 1, last_byte // word - first + 1), *steps), words)
