"""What tuning comes to, and how it is shown."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from orchestrator.model.phrases import counted, interval_text, some
from orchestrator.model.view import Block, Code, Note, Point, Scatter, Table


@dataclass(frozen=True)
class Gain:
    speedup: float
    interval: tuple[float, float]


@dataclass(frozen=True)
class Best:
    variant: str
    speedup: float
    interval: tuple[float, float]
    """Over the baseline, from runs that took no part in the search."""
    outcome: str
    over_release: Gain | None = None
    held_back: Gain | None = None
    """Over the baseline, on the tests that the search did not time."""
    flags: dict[str, float | None] = field(default_factory=dict)
    """Those that matter, each with its share of what they gain together, if that is known."""
    files: list[str] = field(default_factory=list)
    """If its flags are only for these files, which; the others get -O2."""
    strict_files: list[str] = field(default_factory=list)
    strict_flags: str = ""
    """Files that cannot take all its flags, and those that they get."""
    system: str = ""
    fragment: str = ""
    """For the project's own build system, which has been tried with it."""


@dataclass(frozen=True)
class TuneSummary:
    baseline: str
    release: str
    best: Best | None
    builds: int
    distinct_builds: int
    hot_files: dict[str, float]
    points: list[Point]
    """Each candidate's error, and its speed-up in the search."""
    remarks: list[str]
    tolerance: float | None = None
    noise: float | None = None
    """Both as norms, like the errors."""


def view_of(summary: TuneSummary) -> Iterator[Block]:
    tried = f"{counted(summary.builds, 'build')} ({summary.distinct_builds} distinct)"
    if not (best := summary.best):
        yield Note(f"Nothing beats `{summary.baseline}` and gives its numbers, in {tried}.")
    else:
        yield Note(f"`{best.variant}` is the fastest right build ({best.outcome}), in {tried}.")
        yield from _winner(best, summary)
    if len({(each.x, each.y) for each in summary.points}) > 1:
        yield from _charts(summary)
    if summary.hot_files:
        yield Note(
            f"\nThe time goes to {some([f'{n} ({s:.0%})' for n, s in summary.hot_files.items()])}."
        )
    yield from (Note(f"\nNote that {remark}.") for remark in summary.remarks)


def _charts(summary: TuneSummary) -> Iterator[Block]:
    right = [each for each in summary.points if each.marked]
    front = _records(sorted(right, key=lambda each: (each.x, -each.y)))
    yield Scatter(
        "Speed-up in the search against error",
        "error (norm)",
        "speed-up",
        [replace(each, marked=each in front) for each in summary.points],
        logarithmic_x=True,
        marked_label="Pareto front of the right builds",
        best=summary.best.variant if summary.best else "",
        limit=summary.tolerance,
        noise=summary.noise,
        lengthy=len({each.x for each in summary.points}) == 1,
    )
    leaders = _records(right)
    in_turn = [replace(e, x=e.result or 0, marked=e in leaders) for e in summary.points]
    yield Scatter(
        "The search", "build", "speed-up", in_turn, marked_label="the best so far", lengthy=True
    )


def _records(points: list[Point]) -> list[Point]:
    """Keep those that are faster than all before them."""
    return [each for n, each in enumerate(points) if all(each.y > e.y for e in points[:n])]


def _winner(best: Best, summary: TuneSummary) -> Iterator[Block]:
    gains = {
        f"the baseline, {summary.baseline}": Gain(best.speedup, best.interval),
        f"the release build, {summary.release}": best.over_release,
        "the baseline, on the held-back tests": best.held_back,
    }
    rows = [
        (name, round(g.speedup, 3), interval_text(g.interval)) for name, g in gains.items() if g
    ]
    yield Table(
        "Timed again, in fresh runs", ("against", "speed-up", "95% interval"), rows, headline=True
    )
    if best.flags:
        shares = [
            (flags, "not measured" if share is None else f"{share:.0%}")
            for flags, share in best.flags.items()
        ]
        yield Table("The flags that matter", ("flags", "share of their gain"), shares)
    if best.files:
        yield Note(f"\nThose flags are for {some(best.files, 20)} and the link; the rest get -O2.")
    if best.strict_files:
        yield Note(f"\n{some(best.strict_files, 20)} must have only `{best.strict_flags}`.")
    if best.fragment:
        yield Code(f"For {best.system}; your build was tried with it", best.fragment)
