"""The trials that compile a program to LLVM IR and predict from it."""

from dataclasses import dataclass, field, replace

from workers.build.flags import Flags
from workers.build.program import Program
from workers.build.toolchain import Toolchain
from workers.errors import InputError
from workers.prediction.analysis.passes import Question
from workers.prediction.code.flow import mentioned_by
from workers.prediction.code.loading import Bitcode, load_code, make_bitcode
from workers.prediction.figures import Goal, SourceModel
from workers.prediction.measuring.building import build_of
from workers.prediction.measuring.profile import profiled
from workers.prediction.measuring.running import Launch
from workers.prediction.measuring.target import Target
from workers.prediction.prediction import Prediction
from workers.prediction.skeleton import blocking_name
from workers.prediction.symbolic.depth import with_deep_stack
from workers.prediction.timing.platform import STAND_INS, Platform
from workers.process.attempt import Attempt
from workers.registry import trial_function


@dataclass(frozen=True)
class Reading:
    program: Program
    clang: Toolchain
    flags: Flags
    profile: Question | None = None
    """A small run, to fill in unknowns with."""


@dataclass(frozen=True)
class Read:
    bitcode: Bitcode | None = None
    operations: tuple[str, ...] = ()
    """The MPI functions that it mentions, as a calibration names them."""
    profiled: dict[str, float] = field(default_factory=dict)
    failure: str = ""


@dataclass(frozen=True)
class Asking:
    bitcode: Bitcode
    question: Question
    platform: Platform | None
    formulas: bool = False


@dataclass(frozen=True)
class Answered:
    prediction: Prediction | None = None
    failure: str = ""


def read_or_raise(request: Reading, attempt: Attempt) -> Read:
    build = build_of(request.program, request.clang, request.flags, attempt)
    bitcode = make_bitcode(build, request.program.own_build is None, attempt)
    code = load_code(bitcode, attempt.artifacts.root)
    mentioned = (
        each.key.name for start in (code.main, *code.constructors) for each in mentioned_by(start)
    )
    names = {blocking_name(each.removeprefix("P")) for each in mentioned if "MPI_" in each[:5]}
    read = Read(bitcode, tuple(sorted({STAND_INS.get(each, each) for each in names})))
    if not (small := request.profile):
        return read
    launch = Launch(
        request.program, Target("", request.clang, request.flags), small.ranks, small.arguments
    )
    return replace(
        read, profiled=with_deep_stack(lambda: profiled(bitcode, build, launch, small, attempt))
    )


@trial_function("predict.read")
def read(request: Reading, attempt: Attempt) -> Read:
    try:
        return read_or_raise(request, attempt)
    except InputError as error:
        return Read(failure=str(error))


@trial_function("predict.answer")
def answer(request: Asking, attempt: Attempt) -> Answered:
    code = load_code(request.bitcode, attempt.artifacts.root)
    try:
        model = SourceModel(code, request.platform, attempt.workplace.home)
        goal = Goal.FORMULAS if request.formulas else Goal.SECONDS
        return Answered(model.predict(request.question, goal))
    except InputError as error:
        return Answered(failure=str(error))
