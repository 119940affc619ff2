"""Works out a campaign for a source tree, and builds and runs each guess before it is kept."""

import dataclasses
import os
import re
import time
from collections.abc import Sequence

from orchestrator.model.phrases import counted, some
from orchestrator.model.terminal import say
from orchestrator.setup.build_systems import NO_RUNNER, Candidate, candidates, has_build_files
from orchestrator.setup.draft import TEST_SECONDS, Checkout, Draft
from orchestrator.setup.sources import MAIN, NOT_THE_PROGRAM, likeliest_first, listed_program
from orchestrator.setup.starter import installed_toolchains
from orchestrator.stages.build.program import source_files
from orchestrator.stages.test.reference import Reference
from workers.build.families import Language, language_of
from workers.build.flags import AS_BUILT
from workers.build.recipe import Recipe, Role
from workers.errors import InputError
from workers.process.attempt import attempt_here

MAX_NAMED = 20
TESTS_TRIED = 5

_NOT_FOUND = re.compile(r"([\w.+-]+): (?:[Cc]ommand )?not found|make.*: ([\w.+-]+): No such file")
_NO_PACKAGE = re.compile(
    r"(?:[Pp]ackage|[Dd]ependency) ['\"]([\w.+-]+)['\"].* not found|Could NOT find (\w+)"
)


def survey_tree(checkout: Checkout, arguments: str, with_own_tests: bool) -> Draft:
    folder = checkout.folder
    with attempt_here(checkout.home) as attempt:
        paths = source_files(folder, [], attempt)
    names = [os.path.relpath(path, folder) for path in paths if path.is_file()]
    sources = [name for name in names if language_of(name) and "CMakeFiles" not in name]
    if not sources:
        raise InputError(f"{folder} has no C, C++ or Fortran source", "name the top of the tree")
    languages = {language for name in sources if (language := language_of(name))}
    installed = installed_toolchains(languages) or installed_toolchains({Language.C})
    if not installed:
        raise InputError("no compiler is on PATH", "`sweepyard doctor` says how to get one")
    baseline = f"{next(iter(installed.values()))[0]} -O0"
    test = {"command": f"${{exe}} {arguments}".strip()}

    inner = "" if has_build_files(folder) else _inner_project(checkout, sources)
    tried = list[Candidate]()
    for candidate in candidates(checkout, inner, with_own_tests):
        tried.append(candidate)
        if draft := _with_own_build(checkout, candidate, baseline, test):
            return draft
    databases = [
        *sorted(folder.glob("compile_commands.json")),
        *sorted(folder.glob("*/compile_commands.json")),
    ]
    if databases:
        draft = Draft({"compile_commands": os.path.relpath(databases[0], folder)}, test, baseline)
        if _builds(checkout, draft, f"`{databases[0].name}`"):
            return _with_tried_test(checkout, draft)
    if tried:
        checkout.remark("No build of its own works here, so its sources are listed instead.")
    draft = Draft(listed_program(checkout, sources, names, baseline), test, baseline)
    if not _builds(checkout, draft, "Its list of sources"):
        remedy = "mend what is shown above, or write a campaign with the `build:` that you use"
        raise InputError(f"no way to build {folder} was found", remedy)
    return _with_tried_test(checkout, draft)


def _inner_project(checkout: Checkout, sources: Sequence[str]) -> str:
    """Find the one subfolder that has a build and a main program of its own, if any."""
    folder = checkout.folder
    inside = {top for name in sources if (top := name.partition("/")[0]) != name}
    projects = sorted(
        top
        for top in inside
        if not NOT_THE_PROGRAM.search(top)
        and has_build_files(folder / top)
        and any(MAIN.search((folder / n).read_bytes()) for n in sources if n.startswith(f"{top}/"))
    )
    if len(projects) > 1:
        problem = f"{folder} holds several projects ({', '.join(projects)})"
        raise InputError(problem, "name the folder of one")
    return next(iter(projects), "")


