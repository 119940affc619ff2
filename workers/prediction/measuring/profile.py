"""Measures unknowns in runs of the program, instrumented with a probe for each."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from workers.build.builder import Build, Builder
from workers.errors import InputError
from workers.llvm.codes import Opcode
from workers.llvm.probes import Probes
from workers.llvm.reader import Unit
from workers.prediction.analysis.passes import Question, analyse
from workers.prediction.code.loading import Bitcode, code_of, opened, readable_objects
from workers.prediction.code.lowering import Lowering
from workers.prediction.code.model import Block, Loop
from workers.prediction.code.openmp import without_openmp
from workers.prediction.counts import bounded_loops, summed_over, unknowns_in
from workers.prediction.measuring.running import Counted, Launch, count
from workers.prediction.prediction import TO_ITS_LIMIT
from workers.prediction.skeleton import Origin, Repeat, Skeleton, UnknownKind, communicates
from workers.process.attempt import Attempt

_NEARLY = 0.999


@dataclass(frozen=True, eq=False)
class Watch:
    """A build of the program that has a probe for each of some unknowns."""

    build: Build
    probes: Mapping[str, Sequence[tuple[int, Origin]]]

    def means(self, counted: Counted) -> dict[str, float]:
        """Return each unknown's mean over all ranks, omitting those that the run never reached."""
        values = {}
        for name, origins in self.probes.items():
            ratios = list(_ratios(origins, counted))
            if times := sum(each for _, each in ratios):
                values[name] = sum(total for total, _ in ratios) / times
        return values


@dataclass(frozen=True)
class Watcher:
    """Instruments an open module, once. The skeleton must come from this lowering's code."""

    unit: Unit
    lowering: Lowering
    build: Build
    attempt: Attempt

    def watch(self, skeleton: Skeleton) -> Watch | None:
        unknowns = [each for each in unknowns_in(skeleton) if each.sort is not UnknownKind.VALUE]
        if not unknowns:
            return None
        origins = list(dict.fromkeys(origin for each in unknowns for origin in each.origins))
        with Probes(self.unit, "sweepyard_probe") as probes:
            for number, origin in enumerate(origins):
                _watch(origin, 2 * number, probes, self.lowering)
        return Watch(
            _with_objects(self.build, self.unit.bitcode(), self.attempt),
            {e.name: [(origins.index(origin), origin) for origin in e.origins] for e in unknowns},
        )


def profiled(
    bitcode: Bitcode, build: Build, request: Launch, question: Question, attempt: Attempt
) -> dict[str, float]:
    """Return the unknowns' means in one run."""
    with opened(bitcode, attempt.artifacts.root) as (unit, lowering):
        skeleton = analyse(code_of(bitcode, lowering), question, attempt.workplace.home)
        if not (watch := Watcher(unit, lowering, build, attempt).watch(skeleton)):
            return {}
    counted = count(watch.build, request, attempt)
    if counted.failure:
        raise InputError(counted.failure, "check the profile's arguments", log=attempt.last_log)
    means = watch.means(counted)
    # A loop that only computes is taken always to run to its limit; one that sends stays unknown.
    for name, loops in at_their_limits(skeleton, means).items():
        del means[name]
        means |= {} if any(map(communicates, loops)) else {name: TO_ITS_LIMIT}
    return {name: each for name, each in means.items() if name not in dict(question.settings)}


def at_their_limits(skeleton: Skeleton, means: Mapping[str, float]) -> dict[str, list[Repeat]]:
    """Find the loops that only their own bounds ended in a run, which hides what data would do.

    A loop that is entered with several bounds, as for a warm-up, has their mean.
    """
    skeleton = skeleton.with_values(means)
    point, found = skeleton.point.roughly(), {}
    for name, uses in bounded_loops(skeleton).items():
        entries = trips = 0.0
        for loop, bound, around in uses:
            entries += point.by_rank(summed_over(loop.when * 1.0, around)).sum()
            trips += point.by_rank(summed_over(loop.when * bound * 1.0, around)).sum()
        if entries and means.get(name, -1) >= _NEARLY * trips / entries > 0:
            found[name] = [loop for loop, _, _ in uses]
    return found


def _watch(origin: Origin, number: int, probes: Probes, lowering: Lowering) -> None:
    subject, originals = origin.subject, lowering.originals
    if isinstance(subject, Loop):
        probes.before(originals[subject.header].terminator, number + 1)
        for latch in (each for each in subject.blocks if subject.header in each.successors):
            is_plain = latch.end.opcode is not Opcode.BR or not latch.end.operands
            end = originals[latch].terminator
            probes.before(
                end,
                number,
                1 if is_plain else end.operand(0),
                latch.successors[0] is not subject.header and not is_plain,
            )
    elif isinstance(subject, Block):
        if subject.end.opcode is Opcode.BR and subject.end.operands:
            end = originals[subject].terminator
            probes.before(end, number, end.operand(0), not origin.flag)
    else:
        probes.before(originals[subject], -1 - number)


def _ratios(origins: Iterable[tuple[int, Origin]], counted: Counted) -> Iterator[tuple[int, int]]:
    """Yield each probe's sum, and the number of times that it was reached."""
    for number, origin in origins:
        total, times = (each.get(str(2 * number), 0) for each in (counted.sums, counted.calls))
        if isinstance(origin.subject, Loop):
            times = counted.calls.get(str(2 * number + 1), 0) - total
            total += times * origin.flag
        yield total, times


def _with_objects(build: Build, bitcode: bytes, attempt: Attempt) -> Build:
    """Replace the build's first object by the whole instrumented program, and empty the others."""
    build = without_openmp(build, attempt)
    builder = Builder(build, attempt)
    first, *others = readable_objects(builder)
    whole = builder.translate(first, ["-c", "-O1", "-fno-lto", "-x", "ir"], bitcode)
    empty = builder.translate(first, ["-c", "-fno-lto", "-x", "ir"], b"")
    objects = {first: whole} | dict.fromkeys(others, empty)
    return replace(
        build,
        supplied=tuple((index, attempt.artifacts.keep(each)) for index, each in objects.items()),
    )
