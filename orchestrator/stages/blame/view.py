"""A bisection as text and tables."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence

from orchestrator.model.phrases import counted, some
from orchestrator.model.view import Bar, Bars, Block, Cell, Listing, Note, Remark, Table
from orchestrator.stages.blame.answer import Bisection, Culprit, Level, LevelAnswer, Status

BARS_SHOWN = 6
_MEASURE = "error: the norm over all values, or the tolerance's measure"
_TITLES = {Level.FILE: "Files", Level.FUNCTION: "Functions", Level.LINE: "Lines"}
_VERBS = {
    Status.UNEXPLAINED: ", is unexplained",
    Status.PROGRAM_ERROR: ", shows an error in the program",
}
_STOPS_AT = {Level.FUNCTION: "file", Level.LINE: "function"}


def bisection_view(bisection: Bisection) -> Iterator[Block]:
    subject = f"`{bisection.variant}` against `{bisection.baseline}`, on test {bisection.test}"
    yield Note(f"{subject}{_VERBS.get(bisection.status, '')}: {bisection.message}.")
    if others := bisection.also_explains:
        yield Note(f"The same files explain {counted(len(others), 'other test')}: {some(others)}.")
    yield from (Note(f"\nNote that {remark}.") for remark in bisection.remarks)
    if not (bisection.levels or bisection.culprits):
        return
    if bisection.flags:
        yield Note(f"\nIt still differs with only `{' '.join(bisection.flags)}` added.")
    elif bisection.flags is not None:
        yield Note(
            "\nIt takes none of its own flags: the toolchain, or a flag that it lacks, does it."
        )
    if bisection.undone_by:
        yield Note(f"`{' '.join(bisection.undone_by)}` undoes it.")
    yield from _on_the_source(bisection)
    if not bisection.levels:
        rows = [_row(each)[2:] for each in bisection.culprits]
        yield Table("The error", ("place", "function", "source"), rows)
    for level in bisection.levels:
        yield from _level(level)
    yield from _reconciled(bisection.levels)
    counts = ", ".join(f"{level} {count}" for level, count in bisection.executions_by_level.items())
    yield Note(f"\n{bisection.executions} executions: {counts}.")


def _on_the_source(bisection: Bisection) -> Iterator[Block]:
    culprits = [each for level in bisection.levels for each in level.culprits]
    culprits = culprits or list(bisection.culprits)
    # A file's error holds its functions', so one chart does not have both.
    finest = max((each.level for each in bisection.culprits), key=list(Level).index, default=None)
    alike = [e for e in bisection.culprits if e.level in (finest, Level.LINK, Level.ENVIRONMENT)]
    largest = sorted(alike, key=lambda each: -each.effect)[:BARS_SHOWN]
    if bars := [Bar(_name(e), e.effect, "with others" if e.joint else "alone") for e in largest]:
        which = "each culprit" if len(alike) == len(bars) else f"each of the {len(bars)} largest"
        yield Bars(f"The error that {which} causes in {bisection.variant}", _MEASURE, bars)
    yield from listings(
        culprits, lambda e: f"an error of {e.effect:.3g}{', with others' * e.joint}"
    )


def listings(culprits: Iterable[Culprit], effect: Callable[[Culprit], str]) -> Iterator[Listing]:
    remarks: dict[str, list[Remark]] = {}
    for each in culprits:
        if each.file and each.line:
            is_line = each.level == Level.LINE
            what = "This line" if is_line else short_name(each.function or "")
            text = f"{what} causes {effect(each)}"
            remarks.setdefault(each.file, []).append(Remark(each.line, text, 1 if is_line else 0.3))
    yield from (Listing(file, found, "Blame in") for file, found in remarks.items())


def _reconciled(levels: Sequence[LevelAnswer]) -> Iterator[Note]:
    """Say why the table of files and that of functions name different files."""
    named = {e.level: {each.file for each in e.culprits if each.file} for e in levels}
    files, homes = named.get(Level.FILE), named.get(Level.FUNCTION)
    if files and homes and (included := sorted(homes - files)):
        yield Note(f"\nThe functions of {some(included)} are compiled into the blamed files.")
    elif files and homes and (without := sorted(files - homes)):
        yield Note(f"\nThe search named no function of {some(without)}.")


def _name(culprit: Culprit) -> str:
    return {
        Level.ENVIRONMENT: culprit.source,
        Level.LINK: "the link step",
        Level.FILE: culprit.file or "",
        Level.FUNCTION: short_name(culprit.function or ""),
        Level.LINE: f"{culprit.file}:{culprit.line}",
    }[culprit.level]


def _level(answer: LevelAnswer) -> Iterator[Block]:
    if answer.level == Level.ENVIRONMENT:
        for each in answer.culprits:
            yield Note(f"\nThe variable {each.source} changes the result: it {each.cause}.")
    elif answer.level == Level.LINK:
        for each in answer.culprits:
            how = "beside the variant's objects" if each.joint else f"by {each.effect:.3g}"
            yield Note(f"\nThe link step changes the result {how}: {each.source}.")
    elif answer.culprits:
        title = f"{_TITLES[answer.level]}: {len(answer.culprits)} of {answer.candidates} candidates"
        columns = ["effect", "acts", "place"] + ["function", "source"] * (
            answer.level != Level.FILE
        )
        rows = [_row(each)[: len(columns)] for each in answer.culprits]
        yield Table(title, columns, rows, _caption(answer))
        for each in answer.culprits:
            if each.cause.startswith("calls"):
                yield Note(f"{each.file}:{each.line} {each.cause}.")
    elif answer.remark:
        yield Note(
            f"\nThe search stops at the {_STOPS_AT.get(answer.level, 'link')}: {answer.remark}."
        )


def _row(culprit: Culprit) -> tuple[Cell, ...]:
    place = f"{culprit.file}:{culprit.line}" if culprit.line else culprit.file
    acts = "jointly" if culprit.joint else "alone"
    return culprit.effect, acts, place, short_name(culprit.function or ""), culprit.source


def short_name(function: str) -> str:
    """Drop a function's parameters from its name."""
    return re.sub(r"(?<!operator)\((?!anonymous)(?:[^()]|\([^()]*\))*\)( const)?$", "", function)


def _caption(answer: LevelAnswer) -> str:
    if not answer.verified:
        return f"Not verified: {answer.remark}."
    checked = "Verified: these give the difference, and the others give none."
    if answer.remaining is not None:
        checked = f"Each was verified alone. Others still give an error of {answer.remaining:.3g}."
    if answer.level == Level.LINE:
        checked += " A function's first line stands for what the compiler may do with all of it."
    return checked if answer.faithful else f"{checked} Not faithful: {answer.remark}."
