"""Makes the small runs for a question, and works out what they say of the analysis.

The analysis comes first. Its unknowns are then watched in the runs, one run confirms or refutes
its counts, and the largest runs set the speed of its loops.
"""

import os
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from workers.errors import InputError
from workers.prediction.analysis.passes import Question
from workers.prediction.figures import Goal, SourceModel
from workers.prediction.fitting import speed, totals
from workers.prediction.fitting.design import MAX_RANKS, SmallRuns
from workers.prediction.fitting.runner import Runner, command_of
from workers.prediction.fitting.runs import Run
from workers.prediction.fitting.sizes import sizes_of
from workers.prediction.measuring import confirming
from workers.prediction.measuring.profile import Watch, Watcher, at_their_limits
from workers.prediction.prediction import TO_ITS_LIMIT, Prediction
from workers.prediction.symbolic.terms import ZERO

MAX_OPERATIONS = 2e8
"""A question with no more work than this is run as it is."""
MAX_FIXED_OPERATIONS = 2e10
"""A program that has no size to shrink is run only up to this."""
_OPERATIONS_IN_A_CALL = 10_000
_MAX_TIMED = 3


@dataclass(frozen=True)
class Evidence:
    confirmed: bool | None = None
    confirmation: str = ""
    runs: Sequence[Run] = ()
    means: Sequence[tuple[Question, Mapping[str, float]]] = ()
    """Of the unknowns, in each run."""
    limits: Mapping[str, float] = field(default_factory=dict)
    """The bounds to which loops ran in the largest run."""
    timed: Sequence[speed.Timed] = ()


def gather(
    question: Question, source: SourceModel, watcher: Watcher | None, runner: Runner
) -> Evidence:
    start, allowed = time.process_time(), runner.options.seconds
    first = source.predict(question, Goal.COUNTS)
    analysing = time.process_time() - start
    skeleton = source.skeleton(question) if first.is_followed else None
    try:
        runner.confine(source.code)
        watch = watcher.watch(skeleton) if watcher and skeleton else None
        runner.built(watch)
        # A program that was followed will be analysed once more, to confirm it.
        spent = time.monotonic() - runner.options.started + (analysing if skeleton else 0)
        seconds = max(allowed - spent, allowed / 4)
        threads = 1 if watch else question.threads  # the probes are in IR that has no threads
        small = SmallRuns(question.with_threads(threads), partial(runner.run, watch=watch), seconds)
        _make_runs(small, first, runner, source.is_of_this_processor)
    except InputError as error:
        if runner.options.chosen:
            raise
        return Evidence(None, f"Not confirmed: {error.problem}.")
    if not skeleton:
        return Evidence(
            None, "Not confirmed: the source could not be followed to the end.", small.made
        )

    longest = sorted(small.made, key=lambda each: each.length, reverse=True)
    replica = partial(_Replica, source, watch, first)
    largest, run = replica(longest[0]), f"a traced run of `{command_of(longest[0].question)}`"
    confirmed, confirmation = confirming.verdict(
        counts := largest.counts(), longest[0].counted, run
    )
    if confirmed:
        confirmation += confirming.unreached(first, counts)
    if confirmed is False and not runner.options.chosen:
        runs_for_a_fit(small)
    timed: list[speed.Timed] = []
    sleeps = any("sleep" in each.operations for each in first.loops)
    if source.is_of_this_processor and not (sleeps or first.gaps or confirmed is False):
        cores = len(os.sched_getaffinity(0))
        if not runner.options.chosen:
            small.unshared(cores)
        longest = sorted(small.made, key=lambda each: each.length, reverse=True)
        alone = [e for e in longest if e.question.ranks <= cores and e.cost >= speed.MIN_SECONDS]
        affordable = min(1 + int(allowed / 8 / (analysing + 1e-3)), _MAX_TIMED)
        timed = [e for each in (alone or longest)[:affordable] for e in replica(each).timed(runner)]
    means = [(each.question, _means(watch, first, each)) for each in small.made if watch]
    return Evidence(confirmed, confirmation, small.made, means, largest.limits, timed)


