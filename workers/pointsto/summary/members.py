"""Finds where the members of a source variable lie."""

from workers.llvm import debug
from workers.llvm.library import Library
from workers.llvm.values import Values
from workers.pointsto.summary.tables import PlainMember


def members_of(llvm: Library, module: int, declarations: bytes) -> list[dict[str, PlainMember]]:
    """Return the members, by path, of each variable whose node of debug information is listed.

    Variables of one type share the result.
    """
    values = Values(llvm, module)
    variables = [debug.Variable(values, node) for node in memoryview(declarations).cast("P")]
    by_type: dict[int, dict[str, PlainMember]] = {}
    for variable in variables:
        if variable.type not in by_type:
            by_type[variable.type] = {each.path: each[1:] for each in variable.members()}
    return [by_type[variable.type] for variable in variables]
