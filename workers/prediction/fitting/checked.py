"""Answers from the source where it can, and from small runs where it cannot.

The analysis comes first. Its unknowns are then watched in the runs and fitted, one run confirms or
refutes its counts, and the largest runs set the speed of its loops. If counts are still missing, or
were refuted, the runs' totals are fitted instead.
"""

import shlex
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

from workers.build.builder import Build
from workers.build.program import Program
from workers.errors import InputError
from workers.prediction.analysis.passes import Question
from workers.prediction.counts import sites_of
from workers.prediction.figures import HANG, THREADS, Goal, SourceModel
from workers.prediction.fitting import speed, totals
from workers.prediction.fitting.laws import Estimate
from workers.prediction.fitting.runs import MAX_RANKS, Run, SmallRuns
from workers.prediction.fitting.sizes import sizes_of, tiled_sizes
from workers.prediction.fitting.unknowns import UNSEEN, estimates
from workers.prediction.measuring import confirming
from workers.prediction.measuring.building import build_of
from workers.prediction.measuring.confining import paths_to_protect
from workers.prediction.measuring.profile import Watch, Watcher, at_their_limits
from workers.prediction.measuring.running import Counted, CountingProgram
from workers.prediction.measuring.target import Target
from workers.prediction.prediction import TO_ITS_LIMIT, Basis, Prediction
from workers.prediction.symbolic.terms import ZERO, subterms
from workers.process.attempt import Attempt
from workers.process.machine import this_machine

MAX_OPERATIONS = 2e8
"""A question with no more work than this is run as it is."""
MAX_FIXED_OPERATIONS = 2e10
"""A program that has no size to shrink is run only up to this."""
_MAX_TIMED = 3
_PATIENCE = 0.25
"""The share of all the time after which a run that should be short is taken to hang."""


@dataclass(frozen=True)
class RunOptions:
    seconds: float
    """For all runs together, less what the analysis takes."""
    chosen: Sequence[Question] = ()
    is_allowed: bool = False
    """Whether the program may write outside its folder, and start commands."""


