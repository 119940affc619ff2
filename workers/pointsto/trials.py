"""The trials of kind `pointsto`: make a program's constraints, and solve them with one solver."""

import dataclasses
import json
from dataclasses import dataclass, field
from pathlib import Path

from workers.build.elf import loaded_libraries
from workers.build.families import Language
from workers.build.recipe import load_recipe
from workers.build.trials import Built, install
from workers.errors import InputError
from workers.pointsto.analysis import Analysis, read_program
from workers.pointsto.callgraph import IndirectCall
from workers.pointsto.constraint_reader import read_constraints
from workers.pointsto.constraint_writer import constraint_text
from workers.pointsto.front.inputs import embedded_pieces, from_folder, read_pieces
from workers.pointsto.front.options import Options
from workers.pointsto.program import Program
from workers.pointsto.solvers import Solver
from workers.process.attempt import Attempt
from workers.registry import trial_function

CALLS_KEPT = 2000
TARGETS_KEPT = 12


@dataclass(frozen=True)
class Executable:
    built: Built
    name: str


@dataclass(frozen=True)
class Given:
    """A file of IR or constraints."""

    digest: str
    name: str
    clang: str
    is_constraints: bool


@dataclass(frozen=True)
class Translation:
    options: Options
    executable: Executable | None = None
    given: Given | None = None


@dataclass(frozen=True)
class Translated:
    constraints: str = ""
    """The digest of their file."""
    count: int = 0
    unmodelled: dict[str, str] = field(default_factory=dict)
    complaint: str = ""


@dataclass(frozen=True)
class Solving:
    constraints: str
    solver: str
    threads: int
    repeats: int
    check: bool


@dataclass(frozen=True)
class CallSummary:
    call: IndirectCall
    """With its first few targets."""
    targets: int


@dataclass(frozen=True)
class Answered:
    digest: str = ""
    method: str = ""
    seconds: list[tuple[float, float]] = field(default_factory=list)
    """To prepare and to solve, in each repeat."""
    counts: dict[str, int] = field(default_factory=dict)
    violation: str = ""
    calls: list[CallSummary] = field(default_factory=list)
    artifacts: dict[str, str] = field(default_factory=dict)
    complaint: str = ""


@trial_function("pointsto.translate")
def translate(translation: Translation, attempt: Attempt) -> Translated:
    try:
        program = _program(translation, attempt)
    except InputError as error:
        return Translated(complaint=str(error).replace(f"{attempt.folder}/", ""))
    digest = attempt.artifacts.keep(constraint_text(program).encode())
    return Translated(digest, len(program.system), program.unmodelled)


def _program(translation: Translation, attempt: Attempt) -> Program:
    if given := translation.given:
        file = attempt.folder / Path(given.name).name
        attempt.artifacts.copy(given.digest, file)
        return read_program([file], translation.options, (), given.clang, attempt.workplace.home)
    assert translation.executable
    return read_executable(translation.executable, translation.options, attempt)


def read_executable(executable: Executable, options: Options, attempt: Attempt) -> Program:
    """Read a built program, with those of the project's own libraries that it loads."""
    built, name = executable.built, executable.name
    folder = attempt.fresh_folder("installed")
    environment = install(built, folder, attempt)
    loaded = loaded_libraries(folder / "bin" / name, environment, attempt)
    files = [folder / "bin" / name, *(each for each in loaded if each.is_relative_to(folder))]
    pieces = [piece for file in files for piece in embedded_pieces(file, name)]
    if not pieces:
        raise InputError(
            f"{name} holds no IR", "its build must not strip it, or use another compiler"
        )
    root = Path(load_recipe(built.build.recipe, attempt.artifacts).root)
    clang = built.build.toolchain.compiler(Language.C).path
    return read_pieces(pieces, options, clang, from_folder(root), attempt.workplace.home)


@trial_function("pointsto.solve")
def solve(solving: Solving, attempt: Attempt) -> Answered:
    program = read_constraints(attempt.artifacts.read(solving.constraints), "constraints")
    seconds = []
    try:
        solver = Solver(solving.solver, attempt.workplace.home, solving.threads)
        for _ in range(solving.repeats):
            solved = solver.solve(program.system)
            seconds.append((solved.prepare_seconds, solved.solve_seconds))
    except InputError as error:
        return Answered(complaint=str(error))
    analysis, solution = Analysis(program, solved), solved.solution
    calls, graph = analysis.indirect_calls(), analysis.call_graph()
    counts = {"pairs": solution.pairs, "indirect_calls": len(calls)}
    counts["call_targets"] = sum(len(each.targets) for each in calls)
    documents = {
        "indirect-calls.json": json.dumps(calls, default=vars),
        "call-graph.json": json.dumps(graph, default=vars),
        "call-graph.dot": graph.dot(),
    }
    return Answered(
        digest=solution.digest,
        method=solved.method,
        seconds=seconds,
        counts=counts | dict(solution.counters),
        violation=next(iter(analysis.violations()), "") if solving.check else "",
        calls=[
            CallSummary(
                dataclasses.replace(each, targets=each.targets[:TARGETS_KEPT]), len(each.targets)
            )
            for each in calls[:CALLS_KEPT]
        ],
        artifacts={name: attempt.artifacts.keep(text.encode()) for name, text in documents.items()},
    )
