"""Reads the options of `predict` and `calibrate`."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from orchestrator.model.settings import SQLITE_FILE, Settings
from workers.errors import InputError

if TYPE_CHECKING:
    from workers.prediction.timing.platform import Platform


def _valid(text: str, shape: Any, option: str) -> Any:
    """As a campaign file's value would be read."""
    from pydantic import TypeAdapter, ValidationError

    try:
        return TypeAdapter(shape).validate_python(text.strip())
    except ValidationError as error:
        context = error.errors()[0].get("ctx", {})
        raise InputError(context["problem"], context["remedy"], option) from None


def rank_counts(text: str, option: str, most: int = 64) -> list[int]:
    from orchestrator.kinds.calibrate.section import Ranks

    words = re.findall(r"[^,\s]+", text)
    if not 0 < len(words) <= most:
        remedy = "give one; --over takes several" if most == 1 else f"give 1 to {most}"
        raise InputError(f"there are {len(words)} rank counts", remedy, option)
    return sorted({_valid(each, Ranks, option) for each in words})


def share_in(text: str) -> float:
    from orchestrator.campaign.fields import Size

    if (share := _valid(text, Size, "--efficiency")) > 1:
        raise InputError(f"`{text}` is over 100%", "write it like 0.7 or 70%", "--efficiency")
    return float(share)


def settings_in(pairs: Sequence[str]) -> dict[str, float]:
    from orchestrator.kinds.predict.section import Number

    values = {}
    for name, equals, value in (each.partition("=") for each in pairs):
        if not equals:
            raise InputError(f"`{name}` has no value", "write NAME=VALUE", "--set")
        values[name.strip()] = _valid(value, Number, "--set")
    return values


def chosen_platform(name: str, settings: Settings) -> "Platform | None":
    """With no name, the newest calibration, if there is one."""
    if not (name or settings.database_url or (settings.home / SQLITE_FILE).exists()):
        return None
    from orchestrator.kinds.calibrate.platforms import read_platform

    if Path(name).is_file() or name.lower().endswith(".json"):
        return read_platform(Path(name))
    from orchestrator.kinds.calibrate.kind import Calibration
    from orchestrator.model.codec import decode
    from orchestrator.store import queries
    from orchestrator.store.database import open_store

    with open_store(settings) as store:
        runs = [
            each for each in queries.list_runs(store) if each.kind == "calibrate" and each.summary
        ]
    found = next(
        (e for e in runs if not name or name == e.name or e.id.startswith(name.lower())), None
    )
    if name and not found:
        known = ", ".join(sorted({each.name for each in runs}))
        remedy = f"use one of {known}" if known else "measure one with `sweepyard calibrate`"
        raise InputError(f"there is no calibration `{name}`", remedy, "--platform")
    return decode(found.summary, Calibration).platform if found and found.summary else None


def write_file(file: Path, text: str) -> None:
    try:
        file.write_text(text, encoding="utf-8")
    except OSError as error:
        raise InputError(f"cannot write {file}: {error.strerror}", "check the path") from None