def _with_own_build(
    checkout: Checkout, candidate: Candidate, baseline: str, test: dict[str, str]
) -> Draft | None:
    draft = Draft({"build": candidate.build}, candidate.runner, baseline)
    recipe = _builds(checkout, draft, f"`{candidate.build}`")
    if not recipe and candidate.runner not in (NO_RUNNER, "ctest", "meson"):
        draft = dataclasses.replace(draft, tests=NO_RUNNER)  # it may be the tests that fail
        recipe = _builds(checkout, draft, f"`{candidate.build}` alone")
    if not recipe:
        return None
    usable = [each.name for each in recipe.tests if not each.obstacle]
    if 2 * len(usable) < len(recipe.tests) and "--target check" not in candidate.build:
        checkout.remark(f"`{candidate.build}` makes the programs of too few tests.")
        return None
    if usable:
        checkout.remark(f"`{draft.tests}` gives {counted(len(recipe.tests), 'test')}.")
        _try_own_tests(
            checkout, draft, [n for n in usable if not recipe.test_named[n].after] or usable
        )
        return draft
    executables = {recipe.steps[index].name for index in recipe.having(Role.EXECUTABLE)}
    made = [place for place, name in recipe.places.items() if name in executables]
    if not made:
        checkout.remark(f"`{candidate.build}` makes no executable.")
        return None
    chosen, *others = likeliest_first(made, checkout.folder.name)
    if others:
        checkout.remark(f"The program is {chosen}; it also builds {some(others, 12)}.")
    draft.program["executable"], draft.tests = chosen, test
    return _with_tried_test(checkout, draft)


def _builds(checkout: Checkout, draft: Draft, what: str) -> Recipe | None:
    """Build the draft's baseline, with the project's own flags too if it needs them."""
    say(f"Trying {what} on a copy")
    try:
        with checkout.rehearsal(draft) as rehearsal:
            build = rehearsal.build()
    except InputError as error:
        checkout.remark(f"{what} cannot be tried: {error.problem}.", error.log)
        return None
    if build.built and (recipe := build.recipe) and (recipe.tests or not build.unbuilt):
        objects = [recipe.steps[index] for index in recipe.having(Role.OBJECT)]
        draft.languages, draft.objects = {each.language for each in objects}, len(objects)
        return recipe
    failure = build.failure or next(iter(build.unbuilt.values()))
    compiler, *flags = draft.baseline.split()
    if build.recipe and "build" in draft.program and flags != [AS_BUILT]:
        checkout.remark(f"It needs more of its own flags than `{draft.baseline}` keeps: {failure}")
        draft.baseline = f"{compiler} {AS_BUILT}" + " -O0" * (AS_BUILT not in flags)
        return _builds(checkout, draft, what)
    lacking = _NOT_FOUND.search(build.log)
    tool = f" (`{lacking[1] or lacking[2]}` is not on PATH)" if lacking else ""
    if not tool and (packages := _NO_PACKAGE.findall(build.log)):
        tool = f" (it did not find `{''.join(packages[-1])}`)"
    checkout.remark(f"{what} fails{tool}: {failure}", build.log)
    return None


def _try_own_tests(checkout: Checkout, draft: Draft, names: Sequence[str]) -> None:
    sample = names[:: max(len(names) // TESTS_TRIED, 1)][:TESTS_TRIED]
    try:
        with checkout.rehearsal(
            draft, select=[f"^{re.escape(name)}$" for name in sample]
        ) as rehearsal:
            passed = len(rehearsal.references())
        checkout.remark(f"Tried {len(sample)}, and {passed} passed within {TEST_SECONDS} s.")
    except InputError as error:
        checkout.remark(f"Tried {len(sample)}, and none passed: {error.problem}", error.log)


def _with_tried_test(checkout: Checkout, draft: Draft) -> Draft:
    """Run its one test, and name the files that it reads and writes."""
    if isinstance(draft.tests, str) or not (reference := _reference(checkout, draft)):
        return draft
    if reference.calibration.values == 0 and not reference.observation.unlisted:
        checkout.remark("The test needs mending (give it --arguments): it prints no number.")
    files = reference.plan.test.files
    read = [os.path.relpath(n, files.directory) for n, e in files.inputs.items() if not e.is_folder]
    if 0 < len(read) <= MAX_NAMED:
        draft.tests["inputs"] = sorted(read)
    # A name with today's date in it will be another one each time.
    today = re.compile(time.strftime(r"%Y\D?%m\D?%d"))
    written = [name for name in reference.observation.unlisted if not today.search(name)]
    if 0 < len(written) <= MAX_NAMED:
        compared = dataclasses.replace(draft, tests=draft.tests | {"files": written})
        again = _reference(checkout, compared)
        if again and (reference.calibration.instability or not again.calibration.instability):
            return compared
        checkout.remark(f"It writes {some(written)}, where something varies from run to run.")
    if instability := reference.calibration.instability:
        checkout.remark(f"The test differs from itself: {instability}")
    return draft


def _reference(checkout: Checkout, draft: Draft) -> Reference | None:
    try:
        with checkout.rehearsal(draft) as rehearsal:
            return rehearsal.references()[0]
    except InputError as error:
        hint = "give it a smaller problem" if "timed out" in error.problem else "give it arguments"
        checkout.remark(
            f"The test needs mending ({hint}, as with --arguments): {error.problem}", error.log
        )
        return None
