"""Reads CTest's list of tests. It is asked after the build, which may add to it."""

import json
import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from workers.build.suites.test import Criteria, ProjectTest

_IN_CMAKE_PATTERN = re.compile(r"\\(.)|(\[\^?\]?[^\]]*\])|([{}$])", re.DOTALL)
_MODIFIED: dict[str, Callable[[str, str], str]] = {
    "set": lambda old, value: value,
    "string_append": lambda old, value: old + value,
    "string_prepend": lambda old, value: value + old,
    "path_list_append": lambda old, value: ":".join(filter(None, [old, value])),
    "path_list_prepend": lambda old, value: ":".join(filter(None, [value, old])),
    "cmake_list_append": lambda old, value: ";".join(filter(None, [old, value])),
    "cmake_list_prepend": lambda old, value: ";".join(filter(None, [value, old])),
}


def list_ctest(
    options: Sequence[str],
    root: Path,
    variables: Mapping[str, str],
    ask: Callable[[Sequence[str], Path], str],
) -> Iterator[ProjectTest]:
    """`options` are the user's own for `ctest`, and `ask` returns what a command prints."""
    names_a_folder = any(word.startswith(("--test-dir", "--preset")) for word in options)
    for folder in [root] if names_a_folder else _test_folders(root):
        listing = ask(["ctest", *options, "--show-only=json-v1"], folder)
        entries = json.loads(listing[listing.index("{") :])["tests"] if "{" in listing else []
        properties = [{p["name"]: p["value"] for p in e.get("properties", ())} for e in entries]
        setups: dict[str, list[str]] = {}
        for entry, own in zip(entries, properties, strict=True):
            for fixture in own.get("FIXTURES_SETUP", ()):
                setups.setdefault(fixture, []).append(entry["name"])
        for entry, own in zip(entries, properties, strict=True):
            fixtures = [n for f in own.get("FIXTURES_REQUIRED", ()) for n in setups.get(f, ())]
            yield _test(entry, own, fixtures, root, variables)


def _test_folders(root: Path) -> Iterator[Path]:
    for parent, folders, files in os.walk(root):
        folders.sort()
        if "CTestTestfile.cmake" in files:
            folders.clear()
            yield Path(parent)


def _test(
    entry: dict[str, Any],
    own: dict[str, Any],
    fixtures: list[str],
    root: Path,
    variables: Mapping[str, str],
) -> ProjectTest:
    def patterns(kind: str) -> tuple[str, ...]:
        return tuple(map(_translated, own.get(f"{kind}_REGULAR_EXPRESSION", ())))

    command = tuple(entry.get("command", ()))
    after = tuple(dict.fromkeys([*fixtures, *own.get("DEPENDS", ())]))
    obstacle = "" if command else "CTest finds no program for it; have `build` make that too"
    for name in () if after else own.get("REQUIRED_FILES", ()):
        if not (root / own.get("WORKING_DIRECTORY", ".") / name).exists():
            obstacle = f"it requires {name}, which is missing"
    return ProjectTest(
        name=entry["name"],
        command=command,
        directory=os.path.relpath(own.get("WORKING_DIRECTORY", root), root),
        environment=_environment(own, variables),
        criteria=Criteria(
            should_fail=own.get("WILL_FAIL", False),
            skip_status=own.get("SKIP_RETURN_CODE"),
            pass_patterns=patterns("PASS"),
            fail_patterns=patterns("FAIL"),
            skip_patterns=patterns("SKIP"),
        ),
        labels=tuple(own.get("LABELS", ())),
        processors=own.get("PROCESSORS", 1),
        runs_alone=bool(own.get("RUN_SERIAL") or own.get("RESOURCE_LOCK")),
        timeout=own.get("TIMEOUT") or None,
        after=after,
        fixtures=tuple(fixtures),
        obstacle=obstacle,
        is_disabled=own.get("DISABLED", False),
    )


def _environment(own: dict[str, Any], variables: Mapping[str, str]) -> dict[str, str]:
    settings = (each.partition("=") for each in own.get("ENVIRONMENT", ()))
    given = {name: value for name, is_set, value in settings if is_set}
    changed = dict(given)
    for modification in own.get("ENVIRONMENT_MODIFICATION", ()):
        name, _, change = modification.partition("=")
        operation, _, value = change.partition(":")
        if operation in _MODIFIED:
            changed[name] = _MODIFIED[operation](changed.get(name, variables.get(name, "")), value)
        elif operation == "reset" and name in given:
            changed[name] = given[name]
        else:
            changed.pop(name, None)
    return changed


def _translated(pattern: str) -> str:
    """Turn one of CMake's regular expressions into Python's.

    There, a backslash makes any character literal and is itself so in a set, braces repeat
    nothing, and `$` is the very end.
    """

    def respelled(found: re.Match[str]) -> str:
        if found[2]:
            return "[" + re.sub(r"([\\\[&~|])", r"\\\1", found[2][1:])
        return r"\Z" if found[3] == "$" else re.escape(found[1] or found[3])

    return _IN_CMAKE_PATTERN.sub(respelled, pattern)
