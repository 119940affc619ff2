"""Reads what benchmarks write: Google Benchmark's JSON, hyperfine's JSON, and plain CSV."""

import csv
import io
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

import msgspec

from workers.errors import InputError
from workers.numbers import read_number

MAX_BYTES = 2**28
_SECONDS_PER = {"ns": 1e-9, "us": 1e-6, "ms": 1e-3, "s": 1.0}
_NO_COUNTERS = {
    *("family_index", "per_family_instance_index", "repetitions", "repetition_index"),
    *("threads", "iterations", "real_time", "cpu_time"),
}
_NAME_COLUMNS = ("benchmark", "name", "test")
_NO_VALUE = ("", "n/a", "na", "-")
_FORMATS = "give Google Benchmark's or hyperfine's JSON, or a CSV file with a `benchmark` column"


@dataclass(frozen=True)
class Record:
    benchmark: str
    samples: dict[str, list[float]] = field(default_factory=dict)
    """By metric."""
    failure: str = ""
    commit: str = ""
    date: datetime | None = None
    is_mean: bool = False
    """Of other records, which the file may have too."""


@dataclass(frozen=True)
class _GoogleRun:
    name: str
    real_time: float
    cpu_time: float
    time_unit: str
    run_name: str = ""


@dataclass(frozen=True)
class _HyperfineResult:
    command: str
    mean: float
    times: list[float] | None = None
    user: float | None = None
    system: float = 0.0
    exit_codes: list[int | None] | None = None


def read_records(data: bytes, name: str) -> list[Record]:
    """Raise InputError at the line of the first bad record. A benchmark may have several."""
    if len(data) > MAX_BYTES:
        raise InputError(f"it is larger than {MAX_BYTES // 2**20} MiB", "split it", name)
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InputError("this is not UTF-8 text", "save it as UTF-8", f"{name}:{line}") from None
    is_json = text.lstrip().startswith(("{", "["))
    if not (records := list((_from_json if is_json else _from_csv)(text, name))):
        raise InputError("it holds no benchmark", _FORMATS, name)
    return records


def read_date(text: str) -> datetime:
    """Read ISO 8601. A time with no zone is UTC."""
    try:
        date = datetime.fromisoformat(text.strip())
        return date.astimezone(UTC) if date.tzinfo else date.replace(tzinfo=UTC)
    except (ValueError, OverflowError):
        remedy = "write it like 2025-01-31 or 2025-01-31T02:30:00+01:00"
        raise InputError(f"`{text}` is no clear date", remedy) from None


def _from_json(text: str, name: str) -> Iterator[Record]:
    try:
        document = json.loads(text)
    except json.JSONDecodeError as error:
        problem = f"this is not whole JSON: {error.msg.lower()}"
        raise InputError(problem, "write the file again", f"{name}:{error.lineno}") from None
    except (RecursionError, ValueError):
        raise InputError("it nests too deeply, or has a number too long", _FORMATS, name) from None
    keys = ("benchmarks", "results") if isinstance(document, dict) else ()
    if not (key := next((each for each in keys if isinstance(document.get(each), list)), "")):
        raise InputError("this JSON is of no known benchmark tool", _FORMATS, name)
    context = document["context"] if isinstance(document.get("context"), dict) else {}
    for index, entry in enumerate(document[key]):
        try:
            fields = msgspec.convert(entry, dict[str, Any])
            yield from (
                _from_google(fields, context) if key == "benchmarks" else [_from_hyperfine(fields)]
            )
        except (msgspec.ValidationError, InputError, OverflowError) as error:
            place = f"{name}:{_line_of(text, key, index)}"
            raise InputError(f"this record is bad: {error}", place=place) from None


def _line_of(text: str, key: str, index: int) -> int:
    start = re.search(rf'"{key}"\s*:\s*\[\s*', text)
    position, separator = start.end() if start else 0, re.compile(r"[\s,]*")
    for _ in range(index if start else 0):
        position = json.JSONDecoder().raw_decode(text, position)[1]
        position = gap.end() if (gap := separator.match(text, position)) else position
    return text.count("\n", 0, position) + 1


