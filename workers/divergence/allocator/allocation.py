"""Holds a contest for each kernel of a module, and puts the winners in."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from workers.divergence.allocator.compare import Candidate, Comparison, Contest
from workers.divergence.allocator.machine import OLDEST_ARCHITECTURE, RefusedError
from workers.divergence.allocator.rewrite import Policy
from workers.divergence.analysis.threads import Shape, shape_text
from workers.divergence.checking.launch import CannotRunError
from workers.divergence.gpu.device import Device
from workers.divergence.gpu.launches import Entry
from workers.divergence.gpu.race import timed
from workers.divergence.ptx.syntax import Function, Module
from workers.divergence.ptx.writer import with_function
from workers.divergence.selection import demangled, is_called
from workers.errors import InputError
from workers.process.attempt import Attempt


@dataclass(frozen=True)
class Request:
    cap: int | None = None
    shape: Shape | None = None
    dynamic_bytes: int = 0
    policy: Policy | None = None
    """One to keep, whether or not it wins."""
    launches: Sequence[Entry] = ()


@dataclass(frozen=True)
class Row:
    method: str
    kept: bool
    cap: int | None
    budget: int | None
    registers: int
    shared_bytes: int
    occupancy: float | None
    local_accesses: int
    local_traffic: int
    speedup: float | None


@dataclass(frozen=True)
class Allocation:
    name: str
    signature: str
    kept: str
    judged_by: str
    candidates: list[Row]
    remarks: list[str]


def allocate_module(
    module: Module,
    kernels: Sequence[Function],
    request: Request,
    target: str,
    attempt: Attempt,
    device: Device | None = None,
) -> tuple[Module, list[Allocation]]:
    """With no target, the module's own is taken, unless that is too old."""
    is_too_old = module.architecture < OLDEST_ARCHITECTURE
    target = target or (f"sm_{OLDEST_ARCHITECTURE}" if is_too_old else module.target)
    allocations = []
    for kernel in kernels:
        try:
            contest = _contest(module, kernel, request, target, attempt, device)
        except (RefusedError, CannotRunError) as error:
            problem = f"{demangled(kernel.name)}: {error}"
            raise InputError(problem, "", f"{module.name}:{kernel.line}") from None
        best = contest.candidates[-1] if request.policy else contest.best
        module = with_function(module, best.kernel)
        allocations.append(_described(kernel, contest, best, request))
    return module, allocations


def _contest(
    module: Module,
    kernel: Function,
    request: Request,
    target: str,
    attempt: Attempt,
    device: Device | None,
) -> Contest:
    entry = next((each for each in request.launches if is_called(kernel, each.kernel)), None)
    if entry:
        request = replace(request, shape=entry.block, dynamic_bytes=entry.shared)
    comparison = Comparison(module, kernel, request.shape, request.dynamic_bytes, target, attempt)
    if request.policy and request.cap:
        contest = comparison.duel(request.policy, request.cap)
    else:
        contest = comparison.contest(request.cap)
    if entry and device and len(contest.candidates) > 1:
        return timed(contest, module, entry.launch(kernel), device)
    if request.launches and not entry:
        return Contest(contest.candidates, [*contest.remarks, "not timed: no launch names it"])
    return contest


def _described(kernel: Function, contest: Contest, best: Candidate, request: Request) -> Allocation:
    remarks = list(contest.remarks)
    shape = best.kernel.directives.get("reqntid")
    if shape and "reqntid" not in kernel.directives:
        remarks.append(f"it now needs blocks of {shape_text(shape)}; any other launch fails")
    if (added := best.code.shared_bytes - contest.candidates[0].code.shared_bytes) > 0:
        remarks.append(f"it takes {added} more bytes of shared memory")
    rows = [
        Row(
            method=each.method,
            kept=each is best,
            cap=each.cap,
            budget=each.budget,
            registers=each.code.registers,
            shared_bytes=each.code.shared_bytes,
            occupancy=each.occupancy,
            local_accesses=each.code.local_accesses,
            local_traffic=each.code.local_traffic,
            speedup=each.speedup,
        )
        for each in contest.candidates
    ]
    judged_by = "request" if request.policy else "time" if contest.was_timed else "local traffic"
    return Allocation(kernel.name, demangled(kernel.name), best.method, judged_by, rows, remarks)
