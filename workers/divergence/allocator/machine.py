"""What ptxas makes of a kernel: its registers, its local-memory traffic and its occupancy.

Traffic is counted in the machine code, since ptxas reports only its own spills.
"""

import re
from dataclasses import dataclass
from pathlib import Path

from workers.divergence.allocator.scan import LOOP_WEIGHT
from workers.divergence.ptx.syntax import WARP
from workers.divergence.toolkit import COMPILE_SECONDS, find_tool
from workers.process.attempt import Attempt

OLDEST_ARCHITECTURE = 75
"""The oldest that CUDA 13 assembles for."""
REGISTER_FILE = 65536

_MULTIPROCESSORS = {
    # architecture: warps, blocks, KiB of shared memory
    75: (32, 16, 64),
    80: (64, 32, 164),
    86: (48, 16, 100),
    87: (48, 16, 164),
    89: (48, 24, 100),
    90: (64, 32, 228),
    100: (64, 32, 228),
    120: (48, 24, 100),
}
_LINE = re.compile(r"^(\.L_x_\d+):|^\s*/\*[\da-f]+\*/\s+(?:@\S+\s+)?(\w+)(\S*)([^;]*);", re.M)


class RefusedError(Exception):
    """With the tool's own words."""


@dataclass(frozen=True)
class MachineCode:
    registers: int
    shared_bytes: int
    spill_bytes: int
    """As ptxas reports its own stores."""
    local_accesses: int
    """Load and store instructions."""
    local_traffic: int
    """Their bytes for one thread, if every loop ran `LOOP_WEIGHT` times."""


def assemble(ptx: str, target: str, attempt: Attempt) -> tuple[Path, str]:
    """The cubin, which the next call replaces, and what ptxas said of it."""
    (attempt.folder / "kernel.ptx").write_text(ptx)
    if re.search(rf"^\.target\s+{target}a\b", ptx, re.M):
        target += "a"  # a GPU calls itself sm_90, and ptxas refuses that for PTX of sm_90a
    log = _run(attempt, "ptxas", "-v", f"-arch={target}", "kernel.ptx", "-o", "kernel.cubin")
    return attempt.folder / "kernel.cubin", log


def measure(ptx: str, kernel: str, target: str, attempt: Attempt) -> MachineCode:
    """The PTX holds this kernel and what it calls."""
    cubin, log = assemble(ptx, target, attempt)
    own = log.partition(f"entry function '{kernel}'")[2].partition("Compiling entry")[0]

    def figure(pattern: str) -> int:
        return sum(map(int, re.findall(pattern, own)))

    listing = _run(attempt, "nvdisasm", "--print-code", "--no-dataflow", cubin.name)
    return MachineCode(
        figure(r"Used (\d+) registers"),
        figure(r"(\d+) bytes smem"),
        figure(r"(\d+) bytes spill stores"),
        *local_traffic(listing),
    )


def _run(attempt: Attempt, tool: str, *arguments: str) -> str:
    command = [find_tool(tool, attempt), *arguments]
    completion = attempt.run(command, timeout=COMPILE_SECONDS, record=False)
    if not completion.exit.ok or completion.truncated:
        raise RefusedError(f"{tool} failed with {completion.complaint}")
    return completion.log


def local_traffic(listing: str) -> tuple[int, int]:
    """A loop runs from a label to the last branch back to it."""
    labels: dict[str, int] = {}
    loops: dict[int, int] = {}
    accesses = []
    for position, (label, name, suffixes, operands) in enumerate(_LINE.findall(listing)):
        target = re.search(r"\.L_x_\d+", operands) if name == "BRA" else None
        if label:
            labels[label] = position
        elif target and target[0] in labels:
            loops[labels[target[0]]] = position
        elif name in ("LDL", "STL"):
            bits = re.search(r"\.[US]?(8|16|64|128)\b", suffixes)
            accesses.append((position, int(bits[1]) // 8 if bits else 4))
    depths = (sum(first < at < last for first, last in loops.items()) for at, _ in accesses)
    weights = (LOOP_WEIGHT ** min(depth, 4) for depth in depths)
    return len(accesses), sum(w * size for w, (_, size) in zip(weights, accesses, strict=True))


def occupancy(
    code: MachineCode, architecture: int, threads: int, dynamic_bytes: int
) -> float | None:
    """The share of a multiprocessor's warps that fit, by the rules of `cuda_occupancy.h`."""
    if architecture not in _MULTIPROCESSORS:
        return None
    most_warps, most_blocks, kibibytes = _MULTIPROCESSORS[architecture]
    warps = -(-threads // WARP)
    reserved, unit = (1024, 128) if architecture >= 80 else (0, 256)
    shared = _rounded_up(code.shared_bytes + dynamic_bytes + reserved, unit)
    in_a_quarter = REGISTER_FILE // 4 // _rounded_up(max(code.registers, 1) * WARP, 256)
    by_registers = 4 * in_a_quarter // warps
    blocks = min(most_blocks, most_warps // warps, by_registers, kibibytes * 1024 // (shared or 1))
    return blocks * warps / most_warps


def _rounded_up(number: int, unit: int) -> int:
    return -(-number // unit) * unit
