"""The solvers by name, and a timed run of one."""

import functools
import os
import resource
import time
from dataclasses import dataclass
from pathlib import Path

from workers.errors import InputError
from workers.pointsto import naive
from workers.pointsto.constraints import System
from workers.pointsto.cpu import library
from workers.pointsto.cpu import solve as cpu
from workers.pointsto.gpu import dense, inputs, sparse
from workers.pointsto.gpu.device import Device, Gpu
from workers.pointsto.gpu.emulator import Emulator
from workers.pointsto.guards import solve_in_stages, with_cast_calls
from workers.pointsto.problem import Problem, prepare
from workers.pointsto.solution import Solution

SWITCHES = {
    "warp": sparse.Switches(balance=False, group=False),
    "balanced": sparse.Switches(balance=True, group=False),
    "grouped": sparse.Switches(balance=False, group=True),
    "paper": sparse.Switches(balance=True, group=True),
}
METHODS = ("dense", *SWITCHES)
SOLVERS = (
    "naive",
    "cpu",
    *(
        device + method
        for device in ("gpu", "emulator")
        for method in ("", *(f"-{m}" for m in METHODS))
    ),
)
MAX_THREADS = 1024
_RULES_FOR_A_THREAD = 10_000


@dataclass(frozen=True)
class Solved:
    solution: Solution
    method: str
    """What ran, and on what."""
    prepare_seconds: float
    solve_seconds: float


class Solver:
    """Making one finds its device and compiles its code, so that neither is timed."""

    def __init__(self, name: str, home: Path, threads: int = 0, memory: int = 0) -> None:
        """With 0, `threads` is as many as there is work for, and `memory` most of the bytes."""
        self._backend, _, self._method = checked_name(name).partition("-")
        if not 0 <= threads <= MAX_THREADS:
            raise InputError(f"{threads} threads cannot be used", f"ask for 1 to {MAX_THREADS}")
        self._home = home
        self._threads = threads
        self._memory = memory or _spare_memory()
        self._device: Device | None = None
        if self._backend == "gpu":
            self._device = _the_gpu(home)
        elif self._backend == "emulator":
            self._device = Emulator(home, memory=self._memory)
        library.load(home)
        self.device_name = self._device.name if self._device else "the CPU"

    def solve(self, system: System) -> Solved:
        stages: list[Solved] = []

        def solve_stage(stage: System) -> Solution:
            stages.append(self._solve_once(stage))
            return stages[-1].solution

        system = with_cast_calls(system)
        has_guards_built_in = self._backend == "cpu"
        solution = (
            solve_stage(system) if has_guards_built_in else solve_in_stages(system, solve_stage)
        )
        prepare_seconds = sum(each.prepare_seconds for each in stages)
        solve_seconds = sum(each.solve_seconds for each in stages)
        return Solved(solution, stages[-1].method, prepare_seconds, solve_seconds)

    def _solve_once(self, system: System) -> Solved:
        start = time.perf_counter()
        if self._backend == "naive":
            return Solved(naive.solve(system), "naive", 0.0, time.perf_counter() - start)
        problem = prepare(system, self._home)
        prepared = time.perf_counter()
        if self._device:
            solution, method = self._on_device(problem, self._device)
        else:
            busy = 1 + len(problem.rules) // _RULES_FOR_A_THREAD
            threads = self._threads or min(busy, len(os.sched_getaffinity(0)))
            solution = cpu.solve(problem, threads, self._memory, self._home)
            method = f"{threads} CPU thread{'s' * (threads > 1)}"
        return Solved(solution, method, prepared - start, time.perf_counter() - prepared)

    def _on_device(self, problem: Problem, device: Device) -> tuple[Solution, str]:
        free = min(device.free_bytes(), self._memory)
        needed = 0 if self._method in SWITCHES else dense.bytes_needed(problem)
        method = self._method or ("dense" if needed <= free else "paper")
        if method == "dense" and needed > free:
            sizes = f"{needed / 2**20:,.1f} MiB, and {free / 2**20:,.1f} MiB can be had"
            remedy = f"`{self._backend}` alone then takes the sparse solver"
            raise InputError(f"dense rows on {device.name} need {sizes}", remedy)
        try:
            if method == "dense":
                return dense.solve(problem, device), f"dense rows on {device.name}"
            solution = sparse.solve(problem, device, SWITCHES[method], free)
        except MemoryError as error:
            raise InputError(f"{device.name} ran out of memory: {error}", "use the CPU") from None
        return solution, f"sparse lists ({method}) on {device.name}"


def checked_name(name: str) -> str:
    if name.strip().lower() not in SOLVERS:
        methods = ", ".join(f"-{each}" for each in METHODS)
        remedy = f"use cpu, gpu, emulator or naive; `gpu` and `emulator` may end in {methods}"
        raise InputError(f"`{name}` is not a solver", remedy)
    return name.strip().lower()


def _spare_memory() -> int:
    """Return the bytes that a solver may reserve at its start, within any `ulimit -v`."""
    installed = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    allowed, _ = resource.getrlimit(resource.RLIMIT_AS)
    return min(installed * 3 // 4, installed if allowed == resource.RLIM_INFINITY else allowed // 2)


@functools.cache
def _the_gpu(home: Path) -> Device:
    device = Gpu()
    warm_up(device, home)
    return device


def warm_up(device: Device, home: Path) -> None:
    """Take every path through the solvers once, since CuPy compiles its kernels on first use."""
    problem = prepare(inputs.mixed(100), home)
    dense.solve(problem, device)
    eager = sparse.Switches(imbalance=1.0, cells_in_task=1, cells_in_group=1)
    for switches in (SWITCHES["warp"], eager):
        sparse.solve(problem, device, switches, device.free_bytes())