class CheckedModel:
    """Makes its runs for one question, and then answers any. `target` builds it for timing."""

    def __init__(
        self,
        source: SourceModel,
        watcher: Watcher | None,
        program: Program,
        target: Target,
        options: RunOptions,
        attempt: Attempt,
    ) -> None:
        self.source, self._watcher, self._program = source, watcher, program
        self._target, self._options, self._attempt = target, options, attempt
        self.runs: list[Run] = []
        self._watch: Watch | None = None
        self._timed: list[speed.Timed] = []
        self._plain_runs: list[Run] = []
        self._verdict: tuple[bool | None, str] = None, ""
        self._protected: Sequence[str] = ()
        self._limits: dict[str, float] = {}

    def check(self, question: Question) -> None:
        start = time.process_time()
        first = self.source.predict(question, Goal.COUNTS)
        # A program that was followed is analysed once more, to confirm it.
        analysing = (time.process_time() - start) * (1 + first.is_followed)
        seconds = max(self._options.seconds - analysing, self._options.seconds / 3)
        try:
            self._make_runs(question, first, seconds)
        except InputError as error:
            if self._options.chosen:
                raise
            self._verdict = None, f"Not confirmed: {error.problem}."
            return
        largest = max(self.runs, key=lambda each: each.cost)
        if not first.is_followed:
            self._verdict = None, "Not confirmed: the source could not be followed to the end."
        else:
            modelled = self._modelled(largest, Goal.COUNTS)
            run = f"a traced run of `{_command(largest.question)}`"
            self._verdict = confirming.verdict(modelled, largest.counted, run)
            affordable = int(self._options.seconds / 4 / (analysing + 1e-3))
            if self._verdict[0] is False and not self._options.chosen:
                self._fit()
            self._time(first, min(1 + affordable, _MAX_TIMED))

    def predict(self, question: Question, goal: Goal = Goal.SECONDS) -> Prediction:
        confirmed, confirmation = self._verdict
        found = self._from_source(question, goal)
        runs, platform = self.runs, self.source.platform
        if runs:
            found = totals.with_fitted_counts(found, question, runs, is_refuted=confirmed is False)
        is_serial = all(each.value == 1 for each in found.unknowns if each.name == THREADS)
        is_open = found.has_counts and not any(each.what == HANG for each in found.gaps)
        if platform and self._is_timed and is_serial and is_open and found.seconds is None and runs:
            found = totals.with_fitted_seconds(found, question, self._plain(), platform)
        commands = [_command(each.question, question) for each in runs]
        return replace(found, confirmed=confirmed, confirmation=confirmation, runs=commands)

    def measure(self, question: Question) -> Counted:
        """Run the optimised build, which has no probes, unless that was a small run already."""
        done = self._plain_runs if self._watch else self.runs
        found = next((each.counted for each in done if each.question == question), None)
        return found or self._run(self._optimised, question)

    @property
    def _is_timed(self) -> bool:
        """Whether runs here say anything of the calibration's processor."""
        platform = self.source.platform
        return bool(platform and platform.cpu == this_machine().cpu)

    def _make_runs(self, question: Question, first: Prediction, seconds: float) -> None:
        options = self._options
        if not (options.chosen or options.is_allowed):
            self._protected = paths_to_protect(self.source.code, self._attempt)
        is_fixed = not (options.chosen or sizes_of(question))
        if is_fixed and (first.operations or 0) > MAX_FIXED_OPERATIONS:
            raise InputError("it has no size to shrink, and is too large to run here")
        skeleton = self.source.skeleton(question)
        if self._watcher and skeleton and first.is_followed:
            self._watch = self._watcher.watch(skeleton)
        program = self._counting(self._watch.build) if self._watch else self._optimised
        self._small = small = SmallRuns(question, partial(self._run, program), seconds)
        is_exact = first.is_followed and not first.unset
        is_small = is_exact and (first.operations or 0) <= MAX_OPERATIONS
        if options.chosen or (is_small and question.ranks <= MAX_RANKS):
            small.chosen(options.chosen or [question])
        else:
            small.first()
            if small.made and not is_exact:
                self._fit(needs_ranks=not first.has_counts or self._is_timed)
            elif small.made and self._is_timed:
                small.grow()
        if not small.made or (options.chosen and small.failures):
            run = small.failures[0]
            problem = f"a traced run of `{_command(run.question)}` failed: {run.counted.failure}"
            remedy = "check the arguments of --profile"
            problem = problem.splitlines()[0]
            if self._protected:
                problem += ". If it must write outside its folder, give --confirm"
            raise InputError(problem, remedy, log=self._attempt.last_log)
        self.runs = small.made

    def _fit(self, needs_ranks: bool = True) -> None:
        """Make the runs that a fit needs, keeping half of the time for any scale models."""
        small = self._small
        kept = small.seconds / 2 if tiled_sizes(small.question) else 0
        small.seconds -= kept
        small.vary(needs_ranks)
        small.grow()
        small.seconds += kept
        if not totals.is_exact(small.question, small.made):
            small.scale_models()

    @cached_property
    def _optimised(self) -> CountingProgram:
        target = self._target
        return self._counting(
            build_of(self._program, target.toolchain, target.flags, self._attempt)
        )

    def _counting(self, build: Build) -> CountingProgram:
        return CountingProgram(
            build, replace(self._target, toolchain=build.toolchain), self._attempt
        )

    def _run(self, program: CountingProgram, question: Question) -> Counted:
        share = 30 if self._options.chosen else _PATIENCE if sizes_of(question) else 1
        return program.run(question, share * self._options.seconds, True, self._protected)

    def _plain(self, most: int = 0) -> list[Run]:
        """Return the runs of the optimised build, the longest first."""
        runs = sorted(self.runs, key=lambda each: -each.cost)[: most or None]
        if not self._watch:
            return runs
        done = [each.question for each in self._plain_runs]
        for question in (each.question for each in runs if each.question not in done):
            self._plain_runs.append(Run(question, self.measure(question)))
        return [each for each in self._plain_runs[: most or None] if not each.counted.failure]

    def _means(self, run: Run) -> tuple[dict[str, float], dict[str, float]]:
        """Return the unknowns as they were in a run, and the bounds to which loops ran."""
        watched = next(each for each in self.runs if each.question == run.question)
        means = self._watch.means(watched.counted) if self._watch else {}
        if not (means and (skeleton := self.source.skeleton(_serial(run.question)))):
            return means, {}
        limits = {
            name: max(float(skeleton.point.by_rank(e.at_most or ZERO).max()) for e in loops)
            for name, loops in at_their_limits(skeleton, means).items()
        }
        return means | dict.fromkeys(limits, TO_ITS_LIMIT), limits

    def _modelled(self, run: Run, goal: Goal) -> Prediction:
        """Predict for a run, with the unknowns as they were in it."""
        question = _serial(run.question)
        try:
            means, limits = self._means(run)
            self._limits = limits if goal is Goal.COUNTS else self._limits
            found = self.source.predict(question, goal, means)
            unseen = {e.name: 0.0 for e in found.unset if not e.in_messages}
            is_untimed = goal is Goal.SECONDS and unseen
            return self.source.predict(question, goal, unseen | means) if is_untimed else found
        except InputError:  # the analysis expects an error, which the run did not have
            return Prediction(question.ranks, question.arguments)

    def _time(self, first: Prediction, count: int) -> None:
        sleeps = any("sleep" in each.operations for each in first.loops)
        if not self._is_timed or sleeps or first.gaps or self._verdict[0] is False:
            return
        for run in self._plain(count):
            if run.counted.computing >= speed.MIN_SECONDS:
                modelled = self._modelled(run, Goal.SECONDS)
                if modelled.seconds and modelled.times and modelled.times.computation:
                    self._timed.append(speed.Timed(run.counted.computing, modelled))

    def _from_source(self, question: Question, goal: Goal) -> Prediction:
        factor = speed.slowdown(self._timed) if self._timed else 1
        ask = partial(self.source.predict, question, slowdown=factor)
        fitted = self._estimates(question)
        found = ask(goal, {name: each.value for name, each in fitted.items()})
        if fitted:
            found = _with_estimates(found, fitted)
            felt = (fitted.get(e.name) for e in found.unknowns if e.in_messages or self._timed)
            is_loose = any(e and e.interval and e.interval[0] != e.interval[1] for e in felt)
            ends = [ask(Goal.SECONDS, _ends(fitted, end)) for end in (0, 1) if is_loose]
            intervals = _spanned([found, *ends])
            for each in (e for e in found.unknowns if e.fit and not e.interval and e.value):
                intervals = {
                    k: e for k, e in intervals.items() if k != "seconds" and not each.in_messages
                }
            found = replace(found, intervals=intervals)
        return speed.with_interval(found, self._timed)

    def _estimates(self, question: Question) -> dict[str, Estimate]:
        if not (self._watch and self.runs):
            return {}
        ask = partial(self.source.predict, question, Goal.COUNTS)
        if not (skeleton := self.source.skeleton(question)):
            return {}
        observed = [(each.question, self._watch.means(each.counted)) for each in self.runs]
        found = estimates(skeleton, question, observed, self._limits)
        # What no run reached stays unknown if the question's messages do depend on it.
        sent = subterms(*(t for e in sites_of(skeleton.nodes) for t in (e.calls, e.bytes)))
        names = (skeleton.unknowns[each].name for each in sent if each in skeleton.unknowns)
        unseen = [name for name in names if found.get(name) is UNSEEN]
        values = {name: each.value for name, each in found.items()}
        if unseen and ask(values).sites != ask(values | dict.fromkeys(unseen, 1)).sites:
            return {name: each for name, each in found.items() if name not in unseen}
        return found


