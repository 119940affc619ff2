"""The `divergence` command."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from cyclopts import Parameter

from orchestrator.cli.destination import check_output, write_text
from orchestrator.cli.output import ExitStatus, Json, failing, print_json
from orchestrator.model.settings import Settings
from orchestrator.model.terminal import printable, say

if TYPE_CHECKING:
    from workers.divergence.analysis.threads import Shape
    from workers.divergence.ptx.syntax import Function, Module

BlockShape = Annotated[
    str, Parameter(help="The shape of the blocks that you launch, such as 128 or 16,16,1.")
]
KernelNames = Annotated[
    tuple[str, ...], Parameter(help="Only this kernel, by its name in the source or in PTX.")
]
Architecture = Annotated[str, Parameter(help="What to compile CUDA source for. Default: sm_90.")]
NvccFlags = Annotated[
    str,
    Parameter(help="More flags for nvcc, such as '-Iinclude -DN=4'.", allow_leading_hyphen=True),
]


def divergence(
    *files: Path,
    block: BlockShape = "",
    kernel: KernelNames = (),
    mode: Literal["sound", "paper", "plain"] = "sound",
    arch: Architecture = "",
    flags: NvccFlags = "",
    show_minor: Annotated[bool, Parameter(name="--all")] = False,
    fail_on: tuple[str, ...] = (),
    baseline: Path | None = None,
    sarif: Path | None = None,
    json: Json = False,
) -> ExitStatus:
    """Find CUDA kernels' unsafe barriers and shuffles, uncoalesced accesses and bank conflicts.

    Parameters
    ----------
    files
        CUDA sources, PTX, or a build's compile_commands.json. Nothing is run.
    mode
        `paper` assumes that no index overflows; `plain` knows only uniform and divergent.
    show_minor
        Also print the findings that are cheap or uncertain.
    fail_on
        Exit with 1 on a finding of this sort, such as uncoalesced, or on any `warning`.
    baseline
        The JSON or SARIF of an earlier run. Only findings that it lacks then fail.
    sarif
        Also write the findings to this file as SARIF.
    """
    from workers.divergence.analysis.threads import read_shape
    from workers.divergence.analysis.transfer import Mode
    from workers.divergence.report.baseline import read_baseline
    from workers.divergence.report.kernel import Reporter
    from workers.divergence.report.model import Trouble
    from workers.divergence.report.output import ANY_WARNING, FindingFilter, as_sarif, as_text
    from workers.divergence.selection import chosen_among
    from workers.divergence.sources import load_modules
    from workers.process.attempt import attempt_here

    sorts = failing(fail_on, [*Trouble, ANY_WARNING], "a sort of finding")
    chosen = FindingFilter(show_minor, sorts, read_baseline(baseline) if baseline else None)
    shape = read_shape(block) if block else None
    if sarif:
        databases = [folder / "compile_commands.json" for folder in files if folder.is_dir()]
        check_output(sarif, (".sarif", ".json"), [*files, *databases])
    with attempt_here(Settings.from_environment().home) as attempt:
        modules = load_modules(files, arch, flags, attempt)
    file, reports = str(files[0]), []
    for module, kernels in chosen_among(modules, kernel, file if len(files) == 1 else ""):
        warn_of_input(module, kernels, shape)
        reporter = Reporter(module, Mode(mode), os.getcwd())
        reports += [reporter.report(each, shape) for each in kernels]
    if sarif:
        write_text(sarif, as_sarif(reports, chosen))
    if json:
        target = modules[0].target
        print_json({"file": file, "mode": mode, "target": target, "kernels": reports})
    else:
        print(printable(as_text(reports, chosen)))
        if shape is None and any(report.block is None for report in reports):
            print("Give the block's shape with --block, and more can be proven.")
        if not any(module.files for module in modules):
            print("Lines are those of the PTX. For source lines, compile with -lineinfo.")
    fails = any(chosen.fails(finding) for report in reports for finding in report.findings)
    return ExitStatus.FOUND if fails else ExitStatus.FINISHED


def warn_of_input(module: "Module", kernels: Sequence["Function"], shape: "Shape | None") -> None:
    from workers.divergence.selection import input_warnings

    for warning in input_warnings(module, kernels, shape):
        say(warning)
