"""What a summary holds: tables of 32-bit numbers, and the texts that they refer to.

`tables.hpp` has the same columns in the same order. A row's `owner` is the pointer of the symbol
whose definition it is part of, so that linking can drop the definitions that it does not choose.
"""

from enum import IntEnum
from typing import NamedTuple


class CallRow(NamedTuple):
    """A row of `calls`."""

    owner: int
    caller: int
    callee: int
    result: int
    kind: int
    result_kind: int
    signature: int
    slot: int
    first_argument: int
    arguments: int
    file: int
    line: int
    column: int


_PLACE = "file line column"
COLUMNS = {
    # A load or a store names the member at `offset` in the record `tested`, if it names any.
    # A move goes `offset` bytes past a whole number of words, or to ANY_BYTE.
    "statements": f"owner operation target source tested shift stride times offset action {_PLACE}",
    "objects": f"owner pointer fields is_constant kind name {_PLACE}",
    "symbols": f"pointer aliasee name kind linkage is_hidden section size fields {_PLACE}",
    # `used` counts the parameters up to the last one that the body uses.
    "functions": "owner result rest result_kind used signature first_parameter count",
    "parameters": "variable",
    "calls": " ".join(CallRow._fields),
    "arguments": "variable is_pointer constant literal extent fields element_fields factors "
    "parameter",
    # Each value that a function with a pointer result may return.
    "returns": "owner call_result parameter",
    "slots": "owner function slot",
    # `records.hpp` makes these five, for `typed_flow.py`. A record is an empty variable.
    "records": "record layout pointers",
    "nestings": "record offset inner",
    # Members whose address is passed on.
    "exposures": "record offset",
    # Pairs of pointers or records that are of one type.
    "joins": "target source",
    # What initialisers put where they give no type.
    "strays": "variable",
    "names": f"owner variable role declaration name scope {_PLACE}",
    # Functions that the loader calls.
    "entries": "function",
    "assembly": f"literal {_PLACE}",
}
VARIABLE_COLUMNS = (
    *("owner", "target", "source", "tested", "pointer", "aliasee", "result", "rest", "variable"),
    *("caller", "callee", "call_result", "function", "record", "inner"),
)
TEXT_COLUMNS = ("file", "name", "scope", "section", "signature", "slot", "literal")

LITERALS, FIXED_MEMORY, EXPOSED, SHARED_VARIABLES = range(1, 5)
"""Variables that all modules share. EXPOSED holds the addresses that are cast to numbers."""
UNKNOWN = -(2**31)
ANY_BYTE = -1
FROM_NULL, FROM_ELSEWHERE = -1, -2


class Operation(IntEnum):
    COPY = 0
    MOVE = 1
    LOAD = 2
    STORE = 3
    REBASE = 4
    """The source is an index that may lead out of the object that `tested` points into."""
    CAST = 5
    """The number `tested` is cast to a pointer."""
    BOUND = 6
    """No constraint: an index is taken to stay within an array member."""
    MEMBER = 7
    """A move to a place whose type is known."""
    SENTINEL = 8
    """Marks a constant pointer so near to null that it is taken to point to nothing."""


class Action(IntEnum):
    """What a statement does in the source."""

    NONE = 0
    INITIALISE = 1
    ASSIGN = 2
    READ = 3
    WRITE = 4
    PASS = 5
    RETURN = 6
    LIBRARY = 7
    EXPORT = 8
    ALLOCATE = 9


class Linkage(IntEnum):
    """Of the rows for one name, linking chooses the highest."""

    DECLARED = 0
    INLINE_ONLY = 1
    ONE_DEFINITION = 2
    """Weak, but C++ has all definitions behave alike."""
    WEAK = 3
    COMMON = 4
    STRONG = 5
    LOCAL = 6


class SymbolKind(IntEnum):
    VARIABLE = 0
    FUNCTION = 1
    ALIAS = 2


class ObjectKind(IntEnum):
    FUNCTION = 0
    GLOBAL = 1
    TEMPORARY = 2
    BY_VALUE = 3
    VARARGS = 4


class CallKind(IntEnum):
    DIRECT = 0
    INDIRECT = 1
    UNPROTOTYPED = 2
    ASSEMBLY = 3


class ResultKind(IntEnum):
    NUMBER = 0
    POINTER = 1
    AGGREGATE = 2


class Role(IntEnum):
    """How a constraint variable stands to the source's variable."""

    VALUE = 0
    LOCAL = 1
    GLOBAL = 2
    ADDRESS = 3


class Argument(NamedTuple):
    """A row of `arguments`. The defaults describe one of which nothing is known."""

    variable: int
    is_pointer: int = True
    constant: int = UNKNOWN
    literal: int = 0
    """The text of the string literal that it points to."""
    extent: int = 64
    """The words that a library function may read or write through it."""
    fields: int = 12
    """For an object of this many bytes."""
    element_fields: int = 0
    """For an array, if this is the size of its elements or a multiple of that."""
    factors: int = 0
    """A bit for each parameter of the caller that is a factor of it."""
    parameter: int = FROM_ELSEWHERE
    """The caller's parameter that it is."""


PlainMember = tuple[int, tuple[tuple[int, int], ...], tuple[int | None, ...]]
"""The offset, repeats and pointees of a `debug.Member`."""


class Summary(NamedTuple):
    word: int
    is_optimised: int
    variables: int
    declarations: int
    texts: bytes
    """Each ends in a NUL."""
    tables: list[bytes]
    """In the order of COLUMNS."""
    members: list[dict[str, PlainMember]]
    """For each `declaration` in `names`, if variables are to be asked about."""