def _serial(question: Question) -> Question:
    return replace(question, settings=((THREADS, 1),))


def _ends(fitted: Mapping[str, Estimate], end: int) -> dict[str, float]:
    return {name: e.interval[end] if e.interval else e.value for name, e in fitted.items()}


def _with_estimates(found: Prediction, fitted: Mapping[str, Estimate]) -> Prediction:
    unknowns = [
        replace(each, fit=fitted[each.name].formula, interval=fitted[each.name].interval)
        if each.name in fitted
        else each
        for each in found.unknowns
    ]
    in_messages = any(each.fit and each.in_messages for each in unknowns)
    basis = Basis.PARTLY_FITTED if in_messages else Basis.DERIVED
    return replace(found, unknowns=unknowns, counts_basis=basis, seconds_basis=Basis.PARTLY_FITTED)


def _spanned(predictions: Sequence[Prediction]) -> dict[str, tuple[float, float]]:
    columns = {
        name: [each.figures[name] for each in predictions] for name in predictions[0].figures
    }
    known = {name: [e for e in found if e is not None] for name, found in columns.items()}
    return {name: (min(e), max(e)) for name, e in known.items() if len(e) == len(predictions)}


def _command(run: Question, asked: Question | None = None) -> str:
    """Describe a run, and the numbers in which its input files differ from the question's."""
    command = shlex.join(["mpirun", "-n", str(run.ranks), "program", *run.arguments])
    own, given = (sizes_of(replace(each, arguments=())) for each in (run, asked or run))
    changed = ", ".join(f"{name}={size}" for name, size in own.items() if size != given.get(name))
    return f"{command}  # {changed}" if changed else command
