"""Reads the options of `predict` and `calibrate`."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from orchestrator.model.settings import SQLITE_FILE, Settings
from workers.errors import InputError

if TYPE_CHECKING:
    from workers.prediction.timing.platform import Platform

MAX_INPUT = 64 << 20


def _valid(text: str, shape: Any, option: str) -> Any:
    """As a campaign file's value would be read."""
    from pydantic import TypeAdapter, ValidationError

    try:
        return TypeAdapter(shape).validate_python(text.strip())
    except ValidationError as error:
        context = error.errors()[0].get("ctx", {})
        raise InputError(context["problem"], context["remedy"], option) from None


def rank_counts(text: str, option: str, most: int = 64) -> list[int]:
    from orchestrator.stages.calibration.section import Ranks

    if grouped := re.search(r"\d+,0\d*", text):
        remedy = "write no comma within a number"
        raise InputError(f"`{grouped[0]}` could be one count or two", remedy, option)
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


def seconds_in(text: str) -> float:
    from orchestrator.campaign.fields import Duration

    return float(_valid(text, Duration, "--timeout"))


def settings_in(pairs: Sequence[str]) -> dict[str, float]:
    from orchestrator.kinds.predict.section import Number

    values = {}
    for name, equals, value in (each.partition("=") for each in pairs):
        if not equals:
            raise InputError(f"`{name}` has no value", "write NAME=VALUE", "--set")
        values[name.strip()] = _valid(value, Number, "--set")
    return values


def input_files(named: Sequence[Path], arguments: Sequence[str]) -> tuple[tuple[str, bytes], ...]:
    """Read the files of --input, and those in this folder that an argument names."""
    for file in named:
        if not file.is_file():
            raise InputError(f"there is no file {file}", "check the path", "--input")
    files = {}
    for file in (*named, *(Path(each) for each in arguments if os.path.isfile(each))):
        is_inside = not file.is_absolute() and ".." not in file.parts
        if file.stat().st_size <= MAX_INPUT and (is_inside or file in named):
            files[str(file) if is_inside else file.name] = file.read_bytes()
        elif file in named:
            raise InputError(
                f"{file} is over {MAX_INPUT >> 20} MiB", "give a smaller case", "--input"
            )
    return tuple(files.items())


def chosen_platform(name: str, settings: Settings) -> "Platform | None":
    """With no name, the newest calibration, if there is one."""
    if not (name or settings.database_url or (settings.home / SQLITE_FILE).exists()):
        return None
    from orchestrator.stages.calibration.stored import read_platform, stored_platform

    if Path(name).is_file() or name.lower().endswith(".json"):
        return read_platform(Path(name))
    from orchestrator.model.run import Status
    from orchestrator.store import listings, queries
    from orchestrator.store.database import open_store

    wanted = name.strip().lower()
    with open_store(settings) as store:
        runs = listings.runs_like(store, 0, None, kind="calibrate")
        runs = [run for run in runs if run.status is Status.COMPLETE]
        matches = [run for run in runs if run.name.lower() == wanted]
        matches += [run for run in runs if run.id.startswith(wanted)]
        if matches and (summary := queries.find_run(store, matches[0].id).summary):
            return stored_platform(summary, matches[0].id)
    if name:
        known = ", ".join(sorted({run.name for run in runs}))
        remedy = f"use one of {known}" if known else "measure one with `sweepyard calibrate`"
        raise InputError(f"there is no calibration `{name}`", remedy, "--platform")
    return None


def check_output(file: Path | None, suffix: str, option: str) -> None:
    """Before the work is done. The suffix also keeps a slip from overwriting a source file."""
    if file and file.suffix.lower() != suffix:
        raise InputError(f"{file} is not a {suffix} file", f"end the name in {suffix}", option)
    if file and not file.parent.is_dir():
        raise InputError(f"there is no folder {file.parent}", "check the path", option)
