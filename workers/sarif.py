"""Writes findings as SARIF 2.1.0, the format that code-scanning services and editors read."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import PurePath
from typing import Any, Literal
from urllib.parse import quote

FINGERPRINT_KEY = "sweepyard/v1"
"""Where a result's fingerprint stands among its `partialFingerprints`."""


@dataclass(frozen=True)
class SarifLocation:
    file: str
    """Relative to the root of the checkout, or absolute for a file outside it. Empty if unknown."""
    line: int
    """Zero if it is not known."""
    message: str = ""


@dataclass(frozen=True)
class SarifResult:
    rule: str
    level: Literal["error", "warning", "note"]
    message: str
    location: SarifLocation
    related: tuple[SarifLocation, ...] = ()
    fingerprint: str = ""
    """Identifies the finding from one run to the next, even if its line moves."""
    is_new: bool | None = None
    """None if there is no baseline to compare with."""


def sarif_text(tool: str, rules: Mapping[str, str], results: Iterable[SarifResult]) -> str:
    """Return a log of one run. `rules` gives each rule's id a one-sentence description."""
    driver = {
        "name": tool,
        "rules": [{"id": rule, "shortDescription": {"text": text}} for rule, text in rules.items()],
    }
    run = {"tool": {"driver": driver}, "results": [_result(each) for each in results]}
    return json.dumps({"version": "2.1.0", "runs": [run]}, indent=2) + "\n"


def _result(result: SarifResult) -> dict[str, Any]:
    written: dict[str, Any] = {
        "ruleId": result.rule,
        "level": result.level,
        "message": {"text": result.message},
        "locations": [_location(result.location)] if result.location.file else [],
    }
    if result.related:
        # The schema wants related locations to be distinct, which their ids ensure.
        written["relatedLocations"] = [
            {"id": number, **_location(each)}
            for number, each in enumerate(result.related)
            if each.file
        ]
    if result.fingerprint:
        written["partialFingerprints"] = {FINGERPRINT_KEY: result.fingerprint}
    if result.is_new is not None:
        written["baselineState"] = "new" if result.is_new else "unchanged"
    return written


def _location(location: SarifLocation) -> dict[str, Any]:
    path = PurePath(location.file)
    uri = path.as_uri() if path.is_absolute() else quote(path.as_posix(), errors="surrogateescape")
    physical: dict[str, Any] = {"artifactLocation": {"uri": uri}}
    if location.line > 0:
        physical["region"] = {"startLine": location.line}
    written: dict[str, Any] = {"physicalLocation": physical}
    if location.message:
        written["message"] = {"text": location.message}
    return written