def _make_runs(small: SmallRuns, first: Prediction, runner: Runner, is_timed: bool) -> None:
    question, chosen = small.question, runner.options.chosen
    calls = (first.point_to_point.messages or 0) + (first.collectives.messages or 0)
    work = (first.operations or 0) + _OPERATIONS_IN_A_CALL * calls
    if not (chosen or sizes_of(question)) and work > MAX_FIXED_OPERATIONS:
        raise InputError("it has no size to shrink, and is too large to run here")
    is_exact = first.is_followed and not first.unset
    if chosen or (is_exact and work <= MAX_OPERATIONS and question.ranks <= MAX_RANKS):
        for each in chosen or [question]:
            small.run(each.with_threads(question.threads))
    else:
        small.first()
        if small.made and not is_exact:
            runs_for_a_fit(small, needs_ranks=is_timed or not first.has_counts)
        elif small.made and is_timed:
            small.grow()
    if not small.made or (chosen and small.failures):
        run = small.failures[0]
        why = run.counted.failure.splitlines()[0]
        problem = f"a traced run of `{command_of(run.question)}` failed: {why}"
        if runner.protected and not run.cost:
            problem += ". If it must write outside its folder, give --confirm"
        raise InputError(problem, "check the arguments of --profile", log=runner.attempt.last_log)


def runs_for_a_fit(small: SmallRuns, needs_ranks: bool = True) -> None:
    for_scale_models = small.seconds / 2 if small.tiled else 0
    small.seconds -= for_scale_models
    small.vary(needs_ranks)
    small.grow()
    small.run_all_steps()
    if needs_ranks:
        small.repeat_on_more_ranks()
    small.seconds += for_scale_models
    if needs_ranks and not totals.is_exact(small.question, small.made):
        if small.tiled:
            small.scale_models()
        else:
            small.implicit_scale_models()
            small.vary_nearest()


def _means(watch: Watch | None, first: Prediction, run: Run) -> dict[str, float]:
    """Messages follow the mean of all ranks, and time follows the rank that the others wait for."""
    if not watch:
        return {}
    sending = {each.name for each in first.unknowns if each.in_messages}
    busiest = watch.means(run.counted.busiest) if run.counted.busiest else {}
    return watch.means(run.counted) | {k: e for k, e in busiest.items() if k not in sending}


class _Replica:
    """The model of one run, with the unknowns as they were in it."""

    def __init__(
        self, source: SourceModel, watch: Watch | None, first: Prediction, run: Run
    ) -> None:
        self._source, self._run = source, run
        self._question = replace(run.question, settings=()).with_threads(run.question.threads)
        unreached = dict.fromkeys(watch.probes if watch else (), 0.0)
        self._means = unreached | _means(watch, first, run)
        self.limits: dict[str, float] = {}

    def counts(self) -> Prediction:
        try:
            if self._means and (skeleton := self._source.skeleton(self._question)):
                for name, loops in at_their_limits(skeleton, self._means).items():
                    bounds = (skeleton.point.by_rank(e.at_most or ZERO).max() for e in loops)
                    self.limits[name], self._means[name] = float(max(bounds)), TO_ITS_LIMIT
            return self._source.predict(self._question, Goal.COUNTS, self._means)
        except InputError:  # the analysis expects an error, which the run did not have
            return Prediction(self._question.ranks, self._question.arguments)

    def timed(self, runner: Runner) -> Iterator[speed.Timed]:
        """Yield nothing if the run was too short, or an unknown of it was not watched."""
        measured, counts = runner.run(self._run.question.with_threads(1)), self.counts()
        if measured.failure or measured.computing < speed.MIN_SECONDS or not counts.is_followed:
            return
        modelled = self._source.predict(self._question.with_threads(1), Goal.SECONDS, self._means)
        if modelled.seconds and modelled.times and modelled.times.computation:
            yield speed.Timed(measured.computing, modelled)
