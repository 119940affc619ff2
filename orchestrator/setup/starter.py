"""Writes the commented campaign that `sweepyard init` leaves."""

import json
import os
import re
import shutil
from pathlib import Path

from orchestrator.model.terminal import printable
from orchestrator.setup.draft import Checkout, Draft
from orchestrator.stages.build.variants import READY_SWITCHES
from workers.build.families import Language, driver_name, families
from workers.build.flags import AS_BUILT

_TEXT = """\
# A campaign for {name}. `sweepyard check` counts its work, and `sweepyard run` runs it.
name: {name}
kind: {kind}

# How to build it. Every build happens in a copy, so the tree is never written to.
{remarks}program:
{program}
{tests}"""
_OWN_TESTS = """
# The project's own tests. Each gives two answers: does it pass, and have its numbers changed.
tests: {runner}
# select: {{names: [solver], without_labels: [slow]}}

# tolerance: rounding              # with none, any changed bit is a difference
timing: false                      # or true, to time the three that take about a second
"""
_ONE_TEST = """
# Each test runs in a private folder. Short ones are best: a second or so, with real arithmetic.
tests:
  main:
{test}
    # ranks: 2                     # MPI ranks
    # threads: 2                   # OpenMP threads
    # tolerance: rounding          # with none, any changed bit is a difference
    # ignore: ["^Host"]            # lines that are no result; timers are found for you
"""
_INJECT = """
# The build to plant errors in. It has to be clang's.
baseline: {clang} -O2

sample: 200                        # injections; with no sample, four at every operation
# level: line
# in_files: [src/solver.c]
"""
_SWEEP = """
# The build that you trust.
baseline: {baseline}

# A variant's flags replace the project's own optimisation, target and floating-point flags.
variants:
{variants}

# bisect: function                 # trace each differing result to its functions
"""
_PRODUCT = """\
- compilers: [{compilers}]{others}
  levels: [-O0, -O1, -O2, -O3]
  switches: {switches}       # the ready set for each compiler; or list your own"""
_SINGLES = (
    "- {first} as-built                 # the project's own flags",
    "- {first} -O3 -march=native",
    "- {first} -O3 -ffast-math",
)
SMALL, LARGE = 100, 1000
"""Counts of objects. A small program gets over a hundred variants, and a large project one."""
_HINTS = {
    "inputs": "# inputs: [mesh.dat]           # files it reads that the command does not name",
    "files": "# files: [solution.txt]        # files it writes, to be compared as well",
}


def starter_text(draft: Draft, checkout: Checkout, kind: str) -> str:
    installed = installed_toolchains(draft.languages)
    folder, beside = checkout.folder, checkout.file.parent
    place: dict[str, str] = {}
    if folder != beside:
        near = os.path.commonpath([folder, beside]) != "/"
        place = {"directory": os.path.relpath(folder, beside) if near else str(folder)}
    # The newest, if they have numbers.
    clangs = sorted(installed.get("clang", ["clang"]), key=lambda name: name == "clang")
    return (_TEXT + (_INJECT if kind == "inject" else _SWEEP)).format(
        kind=kind,
        clang=clangs[0],
        name=_scalar(folder.name),
        remarks="".join(f"# {printable(' '.join(each.split()))}\n" for each in checkout.remarks),
        program="\n".join(
            f"  {k}: {_scalar(value)}" for k, value in (place | draft.program).items()
        ),
        tests=_tests(draft, place),
        baseline=draft.baseline,
        variants=_variants(draft, installed),
    )


def _tests(draft: Draft, place: dict[str, str]) -> str:
    if isinstance(draft.tests, str):
        return _OWN_TESTS.format(runner=_scalar(draft.tests))
    test = {"command": "", **place, **draft.tests}
    lines = [f"{key}: {_scalar(value)}" for key, value in test.items()]
    lines += (hint for key, hint in _HINTS.items() if key not in test)
    return _ONE_TEST.format(test="\n".join(f"    {line}" for line in lines))


def _variants(draft: Draft, installed: dict[str, list[str]]) -> str:
    """Offer them all, and leave in force as many as the project's size allows."""
    first = draft.baseline.split()[0]
    others = [name for names in installed.values() for name in names[1:]]
    product = _PRODUCT.format(
        compilers=", ".join(names[0] for names in installed.values()) or first,
        others=f"        # also here: {', '.join(others)}" if others else "",
        switches=READY_SWITCHES,
    ).splitlines()
    singles = [each.format(first=first) for each in _SINGLES]
    if AS_BUILT in draft.baseline:  # it does not build without its own flags
        singles = [each.replace(" -O3", f" {AS_BUILT} -O3") for each in singles]
        singles = singles[draft.baseline.endswith(AS_BUILT) :]
    taken = singles[:1] if draft.objects > LARGE else singles
    if (
        draft.objects <= SMALL
        and not isinstance(draft.tests, str)
        and AS_BUILT not in draft.baseline
    ):
        taken = product
    return "\n".join(f"  {'' if line in taken else '# '}{line}" for line in (*singles, *product))


def installed_toolchains(languages: set[Language]) -> dict[str, list[str]]:
    """List by family those that compile all these languages: the default, then newest first."""
    commands = {path.name for folder in os.get_exec_path() for path in Path(folder).glob("*")}
    found = {}
    for family in families().values():
        pattern = re.compile(rf"{re.escape(family.drivers[Language.C][0])}(?:-(\d+))?")
        versions = {name: match[1] for name in commands if (match := pattern.fullmatch(name))}
        names = sorted(versions, key=lambda name: -int(versions[name] or 10**6))
        usable = [name for name in names if all(_compiles(name, each) for each in languages)]
        if usable and family.switches:
            real = {os.path.realpath(shutil.which(name) or name): name for name in reversed(usable)}
            found[family.name] = [name for name in usable if name in real.values()]
    return found


def _compiles(toolchain: str, language: Language) -> bool:
    name = driver_name(toolchain)
    drivers = map(name.sibling, name.family.drivers[language]) if name else ()
    return any(map(shutil.which, drivers))


def _scalar(value: object) -> str:
    """Spell a value for YAML, as JSON wherever plain text would be misread."""
    is_plain = isinstance(value, str) and re.fullmatch(r"[\w$.][\w ${}./=&+-]*(?<! )", value)
    return str(value) if is_plain else json.dumps(value, ensure_ascii=False)
