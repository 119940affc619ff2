"""What ptxas makes of a kernel: its registers, its shared memory and its local-memory traffic.

Traffic is counted in the machine code, since ptxas reports only its own spills.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from workers.divergence.analysis.graph import LOOP_WEIGHT
from workers.divergence.toolkit import COMPILE_SECONDS, find_tool
from workers.process.attempt import Attempt

OLDEST_ARCHITECTURE = 75
"""The oldest that CUDA 13 assembles for."""
SHARED_ACCESS_COST, LOCAL_WORD_COST = 4, 8
"""In issue slots. Each takes a cycle of the L1 cache, and a local word may also go beyond it."""

_MAX_WEIGHED_DEPTH = 4
_MAX_ERRORS = 3
_LINE = re.compile(r"^(\.L_x_\d+):|^\s*/\*[\da-f]+\*/\s+(@\S+\s+)?(\w+)(\S*)([^;]*);", re.M)
_LABEL = re.compile(r"\.L_x_\d+")
_ERROR = re.compile(r"\b(?:error|fatal)\s*:\s*+(?!Ptx assembly aborted)(.*)")


class RefusedError(Exception):
    """A tool rejected the kernel. The message has the tool's own words."""


@dataclass(frozen=True)
class MachineCode:
    registers: int
    shared_bytes: int
    barriers: int
    spill_bytes: int
    """The stores that ptxas reports as its own spills."""
    local_accesses: int
    """The number of load and store instructions."""
    local_traffic: int
    """Their bytes for one thread, if every loop ran `LOOP_WEIGHT` times."""
    work: int
    """The issue slots of all instructions, weighed in the same way."""


def assemble(ptx: str, target: str, attempt: Attempt) -> tuple[Path, str]:
    """Return the cubin, which the next call replaces, and what ptxas said of it."""
    (attempt.folder / "kernel.ptx").write_text(ptx)
    if specific := re.search(rf"^\.target\s+({target}[af])\b", ptx, re.M):
        target = specific[1]  # a GPU calls itself sm_90, and ptxas refuses that for PTX of sm_90a
    log = _run(attempt, "ptxas", "-v", f"-arch={target}", "kernel.ptx", "-o", "kernel.cubin")
    return attempt.folder / "kernel.cubin", log


def measure(ptx: str, kernel: str, target: str, attempt: Attempt) -> MachineCode:
    """Assemble a module that holds one kernel and what it calls, and read off its costs."""
    cubin, log = assemble(ptx, target, attempt)
    own = log.partition(f"entry function '{kernel}'")[2].partition("Compiling entry")[0]

    def figure(pattern: str) -> int:
        return sum(map(int, re.findall(pattern, own)))

    listing = _run(attempt, "nvdisasm", "--print-code", "--no-dataflow", cubin.name)
    return MachineCode(
        figure(r"Used (\d+) registers"),
        figure(r"(\d+) bytes smem"),
        figure(r"used (\d+) barriers"),
        figure(r"(\d+) bytes spill stores"),
        *costs_of(listing),
    )


def _run(attempt: Attempt, tool: str, *arguments: str) -> str:
    command = [find_tool(tool, attempt), *arguments]
    completion = attempt.run(command, timeout=COMPILE_SECONDS, record=False)
    if completion.exit.ok and not completion.truncated:
        return completion.log
    errors = list(dict.fromkeys(_ERROR.findall(completion.log)))[:_MAX_ERRORS]
    raise RefusedError(f"{tool} failed: {'; '.join(errors) or completion.complaint}")


def costs_of(listing: str) -> tuple[int, int, int]:
    """Return a listing's local accesses, local traffic and work."""
    accesses = traffic = work = 0
    for name, suffixes, weight in _weighed_instructions(listing):
        if name in ("LDL", "STL"):
            bits = re.search(r"\.[US]?(8|16|64|128)\b", suffixes)
            size = int(bits[1]) // 8 if bits else 4
            accesses += 1
            traffic += weight * size
            work += weight * LOCAL_WORD_COST * max(1, size // 4)
        elif name != "NOP":
            work += weight * (SHARED_ACCESS_COST if name in ("LDS", "STS") else 1)
    return accesses, traffic, work


def _weighed_instructions(listing: str) -> Iterator[tuple[str, str, int]]:
    """Weigh each instruction by its loops. One runs from a label to the last branch back to it."""
    lines = list(_converged_path(listing))
    labels: dict[str, int] = {}
    loops: dict[int, int] = {}
    for position, (label, name, _, operands) in enumerate(lines):
        target = _LABEL.search(operands) if name == "BRA" else None
        if label:
            labels[label] = position
        elif target and target[0] in labels:
            loops[labels[target[0]]] = position
    ends, depth = set(loops.values()), 0
    for position, (label, name, suffixes, _) in enumerate(lines):
        depth += (position in loops) - (position in ends)
        if not label:
            yield name, suffixes, LOOP_WEIGHT ** min(depth, _MAX_WEIGHED_DEPTH)


def _converged_path(listing: str) -> Iterator[tuple[str, str, str, str]]:
    """Yield each line's label, or its name, suffixes and operands, but for the slow paths.

    For lanes that reach a shuffle or a warp barrier apart, ptxas puts a slow path after the
    function, behind `BRA.DIV`. Its jump back is no loop.
    """
    slow_paths: set[str] = set()
    is_slow = has_jumped = False
    for label, guard, name, suffixes, operands in _LINE.findall(listing):
        if label and has_jumped:
            is_slow = label in slow_paths
        if (name, suffixes) == ("BRA", ".DIV"):
            slow_paths.update(_LABEL.findall(operands))
        has_jumped = name in ("BRA", "EXIT", "RET") and not guard and "," not in operands
        if not is_slow:
            yield label, name, suffixes, operands
        is_slow = is_slow and not has_jumped
