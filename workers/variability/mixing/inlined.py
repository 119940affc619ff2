"""Finds the line that a fused instruction really computes.

An instruction that has taken in a load may carry the line of an inlined accessor, such as
`operator[]`. Debug information knows the line into which that was inlined.
"""

import itertools
import re
from collections.abc import Collection

from workers.build.builder import Builder
from workers.process.attempt import Attempt
from workers.variability.mixing.assembly import FUSED, Assembly, Source

_MARK = "sweepyard_fused_"
_LISTED = re.compile(
    rf"^\w+ <{_MARK}(\d+)>:$|^(inlined by )?(\S.*?):(\d+)(?: \(.*\))?$|^\s+\w+:\t({FUSED.pattern})",
    re.MULTILINE,
)


def mend_lines(
    assembly: Assembly,
    text: bytes,
    arithmetic: Collection[Source],
    builder: Builder,
    step: int,
    attempt: Attempt,
) -> None:
    """Move inlined instructions to their own lines.

    `assembly` was read from `text`, and `arithmetic` are the lines that have any.
    """
    statements = assembly.statements
    fused = [index for index, each in enumerate(statements) if FUSED.fullmatch(each.word)]
    if all(statements[index].source in arithmetic for index in fused):
        return
    for number, chain in _inlining(text, builder, step, attempt).items():
        if source := next((each for each in chain if each in arithmetic), None):
            statements[fused[number]] = statements[fused[number]]._replace(source=source)


def _inlining(
    text: bytes, builder: Builder, step: int, attempt: Attempt
) -> dict[int, list[Source]]:
    """Return for each fused instruction, by its number, its line and those that it was inlined
    into."""
    numbers = itertools.count()
    marked = re.sub(
        rf"^(?=\t{FUSED.pattern}\s)",
        lambda _: f"{_MARK}{next(numbers)}:\n",
        text.decode("latin-1"),
        flags=re.MULTILINE,
    )
    path = attempt.folder / "marked.o"
    path.write_bytes(
        builder.translate(step, ["-c", "-fno-lto", "-x", "assembler"], marked.encode("latin-1"))
    )
    command = [
        builder.toolchain.binutil("objdump"),
        "--disassemble",
        "--line-numbers",
        "--inlines",
        "--no-show-raw-insn",
        str(path),
    ]
    chains: dict[int, list[Source]] = {}
    number, chain = 0, list[Source]()
    for mark, is_outer, file, line, instruction in _LISTED.findall(
        builder.tool(step, command).text
    ):
        if mark:
            number = int(mark)
        elif instruction:
            chains[number] = chain
        else:
            chain = [*(chain if is_outer else []), (builder.source_name(step, file), int(line))]
    return chains
