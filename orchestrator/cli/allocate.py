"""The `allocate` command."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from cyclopts import Parameter

from orchestrator.cli.destination import check_output, write_text
from orchestrator.cli.divergence import BlockShape, KernelNames, NvccFlags, warn_of_input
from orchestrator.cli.output import Json, print_json
from orchestrator.model.settings import Settings
from orchestrator.model.terminal import say
from orchestrator.model.view import Block, Note, Table
from workers.errors import InputError

if TYPE_CHECKING:
    from workers.divergence.allocator.allocation import Allocation


def allocate(
    file: Path,
    /,
    *,
    output: Annotated[Path | None, Parameter(alias="-o")] = None,
    registers: int | None = None,
    block: BlockShape = "",
    shared: int | None = None,
    kernel: KernelNames = (),
    launches: Path | None = None,
    method: Literal["demote", "demote-all", "paper", "local"] | None = None,
    arch: str = "",
    flags: NvccFlags = "",
    json: Json = False,
) -> None:
    """Rewrite CUDA kernels to spill less, and keep whichever version is best.

    Parameters
    ----------
    file
        CUDA source or PTX.
    output
        Where to write the PTX. Without it, the versions are only compared.
    registers
        The cap for each thread. Without it, the caps that would raise occupancy are tried.
    shared
        The bytes of dynamic shared memory that you launch with. Without it, a kernel that has
        some gets no more shared memory.
    launches
        A launch file. Its kernels are then run on this machine's GPU, and compared by time.
    method
        Keep this rewrite even if it is not the best. It needs --registers.
    arch
        The GPU to compile for. Default: the PTX's own, or sm_90 for source.
    """
    from orchestrator.cli.draw import draw
    from workers.divergence import toolkit
    from workers.divergence.allocator.allocation import AllocationRequest, allocate_module
    from workers.divergence.allocator.compare import checked_cap
    from workers.divergence.allocator.rewrite import Policy
    from workers.divergence.analysis.threads import read_shape
    from workers.divergence.gpu.device import Gpu
    from workers.divergence.gpu.launches import read_launches
    from workers.divergence.ptx.syntax import architecture_of
    from workers.divergence.ptx.writer import write
    from workers.divergence.selection import chosen_kernels
    from workers.divergence.sources import load_module
    from workers.process.attempt import attempt_here

    if method and registers is None:
        raise InputError("--method needs a cap", "add --registers")
    if shared and shared < 0:
        raise InputError(f"--shared cannot be {shared}", "give a number of bytes")
    if output:
        check_output(output, (".ptx",), [file])
    request = AllocationRequest(
        cap=None if registers is None else checked_cap(registers),
        shape=read_shape(block) if block else None,
        dynamic_bytes=shared,
        policy=Policy(method) if method else None,
        launches=read_launches(launches) if launches else (),
    )
    with attempt_here(Settings.from_environment().home) as attempt:
        gpu = Gpu(attempt) if launches else None
        target = gpu.target if gpu else arch and toolkit.checked_architecture(arch)
        module = load_module(file, target if toolkit.is_source(file) else "", flags, attempt)
        if target and architecture_of(target) < module.architecture:
            problem = f"PTX for {module.target} cannot be assembled for the older {target}"
            raise InputError(problem, f"compile it with -arch={target}", str(file))
        kernels = chosen_kernels(module, kernel, str(file))
        warn_of_input(module, kernels, request.shape)
        module, allocations = allocate_module(module, kernels, request, target, attempt, gpu)
    if output:
        write_text(output, write(module))
    if json:
        print_json({"file": str(file), "output": output and str(output), "kernels": allocations})
        return
    draw(each for allocation in allocations for each in _view(allocation))
    say(f"Wrote {output}." if output else "Nothing was written; name a file with -o.")


def _view(allocation: "Allocation") -> list[Block]:
    columns = ("", "method", "cap", "budget", "registers", "shared bytes", "occupancy")
    rows = [
        (
            "*" if each.kept else "",
            *(each.method, each.cap, each.budget, each.registers, each.shared_bytes),
            *(each.occupancy, each.local_accesses, each.local_traffic, each.work, each.speedup),
        )
        for each in allocation.candidates
    ]
    columns_shown = (*columns, "local accesses", "local traffic", "work", "speed-up")
    width = len(columns_shown) - (allocation.judged_by != "time")
    caption = f"Kept {allocation.kept}, judged by {allocation.judged_by}."
    table = Table(allocation.signature, columns_shown[:width], [r[:width] for r in rows], caption)
    return [table, *map(Note, allocation.remarks)]
