"""Reads Meson's list of tests."""

import json
import os
import pickle
from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from workers.build.suites.test import GNU_HARD_ERROR, GNU_SKIP, Criteria, ProjectTest


class _Record:
    """Stands for any class in Meson's pickle, so that reading it runs no code."""

    def __init__(self, *arguments: object) -> None:
        pass


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> type:
        return type(name, (_Record,), {})


def list_meson(root: Path, variables: Mapping[str, str]) -> Iterator[ProjectTest]:
    for listing in sorted(root.glob("**/meson-info/intro-tests.json")):
        folder = listing.parent.parent
        entries = json.loads(listing.read_bytes())
        # Only Meson's private copy of the list says which tests are expected to fail.
        with (folder / "meson-private" / "meson_test_setup.dat").open("rb") as file:
            private = [vars(each) for each in _Unpickler(file).load()]
        uses = Counter(entry["name"] for entry in entries)
        for entry, hidden in zip(entries, private, strict=True):
            name = (
                entry["name"]
                if uses[entry["name"]] == 1
                else f"{entry['suite'][0]} / {entry['name']}"
            )
            entry["env"] = _extended(entry["env"], hidden, variables)
            yield _test(name, entry, hidden, os.path.relpath(entry["workdir"] or folder, root))


def _extended(
    listed: dict[str, str], hidden: dict[str, Any], variables: Mapping[str, str]
) -> dict[str, str]:
    """Put back the values that a test appends or prepends to, which the list leaves out."""
    changes = getattr(hidden.get("env"), "envvars", ())
    replaced = {name for method, name, *_ in changes if method.__name__.endswith("_set")}
    extended = dict(listed)
    for method, name, _, separator in changes:
        if name in variables and name not in replaced:
            parts = [variables[name], listed[name]]
            extended[name] = separator.join(parts[:: -1 if "prepend" in method.__name__ else 1])
    return extended


def _test(name: str, entry: dict[str, Any], hidden: dict[str, Any], directory: str) -> ProjectTest:
    speaks_tap = entry["protocol"] == "tap"
    return ProjectTest(
        name=name,
        command=tuple(entry["cmd"]),
        directory=directory,
        environment={"MALLOC_PERTURB_": "165"} | entry["env"],  # Meson draws it at random
        criteria=Criteria(
            status=hidden.get("expected_exitcode") or 0,
            should_fail=bool(hidden.get("should_fail") or hidden.get("expected_fail")),
            skip_status=None if speaks_tap else GNU_SKIP,
            error_status=GNU_HARD_ERROR,
            may_crash=True,
            speaks_tap=speaks_tap,
        ),
        labels=tuple(suite.rpartition(":")[2] for suite in entry["suite"]),
        runs_alone=not entry["is_parallel"],
        timeout=entry["timeout"] if (entry["timeout"] or 0) > 0 else None,
    )
