"""Finds the commit behind an event, with the search that finds flags.

A probe is a set of commits, and stands for the newest of them. Each commit tried is a stored run
of just the result in question, so a search that is stopped loses nothing.
"""

import dataclasses
import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from orchestrator.campaign.campaign import Campaign
from orchestrator.engine.prepare import prepare_new, read_section, workplace_of
from orchestrator.kinds.change.commits import SECONDS
from orchestrator.kinds.change.plan import CommitsPlan
from orchestrator.kinds.change.view import Comparison
from orchestrator.launcher.launcher import Launcher
from orchestrator.model.codec import decode, encode
from orchestrator.model.event import RESULT, Cause, Culprit, Event, Incident, Verdict
from orchestrator.model.result import Result
from orchestrator.model.run import RunState, Status
from orchestrator.model.terminal import say
from orchestrator.store import history, queries
from orchestrator.trends.pair import compare_results
from workers.build.copy import in_copy
from workers.errors import InputError, UnfinishedError
from workers.process.attempt import local_attempt
from workers.repository import Repository, fetched
from workers.variability.search.minimise import minimise
from workers.variability.search.oracle import NOTHING, Oracle, Response

MAX_REPEATS = 5
MAX_SEARCHES = 3


@dataclass(frozen=True)
class CommitAnswer:
    culprit: Culprit | None
    problem: str = ""
    """Why there is none."""
    runs: int = 0


class _UntestableError(Exception):
    """Its arguments are the commit, and why."""


def find_commit(launcher: Launcher, event: Event) -> CommitAnswer:
    store = launcher.store
    if event.change.verdict in (Verdict.MACHINE, Verdict.NIGHT_FAILED):
        problem = f"event {event.number} is `{event.change.verdict}`, which no commit is behind"
        raise InputError(problem, "name another")
    good, bad = (queries.definition_of(store, each) for each in (event.last_good, event.first_bad))
    before, after = good.provenance.checkout, bad.provenance.checkout
    if not (before and after) or before.commit == after.commit:
        remedy = f"`sweepyard compare {event.last_good} {event.first_bad}` lists what does differ"
        raise InputError(f"the runs of event {event.number} are not of two commits", remedy)
    if before.dirty or after.dirty:
        problem = (
            f"a run of event {event.number} had uncommitted changes, so it stands for no commit"
        )
        raise InputError(problem, "use `sweepyard compare-commits`")
    file = Path(bad.provenance.campaign_file)
    _, section = read_section(Campaign(file, bad.provenance.options, bad.provenance.campaign))
    top = next((each for each in file.parents if (each / ".git").exists()), None)
    if not (url := section.repository.url if section.repository else top and str(top)):
        raise InputError(f"{file} is in no git repository", "name one under `repository:`")
    within = Path() if section.repository or not top else file.parent.relative_to(top)

    with (
        local_attempt(workplace_of(bad, launcher.home)) as attempt,
        fetched(url, file.parent, attempt, use="search") as repository,
    ):
        subjects = repository.commits_between(before.commit, after.commit)
        is_rerun = event.cause == Cause.CODE and event.change.metric == SECONDS
        tester = (_Racer if is_rerun else _Tester)(launcher, event, repository, within)
        answer = _search(before.commit, subjects, tester)
    if answer.culprit:
        history.blame(store, event.number, answer.culprit)
    return dataclasses.replace(answer, runs=tester.runs)


def _search(good: str, subjects: dict[str, str], tester: "_Tester") -> CommitAnswer:
    every, commits = list(subjects), list(subjects)
    try:
        if not every or not tester.reproduces(good, every[-1]):
            return CommitAnswer(None, "run again now, its two commits do not show the change")
    except _UntestableError as error:
        return CommitAnswer(None, f"commit {error.args[0][:12]} cannot be tried: {error.args[1]}")

    def response(probe: frozenset[int]) -> Response:
        return Response("bad" if probe and tester.is_bad(commits[max(probe)]) else "")

    while True:
        weights = dict.fromkeys(range(len(commits)), 1.0)
        search = minimise(NOTHING, frozenset(weights), weights, lambda got: bool(got.result))
        try:
            (index,) = Oracle(lambda probes: list(map(response, probes))).conduct(search)
        except _UntestableError as error:
            commits.remove(error.args[0])
            continue
        start = every.index(commits[index - 1]) + 1 if index else 0
        skipped = tuple(every[start : every.index(commits[index])])
        return CommitAnswer(Culprit(commits[index], subjects[commits[index]], skipped))


