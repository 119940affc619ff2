"""`bisect`, `repair` and `digits`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

from orchestrator.campaign.campaign import Campaign
from orchestrator.cli.output import ExitStatus, FailOn, Json, Where
from orchestrator.cli.run import conclude, start_run
from orchestrator.model.site import ANYWHERE
from orchestrator.reporting.describe import answer_document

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
    where: Where = ANYWHERE,
) -> int:
    search_keys = {"level": level, "biggest": biggest, "search": search}
    options = {"kind": "bisect", "variant": variant, "test": test, **search_keys}
    return _ask(file, options, json, fail_on, where)


def repair(
    file: Path,
    /,
    *,
    variant: Variant = None,
    test: Test = None,
    json: Json = False,
    fail_on: FailOn = (),
    where: Where = ANYWHERE,
) -> int:
    return _ask(file, {"kind": "repair", "variant": variant, "test": test}, json, fail_on, where)


def digits(
    file: Path,
    /,
    *,
    test: Test = None,
    biggest: Annotated[
        int | None, Parameter(help="How many culprits to find; 3 by default.")
    ] = None,
    json: Json = False,
    fail_on: FailOn = (),
    where: Where = ANYWHERE,
) -> int:
    return _ask(file, {"kind": "digits", "test": test, "biggest": biggest}, json, fail_on, where)


def _ask(
    file: Path, options: Mapping[str, object], json: bool, fail_on: FailOn, where: Where
) -> int:
    state, outcomes = start_run(Campaign(file, options), fail_on, where)
    status = conclude(state, outcomes, json, answer := answer_document(state))
    return status if answer.get("built", True) else ExitStatus.BAD_INPUT
