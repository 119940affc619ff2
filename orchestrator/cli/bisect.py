"""`bisect` and `repair`."""

from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

from orchestrator.cli.conduct import Where
from orchestrator.cli.output import ExitStatus, Json, SiteName
from orchestrator.cli.run import FailOn, Prefect, Ray, conclude, start_run

Variant = Annotated[
    str | None,
    Parameter(
        help="A toolchain and flags, such as 'gcc -O3 -ffast-math'.", allow_leading_hyphen=True
    ),
]
Test = Annotated[str | None, Parameter(help="Use only this one of the campaign's tests.")]


def bisect(
    file: Path,
    /,
    *,
    variant: Variant = None,
    level: Annotated[
        Literal["file", "function", "line"] | None,
        Parameter(help="How far to go; function by default."),
    ] = None,
    biggest: Annotated[int | None, Parameter(help="Find only this many, the largest.")] = None,
    search: Annotated[
        Literal["weighted", "halving"] | None, Parameter(help="`halving` is FLiT's, as a control.")
    ] = None,
    test: Test = None,
    json: Json = False,
    fail_on: FailOn = (),
    site: SiteName = "",
    ray: Ray = "",
    prefect: Prefect = "",
) -> int:
    """Find the flags, files, functions or lines that make a variant differ."""
    options = {
        "variant": variant,
        "level": level,
        "biggest": biggest,
        "search": search,
        "test": test,
    }
    return _ask(file, {"kind": "bisect", **options}, json, fail_on, Where(site, True, ray, prefect))


def repair(
    file: Path,
    /,
    *,
    variant: Variant = None,
    test: Test = None,
    json: Json = False,
    fail_on: FailOn = (),
    site: SiteName = "",
    ray: Ray = "",
    prefect: Prefect = "",
) -> int:
    """Take a variant's flags back on just the files that make it differ."""
    return _ask(
        file,
        {"kind": "repair", "variant": variant, "test": test},
        json,
        fail_on,
        Where(site, True, ray, prefect),
    )


def _ask(
    file: Path,
    options: dict[str, str | int | None],
    json: bool,
    fail_on: FailOn,
    where: Where,
) -> int:
    from orchestrator.reporting.describe import run_document

    given = {name: str(value) for name, value in options.items() if value is not None}
    state, outcomes = start_run(file, given, fail_on, where)
    summary = run_document(state)["summary"]
    status = conclude(state, outcomes, json, {"run": state.id, **summary} if summary else None)
    return status if summary.get("built", True) else ExitStatus.BAD_INPUT