class _Tester:
    def __init__(
        self, launcher: Launcher, event: Event, repository: Repository, within: Path
    ) -> None:
        self.runs = 0
        self._store = store = launcher.store
        self._launcher, self._event = launcher, event
        self._repository, self._within = repository, within
        self._definition = queries.definition_of(store, event.first_bad)
        self._name = f"{event.campaign}, for event {event.number}"
        self._results: dict[str, list[Result]] = {}
        self._ends = ("", "")
        self._outcomes = {
            e.outcome for run in (event.last_good, event.first_bad) for e in self._result_of(run)
        }
        for state in reversed(queries.list_runs(store, name=self._name)):
            if state.status == Status.COMPLETE and (
                checkout := queries.definition_of(store, state.id).provenance.checkout
            ):
                self._results.setdefault(checkout.commit, []).extend(self._result_of(state.id))

    def reproduces(self, good: str, bad: str) -> bool:
        self._ends, change = (good, bad), self._event.change
        if change.metric == RESULT:
            return self.is_bad(bad)
        shift = self._level(bad, 3) - self._level(good, 3)
        return shift / ((change.after or 0) - (change.before or 0)) > 0.5

    def is_bad(self, commit: str) -> bool:
        if self._event.change.metric == RESULT:
            pair = (self._result(self._ends[0], 0), self._result(commit, 0))
            return compare_results(*pair, self._definition.metrics).verdict == Verdict.CHANGED
        good, bad = (self._level(each, 3) for each in self._ends)
        # One run will do if it lands by either end.
        for repeats in range(1, MAX_REPEATS + 1):
            share = (self._level(commit, repeats) - good) / (bad - good)
            if min(abs(share), abs(share - 1)) < 0.25 * min(repeats, 2):
                break
        return share > 0.5

    def _level(self, commit: str, repeats: int) -> float:
        found = [
            self._result(commit, each).metrics.get(self._event.change.metric)
            for each in range(repeats)
        ]
        if not (values := [each.value for each in found if each and math.isfinite(each.value)]):
            raise _UntestableError(commit, f"it gives no {self._event.change.metric}")
        return statistics.median(values)

    def _result(self, commit: str, repeat: int) -> Result:
        results = self._results.setdefault(commit, [])
        if len(results) <= repeat:
            results += self._run(commit)
        if len(results) <= repeat:
            raise _UntestableError(commit, "its run gives no such result")
        # A commit that breaks in some third way says nothing of the change.
        if self._outcomes and results[repeat].outcome not in self._outcomes:
            raise _UntestableError(commit, f"its outcome is {results[repeat].outcome}")
        return results[repeat]

    def _run(self, commit: str) -> list[Result]:
        return self._result_of(self._launch(commit).id)

    def _launch(self, commit: str, **options: object) -> RunState:
        provenance = self._definition.provenance
        self._repository.check_out(commit)
        file, text = Path(provenance.campaign_file), provenance.campaign
        text = in_copy(text, self._repository.url, self._repository.folder)
        campaign = Campaign(file, provenance.options | options, text)
        campaign.folder = self._repository.folder / self._within
        try:
            prepared = prepare_new(campaign, self._launcher.home, fetch=False)
        except InputError as error:
            raise _UntestableError(commit, str(error)) from None
        plan = prepared.kind.narrowed(prepared.plan, self._event.change.parameters)
        if isinstance(plan, CommitsPlan):
            plan = dataclasses.replace(plan, after=commit[:12])
        definition = dataclasses.replace(
            prepared.definition, name=self._name, plan=encode(plan), parent=self._event.first_bad
        )
        self.runs += 1
        state = self._launcher.launch(
            dataclasses.replace(prepared, definition=definition, plan=plan)
        )
        if state.status == Status.INTERRUPTED:
            raise UnfinishedError(f"{state.message}; run this again to carry on")
        return state

    def _result_of(self, run: str) -> list[Result]:
        results = queries.results_of(self._store, queries.find_run(self._store, run))
        return [each for _, each in results if each.parameters == self._event.change.parameters]


class _Racer(_Tester):
    """Times each commit in turn with the last good one, so that a drifting machine cancels."""

    def reproduces(self, good: str, bad: str) -> bool:
        self._ends, self._verdicts = (good, bad), dict[str, bool]()
        return self.is_bad(bad)

    def is_bad(self, commit: str) -> bool:
        if commit not in self._verdicts:
            self._verdicts[commit] = self._is_slower(commit)
        return self._verdicts[commit]

    def _is_slower(self, commit: str) -> bool:
        change = self._event.change
        names = {key: change.parameters[key] for key in ("variant", "test")}
        options = {"kind": "compare-commits", "base": self._ends[0], "functions": False, **names}
        if not (summary := (state := self._launch(commit, **options)).summary):
            raise _UntestableError(commit, state.message)
        for each in decode(summary, Comparison).changes:
            if each.metric == SECONDS and each.parameters.items() <= change.parameters.items():
                if not (each.after and each.before):
                    if each.verdict == Verdict.UNCHANGED:
                        return False
                    raise _UntestableError(commit, each.message)
                whole = math.log((change.after or 1) / (change.before or 1))
                share = math.log(each.after / each.before) / whole
                if each.verdict == Verdict.INCONCLUSIVE and abs(share - 0.5) < 0.25:
                    raise _UntestableError(commit, f"its time is unclear: {each.message}")
                return share > 0.5
        raise _UntestableError(commit, "its test fails")


def find_commits(launcher: Launcher, incidents: Sequence[Incident]) -> None:
    """Search for the commits behind the gravest confirmed slowdowns, and note what stops that."""
    events = [each.event for each in incidents if each.event.change.verdict == Verdict.REGRESSION]
    for event in [each for each in events if each.cause == Cause.CODE][:MAX_SEARCHES]:
        try:
            problem = "" if event.culprit else find_commit(launcher, event).problem
        except (InputError, UnfinishedError) as error:
            problem = str(error)
        if problem:
            say(f"no commit was found for event {event.number}: {problem}")
