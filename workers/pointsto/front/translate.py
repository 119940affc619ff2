"""Turns the summaries of a program's modules into its constraints."""

import gc
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from workers.llvm.embedded import Image
from workers.pointsto.constraints import System
from workers.pointsto.front.calls import Calls
from workers.pointsto.front.externals import Externals
from workers.pointsto.front.linker import Linked
from workers.pointsto.front.matching import match_signatures
from workers.pointsto.front.memory import Memory
from workers.pointsto.front.models import Models
from workers.pointsto.front.objects import asked_about, make_objects
from workers.pointsto.front.options import Options
from workers.pointsto.front.tables import kept
from workers.pointsto.program import Program, SourceLine
from workers.pointsto.summary.tables import Operation, Summary


def translate(
    summaries: Sequence[Summary],
    options: Options,
    home: Path,
    source_name: Callable[[str], str] = str,
    images: Sequence[Image | None] = (),
) -> Program:
    """`source_name` respells the paths in debug information. `images` has the executable or
    shared library that each module is from, if any is."""

    def is_replaced(symbol: str) -> bool:
        return any(symbol in image.strong_symbols for image in images if image)

    with _without_garbage_collection():
        libraries = [str(each.file) if each and each.is_shared_library else "" for each in images]
        linked, models = Linked(summaries, source_name, libraries), Models(options.models)
        program = Program(System(linked.variables), word=linked.word, has_fields=options.fields)
        memory = Memory(program, options.fields)
        memory.add(linked["statements"])
        make_objects(linked, memory)
        calls = Calls(linked, memory, models, options)
        calls.connect()
        externals = Externals(linked, memory, models, options.escape)
        externals.add(calls, is_replaced)
        statements = memory.statements()
        match_signatures(linked, program, statements, options, externals.outside, home)
        memory.finish(statements, asked_about(linked), linked.file_name)
        program.integer_casts = _lines_of(Operation.CAST, linked)
        program.sentinels = _lines_of(Operation.SENTINEL, linked)
        program.bounded_indices = _lines_of(Operation.BOUND, linked) if options.fields else []
    return program


def _lines_of(operation: Operation, linked: Linked) -> list[SourceLine]:
    statements = linked["statements"]
    places = kept(statements, statements["operation"] == operation)[["file", "line"]].tolist()
    return sorted({SourceLine(linked.file_name(file), line) for file, line in places})


@contextmanager
def _without_garbage_collection() -> Iterator[None]:
    """Translating makes millions of objects and no garbage, which would be scanned many times."""
    was_collecting = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_collecting:
            gc.enable()
