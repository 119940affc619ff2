"""Answers from the source where it can, and from small runs where it cannot.

The source's unknowns are fitted to the runs. If counts are still missing, or were refuted, the
runs' totals are fitted instead.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from workers.prediction.analysis.passes import Question
from workers.prediction.figures import HANG, Goal, SourceModel, whole_minutes
from workers.prediction.fitting import speed, totals
from workers.prediction.fitting.evidence import Evidence
from workers.prediction.fitting.extrapolation import Extrapolation
from workers.prediction.fitting.runner import Runner, command_of
from workers.prediction.fitting.runs import Run
from workers.prediction.fitting.unknowns import NEVER_TAKEN, UNSEEN, estimates
from workers.prediction.measuring.confirming import MEANS_TOLERANCE, misses_calls
from workers.prediction.prediction import Basis, Interval, Prediction, Remark


@dataclass(frozen=True)
class CheckedModel:
    """Its runs, if any, were made for one question, and it answers all."""

    source: SourceModel
    evidence: Evidence = field(default_factory=Evidence)
    runner: Runner | None = None

    def predict(self, question: Question, goal: Goal = Goal.SECONDS) -> Prediction:
        evidence, found = self.evidence, self._from_source(question, goal)
        if evidence.confirmed is False:
            found = found.without_figures()
        if self.runner and evidence.runs and self._runs_can_tell(found):
            found = _with_totals(found, question, evidence.runs)
            found = self._with_fitted_seconds(found, question, self.runner)
        return replace(
            _with_room(found),
            confirmed=evidence.confirmed,
            confirmation=evidence.confirmation,
            runs=[command_of(each.question, question) for each in evidence.runs],
        )

    def _runs_can_tell(self, found: Prediction) -> bool:
        threads, ran_with = found.threads, self.evidence.runs[0].question.threads
        lacks_threads = threads and threads.in_messages and threads.value != ran_with
        return not (lacks_threads or misses_calls(self.source.code, found))

    def _with_fitted_seconds(
        self, found: Prediction, question: Question, runner: Runner
    ) -> Prediction:
        platform = self.source.platform if self.source.is_of_this_processor else None
        is_serial = not found.threads or found.threads.value == 1
        may_end = not any(each.what == HANG for each in found.gaps)
        if not (platform and is_serial and may_end and found.has_counts and found.seconds is None):
            return found
        plain = [Run(each.question, runner.run(each.question)) for each in self.evidence.runs]
        runs = [each for each in plain if not each.counted.failure]
        return totals.with_fitted_seconds(found, question, runs, platform) if runs else found

    def _from_source(self, question: Question, goal: Goal) -> Prediction:
        timed, fitted = self.evidence.timed, self._estimates(question)
        bounded = partial(speed.with_interval, timed=timed, platform=self.source.platform)
        ask = partial(self.source.predict, question, slowdown=speed.slowdown(timed) if timed else 1)
        found = ask(goal, {name: each.value for name, each in fitted.items()})
        if not fitted:
            return bounded(found)
        found = _with_estimates(found, fitted)
        felt = [each for each in found.unknowns if each.fit and (each.in_messages or found.times)]
        is_loose = any(each.interval and each.interval[0] != each.interval[1] for each in felt)
        ends = [ask(Goal.SECONDS, _ends(fitted, end)) for end in (0, 1) if is_loose]
        found = bounded(replace(found, intervals=_spanned([found, *ends])))
        guesses = [each for each in felt if each.value and not each.interval]
        if any(each.in_messages for each in guesses):
            return replace(found, intervals={})
        kept = {name: each for name, each in found.intervals.items() if name != "seconds"}
        return replace(found, intervals=kept) if guesses else found

    def _estimates(self, question: Question) -> dict[str, Extrapolation]:
        evidence = self.evidence
        if not (evidence.means and (skeleton := self.source.skeleton(question))):
            return {}
        found = estimates(skeleton, question, evidence.means, evidence.limits)
        if not (unseen := [name for name, each in found.items() if each is UNSEEN]):
            return found
        # What no run reached stays unknown if the question's messages do depend on it.
        ask = partial(self.source.predict, question, Goal.COUNTS)
        values = {name: each.value for name, each in found.items()}
        without = ask(values)
        unseen = [
            each.name for each in without.unknowns if each.in_messages and each.name in unseen
        ]
        if unseen and without.sites != ask(values | dict.fromkeys(unseen, 1)).sites:
            return {name: each for name, each in found.items() if name not in unseen}
        return found


def _with_room(found: Prediction) -> Prediction:
    """A time limit should not end a run that is within the interval."""
    if not (found.times and "seconds" in found.intervals):
        return found
    limit = max(found.times.time_limit, whole_minutes(found.intervals["seconds"][1]))
    return replace(found, times=replace(found.times, time_limit=limit))


def _with_totals(found: Prediction, question: Question, runs: Sequence[Run]) -> Prediction:
    """The totals cannot show a send that the source has and that no run made."""
    fitted = totals.with_fitted_counts(found, question, runs)
    unmade = [e for e in found.unknowns if e.in_messages and e.fit == NEVER_TAKEN.formula]
    if fitted is found or not unmade:
        return fitted
    intervals = {
        name: (low, max(high, found.intervals.get(name, (0, 0))[1]))
        for name, (low, high) in fitted.intervals.items()
    }
    notes = [Remark(e.file, e.line, "no run took this branch, which may send") for e in unmade]
    return replace(fitted, intervals=intervals, notes=[*fitted.notes, *notes])


def _ends(fitted: Mapping[str, Extrapolation], end: int) -> dict[str, float]:
    return {name: e.interval[end] if e.interval else e.value for name, e in fitted.items()}


def _with_estimates(found: Prediction, fitted: Mapping[str, Extrapolation]) -> Prediction:
    unknowns = [
        replace(each, fit=fitted[each.name].formula, interval=fitted[each.name].interval)
        if each.name in fitted
        else each
        for each in found.unknowns
    ]
    in_messages = any(each.fit and each.in_messages for each in unknowns)
    basis = Basis.PARTLY_FITTED if in_messages else Basis.DERIVED
    return replace(found, unknowns=unknowns, counts_basis=basis, seconds_basis=Basis.PARTLY_FITTED)


def _spanned(predictions: Sequence[Prediction]) -> dict[str, Interval]:
    columns = {
        name: [each.figures[name] for each in predictions] for name in predictions[0].figures
    }
    known = {name: [e for e in found if e is not None] for name, found in columns.items()}
    spans = {name: (min(e), max(e)) for name, e in known.items() if len(e) == len(predictions)}
    slack = {name: 1 + MEANS_TOLERANCE if low < high else 1 for name, (low, high) in spans.items()}
    spans = {name: (low / slack[name], high * slack[name]) for name, (low, high) in spans.items()}
    return {k: e if k == "seconds" else (round(e[0]), round(e[1])) for k, e in spans.items()}
