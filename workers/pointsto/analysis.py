"""The Python interface: `analyse` files, then ask the `Analysis`."""

import functools
import os
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from workers.errors import InputError
from workers.pointsto import callgraph, checker
from workers.pointsto.callgraph import CallGraph, IndirectCall
from workers.pointsto.constraint_reader import is_constraint_file, load_constraints
from workers.pointsto.front.inputs import read_files
from workers.pointsto.front.options import Options
from workers.pointsto.program import Program
from workers.pointsto.questions import Questions, Target
from workers.pointsto.solvers import Solved, Solver
from workers.process import template
from workers.process.home import home_folder

__all__ = ["Analysis", "Options", "analyse"]

File = str | os.PathLike[str]


@dataclass(frozen=True)
class Analysis:
    program: Program
    solved: Solved
    read_seconds: float = 0.0

    def points_to(self, variable: str) -> list[Target]:
        """Such as `handler`, `main:p`, `list.c:push:node`, `table.fn` or `*main:pp`."""
        return self._questions.targets(variable)

    def may_alias(self, first: str, second: str) -> bool:
        """Whether what the two point to may share a word."""
        return not self._questions.reach(first).isdisjoint(self._questions.reach(second))

    def indirect_calls(self) -> list[IndirectCall]:
        return callgraph.indirect_calls(self.program, self.solved.solution)

    def call_graph(self) -> CallGraph:
        return callgraph.call_graph(self.program, self.solved.solution)

    def unmodelled(self) -> list[str]:
        """What the program uses that has neither a definition nor a model."""
        return sorted(self.program.unmodelled)

    def violations(self) -> Iterable[str]:
        """The constraints that the answer does not satisfy. There should be none."""
        return checker.violations(self.program.system, self.solved.solution)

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
    """`flags` are for compiling C files. The solver is compiled into `home` on first use."""
    solver = Solver(backend, home or home_folder(), threads, memory)
    start = time.perf_counter()
    paths = [Path(each) for each in ([files] if isinstance(files, str | os.PathLike) else files)]
    words = template.split(flags) if isinstance(flags, str) else flags
    program = read_program(paths, options or Options(), words, clang)
    read = time.perf_counter() - start
    return Analysis(program, solver.solve(program.system), read)


def read_program(
    files: Sequence[Path], options: Options, flags: Sequence[str], clang: str
) -> Program:
    if not files:
        raise InputError("there is no file to analyse", "name C files, LLVM IR or constraints")
    for file in files:
        if is_constraint_file(file):
            if len(files) > 1 or flags or options != Options(names=options.names):
                problem = "constraints are a whole program, for which the options have been chosen"
                raise InputError(problem, "give this file alone", str(file))
            return load_constraints(file)
    return read_files(files, options, flags, clang)
