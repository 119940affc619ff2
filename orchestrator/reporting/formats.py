"""The formats that `export` writes. Each streams, so a run of any size fits in memory."""

import codecs
import csv
import io
import itertools
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import BinaryIO, NamedTuple
from xml.sax.saxutils import escape, quoteattr

from orchestrator.model.codec import to_json
from orchestrator.model.result import Parameter, Result
from orchestrator.model.run import Definition, RunState, Status
from orchestrator.model.terminal import printable
from orchestrator.model.view import describe
from orchestrator.reporting.describe import result_document
from workers.errors import InputError

_FORMULA_START = re.compile(r"\s*[=+\-@]|[\t\r]")
_PLAIN_NUMBER = re.compile(r"[-+]?(\d++\.?\d*|\.\d+)([eE][-+]?\d+)?")
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_ROWS_PER_GROUP = 50_000


@dataclass(frozen=True)
class Export:
    run: RunState
    definition: Definition
    results: Callable[[], Iterator[tuple[int, Result]]]


class JunitCase(NamedTuple):
    name: str
    mark: str
    message: str
    text: str
    seconds: float = 0


Column = tuple[str, str]
"""A group (such as `parameters`, or none) and a name within it."""


def cells_of(number: int, result: Result) -> dict[Column, Parameter]:
    cells: dict[Column, Parameter] = {("", "result"): number}
    cells |= {("parameters", name): value for name, value in result.parameters.items()}
    cells["", "outcome"] = result.outcome
    cells |= {("verdicts", name): word for name, word in result.verdicts.items()}
    for name, measurement in result.metrics.items():
        cells["metrics", name] = measurement.value
        if measurement.interval:
            cells["intervals", f"{name}_low"], cells["intervals", f"{name}_high"] = (
                measurement.interval
            )
    cells["", "findings"] = printable("; ".join(finding.message for finding in result.findings))
    return cells


def columns_of(export: Export) -> tuple[dict[Column, type], list[str], bool]:
    """Find every column with its type, their headings, and whether all text is ASCII."""
    is_ascii = True
    types: dict[Column, type] = {("", "result"): int, ("", "outcome"): str, ("", "findings"): str}
    for row in itertools.starmap(cells_of, export.results()):
        for column, value in row.items():
            if types.setdefault(column, type(value)) is not type(value):
                types[column] = str
            is_ascii = is_ascii and (not isinstance(value, str) or value.isascii())
    ranks = {("", "result"): 0, "parameters": 1, ("", "outcome"): 2, ("", "findings"): 4}
    order = sorted(types, key=lambda column: ranks.get(column, ranks.get(column[0], 3)))
    uses = Counter(name for _, name in order)
    headings = [f"{group}.{name}" if group and uses[name] > 1 else name for group, name in order]
    return (
        {column: types[column] for column in order},
        headings,
        is_ascii and "".join(headings).isascii(),
    )


def write_jsonl(export: Export, stream: BinaryIO) -> None:
    for number, result in export.results():
        stream.write(f"{to_json(result_document(number, result))}\n".encode())


def write_csv(export: Export, stream: BinaryIO) -> None:
    columns, headings, is_ascii = columns_of(export)
    # Without a byte-order mark, Excel reads the file in its own code page.
    stream.write(b"" if is_ascii else codecs.BOM_UTF8)
    text = io.TextIOWrapper(stream, encoding="utf-8", newline="")
    writer = csv.writer(text)
    writer.writerow(map(_inert, headings))
    for row in itertools.starmap(cells_of, export.results()):
        writer.writerow(_inert(row.get(column, "")) for column in columns)
    text.detach()


def _inert(cell: Parameter) -> Parameter:
    """Escape text such as `-O2` or `=cmd()`, which a spreadsheet would take for a formula."""
    if isinstance(cell, str) and _FORMULA_START.match(cell) and not _PLAIN_NUMBER.fullmatch(cell):
        return f"'{cell}"
    return cell


def write_parquet(export: Export, stream: BinaryIO) -> None:
    try:
        import pyarrow
        import pyarrow.parquet
    except ImportError:
        raise InputError("Parquet needs pyarrow", "install Sweepyard's `parquet` extra") from None

    columns, headings, _ = columns_of(export)
    arrow_types = {int: pyarrow.int64(), float: pyarrow.float64(), str: pyarrow.string()}
    schema = pyarrow.schema(zip(headings, map(arrow_types.get, columns.values()), strict=True))
    rows = itertools.starmap(cells_of, export.results())
    with pyarrow.parquet.ParquetWriter(stream, schema) as writer:
        while group := list(itertools.islice(rows, _ROWS_PER_GROUP)):
            arrays = [
                [shape(row[column]) if column in row else None for row in group]
                for column, shape in columns.items()
            ]
            writer.write_table(pyarrow.table(arrays, schema=schema))


def write_junit(export: Export, stream: BinaryIO) -> None:
    run, failures = export.run, export.definition.failures

    def cases() -> Iterator[JunitCase]:
        if run.status != Status.COMPLETE:
            yield JunitCase("the run", "error", run.status, run.message)
        for number, result in export.results():
            seconds = result.metrics["seconds"].value if "seconds" in result.metrics else 0
            why = "\n".join(finding.message for finding in result.findings)
            name = describe(result.parameters) or f"result {number}"
            mark = (
                "failure"
                if result.outcome in failures
                else "skipped" * (result.outcome == "skipped")
            )
            yield JunitCase(name, mark, result.outcome, why, seconds)

    write_cases(run.name, cases, stream)


def write_cases(name: str, cases: Callable[[], Iterable[JunitCase]], stream: BinaryIO) -> None:
    def write(text: str) -> None:
        stream.write(_NOT_IN_XML.sub("\ufffd", f"{text}\n").encode())

    suite, marks = quoteattr(name), Counter(case.mark for case in cases())
    counts = f'tests="{marks.total()}" failures="{marks["failure"]}" errors="{marks["error"]}"'
    write(
        f'<?xml version="1.0" encoding="utf-8"?>\n<testsuites>\n<testsuite name={suite} {counts}>'
    )
    for title, mark, message, text, seconds in cases():
        detail = mark and f"<{mark} message={quoteattr(message)}>{escape(text)}</{mark}>"
        write(f'<testcase classname={suite} name={quoteattr(title)} time="{seconds:.6f}">')
        write(f"{detail}</testcase>")
    write("</testsuite>\n</testsuites>")


WRITERS: dict[str, Callable[[Export, BinaryIO], None]] = {
    "jsonl": write_jsonl,
    "csv": write_csv,
    "parquet": write_parquet,
    "junit": write_junit,
}
