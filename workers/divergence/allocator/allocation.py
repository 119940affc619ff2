"""Compares the versions of each kernel of a module, and puts the best ones in."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from workers.demangle import demangled
from workers.divergence.allocator.compare import Candidate, Candidates, Comparison
from workers.divergence.allocator.machine import OLDEST_ARCHITECTURE, RefusedError
from workers.divergence.allocator.rewrite import Policy
from workers.divergence.analysis.threads import Shape, shape_text
from workers.divergence.checking.launch import CannotRunError
from workers.divergence.gpu.device import Device
from workers.divergence.gpu.launches import LaunchEntry
from workers.divergence.gpu.versions import timed
from workers.divergence.ptx.syntax import Function, Module
from workers.divergence.ptx.writer import with_function
from workers.divergence.selection import is_called
from workers.errors import InputError
from workers.process.attempt import Attempt


@dataclass(frozen=True)
class AllocationRequest:
    cap: int | None = None
    shape: Shape | None = None
    dynamic_bytes: int | None = None
    policy: Policy | None = None
    """One to keep, whether or not it wins."""
    launches: Sequence[LaunchEntry] = ()


@dataclass(frozen=True)
class CandidateRow:
    method: str
    kept: bool
    cap: int | None
    budget: int | None
    registers: int
    shared_bytes: int
    occupancy: float | None
    local_accesses: int
    local_traffic: int
    work: int
    speedup: float | None


@dataclass(frozen=True)
class Allocation:
    name: str
    signature: str
    kept: str
    judged_by: str
    candidates: list[CandidateRow]
    remarks: list[str]


def allocate_module(
    module: Module,
    kernels: Sequence[Function],
    request: AllocationRequest,
    target: str,
    attempt: Attempt,
    device: Device | None = None,
) -> tuple[Module, list[Allocation]]:
    """Return the module with the best versions. With no target, take its own or the oldest."""
    is_too_old = module.architecture < OLDEST_ARCHITECTURE
    target = target or (f"sm_{OLDEST_ARCHITECTURE}" if is_too_old else module.target)
    allocations = []
    for kernel in kernels:
        try:
            candidates = _compared(module, kernel, request, target, attempt, device)
        except (RefusedError, CannotRunError) as error:
            problem = f"{demangled(kernel.name)}: {error}"
            raise InputError(problem, "", f"{module.name}:{kernel.line}") from None
        best = candidates.versions[-1] if request.policy else candidates.best
        module = with_function(module, best.kernel)
        allocations.append(_described(kernel, candidates, best, request))
    return module, allocations


def _compared(
    module: Module,
    kernel: Function,
    request: AllocationRequest,
    target: str,
    attempt: Attempt,
    device: Device | None,
) -> Candidates:
    entry = next((each for each in request.launches if is_called(kernel, each.kernel)), None)
    if entry:
        request = replace(request, shape=entry.block, dynamic_bytes=entry.shared)
    comparison = Comparison(module, kernel, request.shape, request.dynamic_bytes, target, attempt)
    if request.policy and request.cap:
        candidates = comparison.some_methods([request.policy], request.cap)
    else:
        candidates = comparison.all_methods(request.cap)
    if fault := comparison.launch_fault(candidates.best.code):
        return candidates.with_remark(f"it cannot be launched: {fault}")
    if entry and device and len(candidates.versions) > 1:
        return timed(candidates, module, entry.launch(kernel), device)
    if request.launches and not entry:
        return candidates.with_remark("not timed: no launch names it")
    return candidates


def _described(
    kernel: Function, candidates: Candidates, best: Candidate, request: AllocationRequest
) -> Allocation:
    remarks = list(candidates.remarks)
    shape = best.kernel.directives.get("reqntid")
    if shape and "reqntid" not in kernel.directives:
        remarks.append(f"it now needs blocks of {shape_text(shape)}; any other launch fails")
    if (added := best.code.shared_bytes - candidates.versions[0].code.shared_bytes) > 0:
        remarks.append(f"it takes {added} more bytes of shared memory")
    rows = [
        CandidateRow(
            method=each.method,
            kept=each is best,
            cap=each.cap,
            budget=each.budget,
            registers=each.code.registers,
            shared_bytes=each.code.shared_bytes,
            occupancy=each.occupancy,
            local_accesses=each.code.local_accesses,
            local_traffic=each.code.local_traffic,
            work=each.code.work,
            speedup=each.speedup,
        )
        for each in candidates.versions
    ]
    judged_by = (
        "request"
        if request.policy
        else "time"
        if candidates.was_timed
        else "occupancy and local traffic"
    )
    return Allocation(kernel.name, demangled(kernel.name), best.method, judged_by, rows, remarks)
