"""From a `command` campaign's text to the plan that a run stores."""

import dataclasses
import math
import os
import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from decimal import Decimal

from pydantic_core import PydanticCustomError

from orchestrator.campaign.campaign import Campaign
from orchestrator.campaign.fields import suggest, whole_number
from orchestrator.campaign.inputs import (
    InputFinder,
    check_environment,
    check_names,
    checked_template,
)
from orchestrator.kinds.command.matrix import Matrix, Values, spelled
from orchestrator.kinds.command.section import CommandCampaign, ParameterSection
from orchestrator.model.result import Direction, Metric
from workers.errors import InputError
from workers.process.attempt import Attempt
from workers.process.folder import Files
from workers.process.shell import PLACEHOLDER
from workers.process.template import Template

MAX_TRIALS = 100_000_000
MAX_SAMPLE = 2_000_000
MAX_REPEATS = 10_000
MAX_FACTORS = 10_000

BUILT_IN_METRICS = {
    "seconds": Metric("s", Direction.LOWER),
    "peak_bytes": Metric("B", Direction.LOWER),
}


@dataclass(frozen=True)
class Amount:
    """Cores or GPUs per trial: a number, or the parameter that gives it."""

    most: int
    place: str
    parameter: str = ""

    def of(self, values: Mapping[str, str]) -> int:
        return whole_number(values[self.parameter]) if self.parameter else self.most


@dataclass(frozen=True)
class CommandPlan:
    matrix: Matrix
    command: Template
    environment: dict[str, str]
    files: Files
    inputs: tuple[str, ...]
    timeout: float
    repeats: int
    patterns: dict[str, str]
    metrics: dict[str, Metric]
    cores: Amount
    gpus: Amount
    node_type: str
    node_type_place: str
    results_file: str = ""


def make_plan(section: CommandCampaign, campaign: Campaign, attempt: Attempt) -> CommandPlan:
    matrix = _matrix(section, campaign)
    with campaign.at("command"):
        command = checked_template(section.command, matrix.parameters)
        for name in command.names:
            for value in matrix.parameters[name].listed:
                command.check_value(value)
    check_environment(section, campaign, matrix.parameters)
    for name in section.metrics.keys() & BUILT_IN_METRICS.keys():
        place = campaign.place("metrics", name)
        raise InputError(f"`{name}` is always measured", "give yours another name", place)
    if results_file := section.results and os.path.normpath(section.results):
        section = section.model_copy(update={"files": [*section.files, results_file]})
    return CommandPlan(
        matrix=matrix,
        command=command,
        environment=section.environment,
        files=InputFinder(campaign, (), matrix.parameters, attempt).files(section, command),
        inputs=tuple(section.inputs),
        timeout=section.timeout,
        repeats=section.repeats,
        patterns={name: each.pattern for name, each in section.metrics.items() if each.pattern},
        metrics={name: Metric(m.unit, m.better) for name, m in section.metrics.items()},
        cores=_amount(section.cores, 1, matrix, campaign.place("cores")),
        gpus=_amount(section.gpus, 0, matrix, campaign.place("gpus")),
        node_type=section.node_type,
        node_type_place=campaign.place("node_type"),
        results_file=results_file,
    )


def _matrix(section: CommandCampaign, campaign: Campaign) -> Matrix:
    parameters = {}
    for name, parameter in section.parameters.items():
        with campaign.at("parameters", name):
            parameters[name] = _values(name, parameter)
    with campaign.at("zip"):
        axes = _axes(parameters, section.zip)
    exclusions = []
    for index, rule in enumerate(section.exclude):
        with campaign.at("exclude", index):
            exclusions.append(_exclusion(rule, parameters, axes))
    matrix = Matrix(parameters, axes, tuple(exclusions))

    with campaign.at("parameters"):
        if math.prod(matrix.lengths) >= 2**63:
            raise InputError("there are over 2^63 combinations", "narrow the ranges")
    count = matrix.count()
    if count == 0:
        place = campaign.place("exclude")
        raise InputError("every combination is excluded", "leave something to run", place)
    if section.sample and section.sample < count:
        if section.sample > MAX_SAMPLE:
            problem = f"a sample can have at most {MAX_SAMPLE:,} combinations"
            raise InputError(
                problem, "take several, with different seeds", campaign.place("sample")
            )
        matrix = dataclasses.replace(matrix, sample=matrix.draw(section.sample, section.seed))
    if section.repeats > MAX_REPEATS:
        problem = f"there can be at most {MAX_REPEATS:,} repeats"
        raise InputError(problem, "use a parameter with a range", campaign.place("repeats"))
    if (trials := matrix.count() * section.repeats) > MAX_TRIALS:
        problem = f"{trials:,} trials are over the limit of {MAX_TRIALS:,}"
        raise InputError(problem, "narrow them, or add `sample:`", campaign.place("parameters"))
    return matrix


