"""The prediction pipeline: analyse the program, count its traffic, time it and write formulas."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from enum import IntEnum
from pathlib import Path

from workers.errors import InputError
from workers.prediction.analysis.passes import Question, analyse
from workers.prediction.analysis.trace import TooHardError
from workers.prediction.analysis.unknowns import THREADS_MAY_SEND
from workers.prediction.checks import check_calls
from workers.prediction.code.model import LIBRARIES, Code, Place
from workers.prediction.counts import MpiCallSite, on_all_ranks, sites_of, unknowns_in
from workers.prediction.prediction import (
    THREADS,
    THREADS_MEANING,
    LoopCount,
    NamedUnknown,
    Prediction,
    Remark,
    SiteCount,
    Times,
    Traffic,
)
from workers.prediction.skeleton import Gap, Skeleton, walk
from workers.prediction.symbolic.depth import MAX_SECONDS, TooSlowError, with_deep_stack
from workers.prediction.symbolic.evaluate import EndlessError, Point
from workers.prediction.symbolic.terms import subterms
from workers.prediction.timing.computation import Computation, Kernel
from workers.prediction.timing.parts import parts_of
from workers.prediction.timing.platform import Platform
from workers.prediction.timing.replay import Replayed, Simulation
from workers.process.machine import this_machine

MARGIN = 1.5
"""The ratio of the suggested time limit to the predicted time."""
HANG = "nothing answers this call, so the program may hang"
_FAULTS = (LookupError, TypeError, ValueError, ArithmeticError, AttributeError, RecursionError)
"""A fault of the analysis costs its answer, and leaves the runs to give one."""
_KEPT = 4
_SLACK = 60
_ROUNDING = 1 + 1e-6
"""A replay keeps the cost of an event in single precision."""


class Goal(IntEnum):
    """How far to go. Each includes those before it."""

    COUNTS = 0
    SECONDS = 1
    FORMULAS = 2


class SourceModel:
    """Predicts from a program's source. After `timeout` seconds of processor time, or at a limit
    of size, an answer has what is finished. Without code, `why_not` is all that it has."""

    def __init__(
        self,
        code: Code | None,
        platform: Platform | None,
        home: Path,
        timeout: float = MAX_SECONDS,
        why_not: str = "",
    ) -> None:
        self.code, self.platform = code and _as_on(code, platform), platform
        self._skeletons: dict[Question, Skeleton] = {}
        """Of the latest questions."""
        self._home, self._timeout, self._why_not = home, timeout, why_not
        self._hopeless: dict[Question, Prediction] = {}

    def predict(
        self,
        question: Question,
        goal: Goal = Goal.SECONDS,
        fitted: Mapping[str, float] | None = None,
        slowdown: float = 1,
    ) -> Prediction:
        """`fitted` has values for unknowns, and `slowdown` scales the computation."""
        code, platform = self.code, self.platform if goal > Goal.COUNTS else None
        blank = Prediction(question.ranks, question.arguments, unknowns=_threads(code, question))
        if not code:
            return replace(blank, gaps=[Remark("", 0, self._why_not)])
        if question in self._hopeless:
            return self._hopeless[question]
        stages = [blank]
        threads = {place: question.threads for place, is_loop in code.parallel.items() if is_loop}

        def work() -> None:
            skeleton = self._skeleton(code, question)
            skeleton = skeleton.with_values(fitted) if fitted else skeleton
            point = skeleton.point.roughly()
            check_calls(skeleton, point)
            processor = platform.processor(point.ranks) if platform else None
            computation = Computation(skeleton, point, processor, threads, slowdown)
            for stage in _stages(blank, skeleton, point, computation, platform, self._home, goal):
                stages.append(stage)

        try:
            with_deep_stack(work, self._timeout)
        except (TooSlowError, EndlessError, TooHardError, *_FAULTS) as error:
            line = error.line if isinstance(error, TooHardError) else None
            last, place = stages[-1], line or code.main.place or Place("", 0)
            why = getattr(error, "problem", "the analysis met something that it cannot handle")
            if last is blank:
                self._hopeless[question] = replace(
                    last, gaps=[Remark(*place, f"the counts: {why}")]
                )
                return self._hopeless[question]
            if platform and not (last.times or last.unset):
                return replace(last, gaps=[*last.gaps, Remark(*place, f"the run time: {why}")])
            return replace(last, notes=[*last.notes, Remark(*place, f"there is no formula: {why}")])
        return stages[-1]

    @property
    def is_of_this_processor(self) -> bool:
        """Whether runs here say anything of the calibration's processor."""
        return bool(self.platform and self.platform.cpu == this_machine().cpu)

    def skeleton(self, question: Question) -> Skeleton | None:
        if question not in self._skeletons:
            self.predict(question, Goal.COUNTS)
        return self._skeletons.get(question)

    def _skeleton(self, code: Code, question: Question) -> Skeleton:
        if question not in self._skeletons:
            self._skeletons = dict(list(self._skeletons.items())[-_KEPT:])
            self._skeletons[question] = analyse(code, question, self._home, 0.75 * self._timeout)
        return self._skeletons[question]


