"""`predict`."""

import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from orchestrator.cli.destination import write_text
from orchestrator.cli.output import Json, print_json
from orchestrator.cli.predict_options import (
    check_output,
    chosen_platform,
    input_files,
    rank_counts,
    seconds_in,
    settings_in,
    share_in,
)
from orchestrator.model.settings import Settings
from orchestrator.model.terminal import say
from workers.errors import InputError

if TYPE_CHECKING:
    from workers.prediction.analysis.passes import Question
    from workers.prediction.prediction import Prediction

Words = Annotated[str, Parameter(allow_leading_hyphen=True)]


def predict(
    *files: str,
    ranks: str,
    flags: Words = "",
    clang: str = "",
    compiler: str = "",
    platform: str = "",
    set: tuple[str, ...] = (),
    input: tuple[Path, ...] = (),
    profile: Annotated[tuple[str, ...], Parameter(allow_leading_hyphen=True)] = (),
    profile_ranks: str = "",
    exact: bool = False,
    python: Path | None = None,
    html: Path | None = None,
    strong: bool = False,
    weak: int | None = None,
    over: str = "",
    efficiency: str = "",
    confirm: Annotated[bool | None, Parameter(negative="--no-confirm")] = None,
    timeout: str = "60s",
    json: Json = False,
) -> None:
    """Predict an MPI program's messages and run time from its source.

    Parameters
    ----------
    files
        C, C++ and Fortran files, or one campaign file or compile_commands.json. After `--`, the
        program's own arguments.
    ranks
        How many.
    flags
        For compiling, such as '-Iinclude -DN=4'.
    clang
        The one to read the program with, such as clang-19.
    compiler
        The one to build it with for small runs, with its flags. Default: cc -O2.
    platform
        A calibration, by its name, its run or its file. Default: the newest.
    set
        An unknown's value, as NAME=VALUE.
    input
        A file that the program reads from its working folder.
    profile
        The arguments of a small run, in place of those that are chosen. It may be repeated.
    profile_ranks
        For those runs, such as 2,4,8. Default: 2.
    exact
        Show every count as an exact formula.
    python
        Write the model to this file, as a Python function.
    html
        Write all that is shown, with its plots, as one page that needs no other file.
    strong
        Show how this problem scales.
    weak
        Show how it scales when the argument at this position, from 1, grows with the ranks.
    over
        The rank counts for those, such as 1,8,27. Default: the powers of two up to --ranks.
    efficiency
        Say where the efficiency of scaling falls below this. Default: 50%.
    confirm
        Let small runs write outside their folder, and start commands; or make none.
    timeout
        An analysis gets a third of it, and then answers with what it has. Runs get more.
    """
    from orchestrator.cli.draw import draw
    from orchestrator.kinds.predict.here import Sources, model_here
    from orchestrator.kinds.predict.view import whole_view
    from workers.prediction import scaling
    from workers.prediction.analysis.passes import Question
    from workers.prediction.figures import Goal
    from workers.prediction.fitting.runner import RunOptions

    sources, arguments = _split(files)
    (count,) = rank_counts(ranks, "--ranks", 1)
    powers = sorted({count, *(1 << shift for shift in range(count.bit_length()))})
    counts = rank_counts(over, "--over") if over else powers
    threshold, given = share_in(efficiency or "50%"), settings_in(set)
    chosen = _small_runs(profile, profile_ranks, input)
    if weak is not None and not 1 <= weak <= len(arguments):
        remedy = "give the position, from 1, of the size among the words after `--`"
        raise InputError(f"there is no argument {weak}", remedy, "--weak")
    check_output(python, ".py", "--python")
    check_output(html, ".html", "--html")
    seconds, settings = seconds_in(timeout), Settings.from_environment()
    calibration = chosen_platform(platform, settings)

    question = Question(count, arguments, tuple(given.items()), input_files(input, arguments))
    is_run = confirm is not False or bool(chosen)
    runs = RunOptions(0.75 * seconds, chosen, bool(confirm)) if is_run else None
    program, tables = Sources(sources, flags, clang, compiler), {}
    limit = seconds / 3 if is_run else seconds
    with model_here(program, question, calibration, runs, limit, settings.home) as (
        model,
        question,
    ):
        prediction = model.predict(question, Goal.FORMULAS)
        _check_names(given, prediction)
        if strong or ((over or efficiency) and not weak):
            tables["strong"] = scaling.strong(model.predict, question, counts, threshold)
        if weak:
            tables["weak"] = scaling.weak(model.predict, question, weak - 1, counts, threshold)
    blocks = list(whole_view(prediction, calibration, tables, exact))
    if python and not prediction.formulas.python:
        say(f"warning: {python} is not written, since the source gave no exact formulas")
    if python and prediction.formulas.python:
        write_text(python, prediction.formulas.python)
    if html:
        from orchestrator.dashboard.standalone import page_of

        write_text(html, page_of(f"Prediction for {sources[0].name}", blocks, settings.home))
    if json:
        print_json(prediction.document(calibration.name if calibration else None) | tables)
    else:
        draw(blocks)


def _small_runs(profiles: Sequence[str], ranks: str, inputs: Sequence[Path]) -> list["Question"]:
    from workers.prediction.analysis.passes import Question
    from workers.process import template

    if ranks and not profiles:
        raise InputError("there is no run to profile", "add --profile ARGS", "--profile-ranks")
    return [
        Question(count, words, (), input_files(inputs, words))
        for words in (tuple(template.split(each)) for each in profiles)
        for count in rank_counts(ranks or "2", "--profile-ranks")
    ]


def _split(words: Sequence[str]) -> tuple[list[Path], tuple[str, ...]]:
    """The parser hands over what follows `--` along with what stands before it."""
    own = len(words) - (len(sys.argv) - 1 - sys.argv.index("--") if "--" in sys.argv else 0)
    return [Path(each) for each in words[:own]], tuple(words[own:])


def _check_names(given: Iterable[str], prediction: "Prediction") -> None:
    from orchestrator.campaign.fields import suggest

    known = [each.name for each in prediction.unknowns]
    for name in given:
        if name not in known:
            say(f"warning: --set {name} is of no use here; {suggest(name, known)}")
