import functools
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from workers.pointsto.analysis import Options, analyse

SOURCE = Path(__file__).with_name("traps.c")
CLANGS = [name for name in ("clang", "clang-19") if shutil.which(name)]
MARKS = [
    (number, *found.groups())
    for number, line in enumerate(SOURCE.read_text().splitlines(), 1)
    if (found := re.search(r"// (reaches|only) (\w+)$", line))
]
TRAPS = set(re.findall(r"^(?:TRAP|TARGET|ENTRY_OF)\((\w+)\)", SOURCE.read_text(), re.MULTILINE))


@functools.cache
def targets_by_line(clang, fields, home):
    analysis = analyse([SOURCE], Options(fields), clang=clang, threads=1, home=home)
    assert analysis.unmodelled() == []
    assert list(analysis.violations()) == []
    found = {}
    for call in analysis.indirect_calls():
        found.setdefault(call.line, set()).update(call.targets)
    return found


@pytest.mark.parametrize(("line", "mark", "target"), MARKS, ids=[name for *_, name in MARKS])
def test_trap(line, mark, target, shared_home):
    for clang in CLANGS:
        assert target in targets_by_line(clang, False, shared_home)[line]
        with_fields = targets_by_line(clang, True, shared_home)[line]
        assert with_fields == {target} if mark == "only" else target in with_fields


@pytest.mark.parametrize("clang", CLANGS)
def test_optimised_code_loses_no_function_that_really_runs(clang, tmp_path, shared_home):
    build = [clang, "-O2", "-w", "-fno-strict-aliasing", SOURCE, "-o"]
    # Left alone, the optimiser would resolve most calls, or inline their targets.
    flags = ["-fno-inline", "-g"]
    subprocess.run([clang, "-w", SOURCE, "-o", tmp_path / "traps"], check=True)
    assert set(subprocess.check_output([tmp_path / "traps"], text=True).split()) == TRAPS
    subprocess.run([*build, tmp_path / "traps.bc", *flags, "-c", "-emit-llvm"], check=True)
    graph = analyse([tmp_path / "traps.bc"], threads=1, home=shared_home).call_graph()
    # After `longjmp`, an optimised program's local really has lost its value.
    assert {edge.callee for edge in graph.calls} >= TRAPS - {"jumped_back"}