def _threads(code: Code | None, question: Question) -> list[NamedUnknown]:
    """Name the number of OpenMP threads as an unknown, if the program may be built to have them."""
    count = dict(question.settings).get(THREADS)
    if count is not None and (count < 1 or count % 1):
        raise InputError(f"{THREADS} cannot be {count:g}", f"it is the number of {THREADS_MEANING}")
    places = code.parallel if code else [Place("", 0)] * (count is not None)
    return [NamedUnknown(THREADS, *place, THREADS_MEANING, count, False) for place in places][:1]


def _as_on(code: Code, platform: Platform | None) -> Code:
    """Assume the platform's MPI library, whichever mpi.h the program was read with."""
    named = platform.library.replace("SMPI", "SimGrid") if platform else ""
    return replace(code, library=next((e for e in LIBRARIES if e in named), code.library))


def _stages(
    blank: Prediction,
    skeleton: Skeleton,
    point: Point,
    computation: Computation,
    platform: Platform | None,
    home: Path,
    goal: Goal,
) -> Iterator[Prediction]:
    """Yield the prediction with its counts, then with its times, then with its formulas."""
    kernels = [
        k for k in computation.kernels if k.around and point.by_rank(k.iterations * 1.0).any()
    ]
    sites = {site: _count(site, skeleton.point) for site in sites_of(skeleton.nodes)}
    prediction = _with_counts(blank, skeleton, point, sites, kernels)
    yield prediction

    parts = parts_of(skeleton.nodes, computation.kernels)
    if prediction.unset or not (platform and (platform.networks or point.ranks == 1)):
        platform = None
    if not (platform or goal is Goal.FORMULAS):
        return
    simulation = Simulation(skeleton.nodes, parts, point, computation.costs, platform)
    try:
        replayed = simulation.run(home)
    except EndlessError:
        if platform:
            raise
        replayed, place = simulation.busiest_rank(), skeleton.nodes[0].place
        note = Remark(*place, "the run is too large to simulate, so the formula leaves out waiting")
        prediction = replace(prediction, notes=[*prediction.notes, note])
    if platform:
        prediction = _with_times(
            prediction, replayed, float(simulation.computation.max()), platform
        )
        yield prediction
    if goal is Goal.FORMULAS:
        from workers.prediction.formula.writing import with_formulas  # SymPy is slow to import

        made = [site for site, each in sites.items() if each.calls != 0]
        yield with_formulas(prediction, skeleton, point, made, kernels, replayed.path, platform)