def _values(name: str, parameter: ParameterSection) -> Values:
    if not re.fullmatch(r"[^{}$\s]+", name):
        raise InputError(f"`{name}` cannot stand in `${{ }}`", "use letters, digits and _")
    first, last = parameter.first or Decimal(0), parameter.last or Decimal(0)
    if parameter.values is not None:
        values = Values(tuple(parameter.values))
    elif parameter.times:
        values = Values(_geometric(first, last, parameter.times))
    else:
        step = parameter.step or Decimal(1)
        steps = max(math.floor((last - first) / step) + 1, 0)
        if steps >= 2**63:
            raise InputError(f"`{name}` has over 2^63 values", "narrow its range")
        values = Values((), first, step, steps)
    if not values:
        remedy = "list some, or let `step` lead from `from` to `to`"
        raise InputError(f"`{name}` has no values, so there is nothing to run", remedy)
    return values


def _geometric(value: Decimal, last: Decimal, factor: Decimal) -> tuple[str, ...]:
    values: list[str] = []
    while value <= last:
        if len(values) == MAX_FACTORS:
            raise InputError(f"`times` gives over {MAX_FACTORS:,} values", "make it larger")
        values.append(spelled(value))
        value *= factor
    return tuple(values)


def _axes(parameters: dict[str, Values], groups: list[list[str]]) -> tuple[tuple[str, ...], ...]:
    axis_of = {name: (name,) for name in parameters} | {
        name: tuple(group) for group in groups for name in group
    }
    for name, count in Counter(name for group in groups for name in group).items():
        _check_parameter(name, parameters)
        if count > 1:
            raise InputError(f"`{name}` is zipped twice", "put its partners in one group")
    axes = tuple(dict.fromkeys(axis_of.values()))
    for axis in axes:
        lengths = {name: len(parameters[name]) for name in axis}
        if len(set(lengths.values())) > 1:
            counts = ", ".join(f"`{name}` has {length}" for name, length in lengths.items())
            raise InputError(f"zipped lists differ in length: {counts}", "make them equal")
    return axes


def _exclusion(
    rule: dict[str, list[str]], parameters: dict[str, Values], axes: tuple[tuple[str, ...], ...]
) -> dict[int, tuple[int, ...]]:
    exclusion: dict[int, set[int]] = {}
    for name, texts in rule.items():
        _check_parameter(name, parameters)
        positions = set()
        for text in texts:
            if not (found := parameters[name].positions(text)):
                raise InputError(f"`{name}` is never `{text}`", "exclude one of its values")
            positions.update(found)
        axis = next(index for index, axis in enumerate(axes) if name in axis)
        exclusion[axis] = exclusion.get(axis, positions) & positions
    return {axis: tuple(sorted(positions)) for axis, positions in exclusion.items()}


def _check_parameter(name: str, parameters: dict[str, Values]) -> None:
    if name not in parameters:
        raise InputError(f"`{name}` is not a parameter", suggest(name, parameters))


def _amount(text: str, least: int, matrix: Matrix, place: str) -> Amount:
    parameter, spellings = "", [text]
    if found := PLACEHOLDER.fullmatch(text):
        try:
            check_names(text, matrix.parameters)
        except InputError as error:
            raise error.at(place) from None
        parameter = found[2]
        values = matrix.parameters[parameter]
        spellings = list(values.listed) or [*values[:2], values[-1]]
    try:
        amounts = [whole_number(spelling) for spelling in spellings]
    except PydanticCustomError as error:
        raise InputError(str(error), "give one, or a `${parameter}` that does", place) from None
    if min(amounts) < least:
        raise InputError(f"{min(amounts)} is too few", f"ask for at least {least}", place)
    return Amount(max(amounts), place, parameter)
