"""The Python interface: `analyse` files, then ask the `Analysis`."""

import functools
import os
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from workers.errors import InputError
from workers.pointsto import callgraph, checker, reachability
from workers.pointsto.assumptions import Assumption, assumptions_of
from workers.pointsto.callgraph import CallGraph, Edge, IndirectCall, Node
from workers.pointsto.constraint_reader import is_constraint_file, load_constraints
from workers.pointsto.explanation import Assignment, explain
from workers.pointsto.front.inputs import read_files
from workers.pointsto.front.options import Options
from workers.pointsto.program import Program
from workers.pointsto.questions import Questions, Target
from workers.pointsto.reachability import Changes
from workers.pointsto.solvers import Solved, Solver
from workers.process import template
from workers.process.home import home_folder

__all__ = ["Analysis", "Options", "analyse"]

File = str | os.PathLike[str]


@dataclass(frozen=True)
class Reason:
    call: str
    function: str
    reaches: bool
    steps: list[Assignment]
    """They bring the function's address to the call. If it has some and yet does not reach the
    function, the types of the two do not fit."""


@dataclass(frozen=True)
class Analysis:
    program: Program
    solved: Solved
    read_seconds: float = 0.0

    def points_to(self, variable: str) -> list[Target]:
        """`variable` is such as `handler`, `main:p`, `list.c:push:node` or `*main:pp`."""
        return self._questions.targets(variable)

    def may_alias(self, first: str, second: str) -> bool:
        """Tell whether what the two point to may overlap."""
        return self._questions.may_alias(first, second)

    def indirect_calls(self) -> list[IndirectCall]:
        return self._indirect_calls

    def call_graph(self) -> CallGraph:
        return self._call_graph

    def callers(self, function: str) -> list[Edge]:
        return reachability.callers(self._call_graph, function)

    def path(self, start: str, end: str) -> list[Edge] | None:
        """Return a shortest chain of calls, if there is any. One whose signatures all fit wins."""
        chain = reachability.shortest_path(self._call_graph, start, end)
        if not chain or not any(each.indirect for each in chain):
            return chain
        return reachability.shortest_path(self._graph_without_casts, start, end) or chain

    def dead_functions(self) -> list[Node]:
        return reachability.dead_functions(self._call_graph)

    def changes_since(self, earlier: CallGraph) -> Changes:
        return reachability.changes_since(self._call_graph, earlier)

    def why(self, call: str, function: str) -> Reason:
        """Explain how an indirect call may reach a function. `call` is `FILE:LINE` or a caller."""
        nodes = reachability.functions_called(self._call_graph, function)
        solution, field_name = self.solved.solution, self._questions.field_name
        return Reason(call, function, *explain(self.program, solution, call, nodes, field_name))

    def assumptions(self) -> list[Assumption]:
        return assumptions_of(self.program, self.solved.solution, self._indirect_calls)

    def unmodelled(self) -> list[str]:
        """List what the program uses that has neither a definition nor a model."""
        return sorted(self.program.unmodelled)

    def violations(self) -> Iterable[str]:
        """Yield the constraints that the answer does not satisfy. There should be none."""
        return checker.violations(self.program.system, self.solved.solution)

    @functools.cached_property
    def _indirect_calls(self) -> list[IndirectCall]:
        return callgraph.indirect_calls(self.program, self.solved.solution)

    @functools.cached_property
    def _call_graph(self) -> CallGraph:
        return callgraph.call_graph(self.program, self.solved.solution)

    @functools.cached_property
    def _graph_without_casts(self) -> CallGraph:
        every = self._call_graph
        fitting = callgraph.call_graph(self.program, self.solved.solution, with_casts=False)
        return CallGraph(every.functions, fitting.calls)

    @functools.cached_property
    def _questions(self) -> Questions:
        return Questions(self.program, self.solved.solution)


def analyse(
    files: File | Iterable[File],
    options: Options | None = None,
    *,
    flags: str | Sequence[str] = (),
    clang: str = "",
    backend: str = "cpu",
    threads: int = 0,
    memory: int = 0,
    home: Path | None = None,
) -> Analysis:
    """`flags` are for compiling sources. `home` keeps the cache and the compiled solver."""
    home = home or home_folder()
    solver = Solver(backend, home, threads, memory)
    start = time.perf_counter()
    paths = [Path(each) for each in ([files] if isinstance(files, str | os.PathLike) else files)]
    words = template.split(flags) if isinstance(flags, str) else flags
    program = read_program(paths, options or Options(), words, clang, home)
    read = time.perf_counter() - start
    return Analysis(program, solver.solve(program.system), read)


def read_program(
    files: Sequence[Path], options: Options, flags: Sequence[str], clang: str, home: Path
) -> Program:
    if not files:
        raise InputError(
            "there is no file to analyse", "name C or C++ files, LLVM IR or constraints"
        )
    for file in files:
        if is_constraint_file(file):
            if len(files) > 1 or flags or options != Options(names=options.names):
                problem = "constraints are a whole program, for which the options have been chosen"
                raise InputError(problem, "give this file alone", str(file))
            return load_constraints(file)
    return read_files(files, options, flags, clang, home)