def _with_counts(
    blank: Prediction,
    skeleton: Skeleton,
    point: Point,
    sites: Mapping[MpiCallSite, SiteCount],
    kernels: Sequence[Kernel],
) -> Prediction:
    gaps = [each for each, _ in walk(skeleton.nodes) if isinstance(each, Gap)]
    unknowns = unknowns_in(skeleton)
    is_open = bool(blank.unset) or any(each.value is None for each in unknowns)
    is_hidden = any(each.hides_messages for each in gaps)
    in_messages = set(subterms(*(term for each in sites for term in (each.calls, each.bytes))))
    named = [
        NamedUnknown(u.name, *u.place, u.meaning, u.value, u.symbol in in_messages)
        for u in unknowns
    ]
    threads_send = any(each.name == THREADS and each.in_messages for each in named)
    threads_send |= any(each.what == THREADS_MAY_SEND for each in gaps)
    operations = sum(float(point.by_rank(k.iterations * 1.0).sum()) * k.size for k in kernels)
    return replace(
        blank,
        point_to_point=_traffic([c for s, c in sites.items() if not s.is_collective], is_hidden),
        collectives=_traffic([c for s, c in sites.items() if s.is_collective], is_hidden),
        sites=[each for each in sites.values() if each.calls != 0],
        loops=[_loop(each, point, is_open) for each in kernels],
        is_followed=not is_hidden,
        operations=None if is_open else operations,
        unknowns=[each for each in named if each.name != THREADS]
        + [replace(each, in_messages=threads_send) for each in blank.unknowns],
        gaps=[Remark(*place, what) for place, what in sorted({(e.place, e.what) for e in gaps})],
        notes=[Remark(*place, what) for place, what in sorted(set(skeleton.notes))],
    )


def _count(site: MpiCallSite, point: Point) -> SiteCount:
    return SiteCount(
        *site.place, site.name, on_all_ranks(site.calls, point), on_all_ranks(site.bytes, point)
    )


def _traffic(sites: Sequence[SiteCount], is_hidden: bool) -> Traffic:
    sites = [each for each in sites if each.calls != 0]
    columns = [each.calls for each in sites], [each.bytes for each in sites]
    return Traffic(
        *(None if is_hidden or None in each else sum(filter(None, each)) for each in columns)
    )


def _loop(kernel: Kernel, point: Point, is_open: bool) -> LoopCount:
    is_unset = kernel.iterations.unset
    return LoopCount(
        *kernel.place,
        iterations=None if is_unset else round(point.by_rank(kernel.iterations * 1.0).max()),
        operations={str(k): round(v, 2) for k, v in kernel.operations.items() if v and k != "turn"},
        working_set=None if is_unset else round(kernel.working_set),
        iteration_seconds=None if is_open else kernel.seconds or None,
    )


def _with_times(
    prediction: Prediction, replayed: Replayed, computing: float, platform: Platform
) -> Prediction:
    seconds = replayed.seconds if replayed.seconds > computing * _ROUNDING else computing
    path = defaultdict[str, float](float)
    for part, share in replayed.path.items():
        path[f"{part.title} at {part.place}"] += share.seconds
    times = times_of(seconds, computing, replayed.communication_alone, prediction.cores, platform)
    prediction = replace(prediction, times=times, critical_path=dict(path))
    if not (call := replayed.unmatched):
        return prediction
    if replayed.is_whole and not (prediction.gaps or prediction.unknowns):
        hang = Remark(*call.place, HANG)
        return replace(prediction, gaps=[hang])
    note = Remark(*call.place, "no answer to this call was found; its wait is left out")
    return replace(prediction, notes=[*prediction.notes, note])


def times_of(
    seconds: float, computing: float, alone: float, cores: int, platform: Platform
) -> Times:
    limit = whole_minutes(MARGIN * (seconds + platform.launch) + _SLACK)
    node = platform.ranks_per_node
    node_hours = math.ceil(cores / node) * seconds / 3600 if node else None
    return Times(seconds, computing, seconds - computing, alone, limit, node_hours)


def whole_minutes(seconds: float) -> int:
    """Round a time limit up, as schedulers count."""
    return 60 * math.ceil(seconds / 60)
