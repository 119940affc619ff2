"""`pointsto`."""

import shlex
import time
from collections.abc import Sequence
from contextlib import closing
from difflib import get_close_matches
from functools import partial
from inspect import signature
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from orchestrator.cli.destination import write_text
from orchestrator.cli.output import ExitStatus, Json, print_json
from orchestrator.model.settings import Settings
from orchestrator.model.terminal import printable, say
from workers.errors import InputError

if TYPE_CHECKING:
    from workers.pointsto.front.options import Options
    from workers.pointsto.program import Program

Pairs = tuple[tuple[str, str], ...]
File = Annotated[Path, Parameter(allow_leading_hyphen=True)]
"""A compiler's flag is taken for one, so that it can be refused with advice."""
Flags = Annotated[
    str, Parameter(help="For compiling, such as '-Iinclude -DN=4'.", allow_leading_hyphen=True)
]


def pointsto(
    *files: File,
    variable: tuple[str, ...] = (),
    alias: Pairs = (),
    why: Pairs = (),
    callers: tuple[str, ...] = (),
    path: Pairs = (),
    dead: bool = False,
    since: Path | None = None,
    call_graph: Path | None = None,
    sarif: Path | None = None,
    constraints: Path | None = None,
    no_fields: bool = False,
    strict_calls: bool = False,
    loose_calls: bool = False,
    escape: Annotated[bool, Parameter(negative="--no-escape")] = True,
    models: Path | None = None,
    flags: Flags = "",
    clang: str = "",
    backend: str = "cpu",
    threads: int = 0,
    memory: float = 0,
    check: bool = False,
    json: Json = False,
) -> ExitStatus:
    """Find what a C or C++ program's pointers may point to, and what its calls may call.

    Parameters
    ----------
    files
        Sources or LLVM IR; or one campaign file, constraint file, compile_commands.json or its
        folder.
    variable
        Say what this may point to, such as `handler`, `main:p` or `table.next`.
    alias
        Say whether these two variables may point to overlapping memory.
    why
        Say how the call at FILE:LINE, or in this function, may reach that function.
    callers
        List what may call this function.
    path
        Find a chain of calls from one function to another.
    dead
        List the functions that nothing leads to.
    since
        List the calls that are new or gone since this .json call graph was written.
    sarif
        Write the calls and findings to this .sarif file.
    call_graph
        Write the call graph to this .json or .dot file.
    constraints
        Write the constraints to this file.
    no_fields
        Do not tell an object's fields apart.
    strict_calls
        Assume that no function is called through a pointer of another type.
    loose_calls
        Let a call reach a function of any type, even where no cast shows that it can.
    escape
        Assume the worst of functions that have neither a body nor a model.
    models
        A TOML file with models of more library functions.
    clang
        The one to compile and read with, such as clang-19.
    backend
        cpu or gpu. The manual lists the others, which are for measuring and testing.
    threads
        For the CPU. Default: as many cores as there is work for.
    memory
        The GiB that the solver may use.
    check
        Confirm independently that the answer satisfies every constraint.
    """
    from workers.pointsto.analysis import Analysis
    from workers.pointsto.constraint_writer import constraint_text
    from workers.pointsto.front.models import models_in
    from workers.pointsto.front.options import Options
    from workers.pointsto.reachability import load_graph
    from workers.pointsto.report import Request, make_report, report_sarif, report_text
    from workers.pointsto.solvers import Solver

    files = tuple(map(_input_file, files))
    _check_output(call_graph, (".json", ".dot", ".gv"), files)
    _check_output(sarif, (".sarif", ".json"), [*files, *filter(None, (since, call_graph))])
    _check_output(constraints, (".constraints",), files)
    if not 0 <= memory < 2**30:
        raise InputError(f"--memory {memory:g} is not a size", "give the number of GiB")
    if since and not since.exists():
        raise InputError(f"there is no {since}", "write it first, with --call-graph alone")
    earlier = load_graph(since) if since else None
    request = Request(variable, alias, why, callers, path, dead, earlier)
    options = Options(
        fields=not no_fields,
        strict_calls=strict_calls,
        loose_calls=loose_calls,
        escape=escape,
        names=request.needs_names,
        models=models_in(models) if models else "",
    )
    limit = max(1, int(memory * 2**30)) if memory else 0
    solver = Solver(backend, Settings.from_environment().home, threads, limit)
    start = time.perf_counter()
    program = _read(files, options, flags, clang)
    read_seconds = time.perf_counter() - start
    if constraints:
        write_text(constraints, constraint_text(program))
    analysis = Analysis(program, solver.solve(program.system), read_seconds)

    report = make_report(analysis, request, check)
    if sarif:
        write_text(sarif, report_sarif(report, analysis))
    if call_graph:
        from orchestrator.model.codec import to_json

        graph, is_json = analysis.call_graph(), call_graph.suffix.lower() == ".json"
        write_text(call_graph, to_json(graph) + "\n" if is_json else graph.dot())
    if json:
        print_json(report)
    else:
        print(printable(report_text(report, analysis)))
    return ExitStatus.FOUND if report.get("violations") else ExitStatus.FINISHED


def _input_file(given: Path) -> Path:
    """A build folder stands for its compilation database."""
    if str(given).startswith("-") and not given.exists():
        options = [f"--{name.replace('_', '-')}" for name in signature(pointsto).parameters]
        close = get_close_matches(str(given).partition("=")[0], options, n=1, cutoff=0.8)
        remedy = f"if it is the compiler's, write --flags={shlex.quote(str(given))}"
        raise InputError(
            f"there is no option `{given}`", f"did you mean {close[0]}?" if close else remedy
        )
    database = given / "compile_commands.json"
    return database if database.is_file() else given


def _check_output(output: Path | None, suffixes: Sequence[str], inputs: Sequence[Path]) -> None:
    if output is None:
        return
    if output.suffix.lower() not in suffixes:
        raise InputError(
            f"{output} has no known format", f"end the name in {' or '.join(suffixes)}"
        )
    if output.resolve() in map(Path.resolve, inputs):
        raise InputError(f"{output} is also named for another use", "write to another file")
    if output.is_dir():
        raise InputError(f"{output} is a folder", "name a file")
    if not output.parent.is_dir():
        raise InputError(f"there is no folder {output.parent}", "check the path")


def _read(files: Sequence[Path], options: "Options", flags: str, clang: str) -> "Program":
    from workers.pointsto.analysis import read_program
    from workers.process import template

    home = Settings.from_environment().home
    described = [file for file in files if file.suffix.lower() in (".yaml", ".yml", ".json")]
    if not described:
        return read_program(files, options, template.split(flags), clang, home)
    if len(files) > 1:
        raise InputError("this describes a whole program", "give it alone", str(described[0]))
    from orchestrator.dispatch.local_executor import LocalExecutor
    from orchestrator.engine.unstored import UnstoredRun
    from orchestrator.kinds.pointsto.here import read_described

    say(f"building the program of {described[0]}")
    with closing(LocalExecutor()) as executor:
        run_in = partial(UnstoredRun, executor)
        return read_described(described[0], options, flags, clang, home, run_in)