def _from_google(fields: dict[str, Any], context: dict[str, Any]) -> Iterator[Record]:
    if fields.get("run_type") == "aggregate" and fields.get("aggregate_name") != "mean":
        return
    if fields.get("skipped"):
        return
    run = msgspec.convert(fields, _GoogleRun)
    if run.time_unit not in _SECONDS_PER:
        raise InputError(f"`{run.time_unit}` is no unit of time")
    scale = _SECONDS_PER[run.time_unit]
    values = {"seconds": run.real_time * scale, "cpu_seconds": run.cpu_time * scale}
    values |= {
        k: float(v) for k, v in fields.items() if type(v) in (int, float) and k not in _NO_COUNTERS
    }
    failure = (
        str(fields.get("error_message") or "it failed") if fields.get("error_occurred") else ""
    )
    yield Record(
        benchmark=run.run_name or run.name,
        samples={} if failure else {name: [value] for name, value in values.items()},
        failure=failure,
        commit=str(context.get("commit", "")),
        date=read_date(str(context["date"])) if "date" in context else None,
        is_mean=fields.get("run_type") == "aggregate",
    )


def _from_hyperfine(fields: dict[str, Any]) -> Record:
    result = msgspec.convert(fields, _HyperfineResult)
    if failed := [each for each in result.exit_codes or () if each != 0]:
        return Record(result.command, failure=f"exit status {failed[0]}")
    samples = {"seconds": result.times or [result.mean]}
    if result.user is not None:
        samples["cpu_seconds"] = [result.user + result.system]
    return Record(result.command, samples)


def _from_csv(text: str, name: str) -> Iterator[Record]:
    """Each column but the name, the commit and the date is a metric."""
    first_line = text.lstrip().partition("\n")[0]
    rows = csv.reader(
        io.StringIO(text, newline=""),
        delimiter=max(",;\t", key=first_line.count),
        strict=True,
        skipinitialspace=True,
    )
    filled = ([cell.strip() for cell in row] for row in rows if any(map(str.strip, row)))
    metrics = set[str]()
    try:
        if heads := ["_".join(each.lower().split()) for each in next(filled, [])]:
            _check_heads(heads)
        for row in filled:
            if any(row[len(heads) :]) or len(row) < len(heads):
                raise InputError(f"this row has {len(row)} fields, not {len(heads)}", "mend it")
            yield _from_row(dict(zip(heads, row, strict=False)), metrics)
    except csv.Error as error:
        raise InputError(f"this is not CSV: {error}", _FORMATS, f"{name}:{rows.line_num}") from None
    except InputError as error:
        raise error.at(f"{name}:{rows.line_num}") from None


def _check_heads(heads: list[str]) -> None:
    if sum(each in _NAME_COLUMNS for each in heads) != 1:
        raise InputError("this row does not name one column `benchmark`", _FORMATS)
    for head in (each for each in heads if each and heads.count(each) > 1):
        raise InputError(f"there are two columns `{head}`", "rename one")


def _from_row(cells: dict[str, str], metrics: set[str]) -> Record:
    """`metrics` are the columns that have had a number. Words in any other are a remark."""
    if not (benchmark := "".join(cells.pop(each, "") for each in _NAME_COLUMNS)):
        raise InputError("this row names no benchmark", "fill that in")
    commit, date, samples = cells.pop("commit", ""), cells.pop("date", ""), {}
    for metric, text in (
        (metric, text) for metric, text in cells.items() if text.lower() not in _NO_VALUE
    ):
        if (value := read_number(text)) is None and text[0].isalpha() and metric not in metrics:
            continue
        metrics.add(metric)
        if value is None or not metric:
            remedy = "write it with a decimal point, and with no unit or grouping"
            raise InputError(f"`{text}` under `{metric}` is no number", remedy)
        samples[metric] = [value]
    if not samples and any(text.lower() not in _NO_VALUE for text in cells.values()):
        raise InputError("this row has no number", "write each with no unit or remark")
    if not commit.isprintable():
        raise InputError(f"{commit!r} is no commit", "mend it")
    return Record(benchmark, samples, commit=commit, date=read_date(date) if date else None)
