"""Finds the programs and the files that one of the project's own tests uses.

It starts with the programs that its command names. A stand-in tells of any other that it runs, and
it then runs again with that one. Only a script can want a library, so one that fails gets them all.
"""

import dataclasses
import functools
import os
from pathlib import Path

from workers.build import copy
from workers.build.families import driver_name
from workers.build.recipe import Recipe, load_recipe
from workers.process.artifacts import Artifacts
from workers.process.attempt import Attempt
from workers.process.snapshot import load_snapshot
from workers.registry import trial_function
from workers.variability.discovery import Discovery, keep_compiled_in
from workers.variability.observe import BITS, EVENTS, ObservationRequest, Observer

ROUNDS_BY_NAME = 3
"""A test that goes on wanting further programs then gets them all."""
MAX_MISSED = 1000


@trial_function("test.discover_own")
def discover_own(request: ObservationRequest, attempt: Attempt) -> Discovery:
    built, test = request.built, request.test
    recipe = load_recipe(built.build.recipe, attempt.artifacts)
    root, logs = Path(recipe.root), attempt.folder / "notes"
    available = {Path(name).name for name in built.files}
    libraries = {Path(name).name for name in built.files if name.startswith("lib/")}
    programs, executions = set(test.executables) & available, 0
    while True:
        executions += 1
        attempt.fresh_folder(logs.name)
        test = dataclasses.replace(test, executables={name: name for name in sorted(programs)})
        preloaded = (BITS, EVENTS, str(copy.INTERCEPT))
        observer = Observer(built.narrowed(programs, recipe), attempt, attempt.artifacts, preloaded)
        variables = copy.logging_reads(logs) | {"SWEEPYARD_MISSED": str(logs / copy.MISSED)}
        observation = observer.observe(test, request.timeout, variables, seeds=request.seeds)
        more = observer.wanted & available
        if more and executions >= ROUNDS_BY_NAME:
            more = available
        if not (more or observation.has_passed or _starts_a_program(request, recipe)):
            more = libraries
        if more <= programs:
            break
        programs |= more

    read = set(copy.logged(logs)) & _unstored(recipe.tree, root, attempt.artifacts.root)
    keep_compiled_in(read, root, attempt)
    missed = (Path(os.path.normpath(each)) for each in copy.all_logged(logs, copy.MISSED))
    in_tree = [str(path.relative_to(root)) for path in missed if path.is_relative_to(root)]
    return Discovery(
        observation=observation,
        files=test.files,
        executions=executions,
        programs=tuple(sorted(programs)),
        missed=() if observation.has_passed else tuple(in_tree[:MAX_MISSED]),
        compiles=any(driver_name(path.name) for path in copy.all_logged(logs, copy.RAN)),
    )


def _starts_a_program(request: ObservationRequest, recipe: Recipe) -> bool:
    test = recipe.test_named[request.test.own.name if request.test.own else ""]
    program = os.path.realpath(Path(recipe.root, test.directory, test.command[0]))
    return os.path.relpath(program, recipe.root) in recipe.places


@functools.lru_cache(maxsize=4)
def _unstored(tree: str, root: Path, artifacts: Path) -> frozenset[Path]:
    entries = load_snapshot(tree, Artifacts(artifacts))
    return frozenset(root / name for name, entry in entries.items() if not entry.stored)
