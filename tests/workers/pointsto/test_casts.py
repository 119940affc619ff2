import re
import subprocess
from pathlib import Path

import pytest

from tests.workers.pointsto.test_traps import CLANGS
from workers.pointsto.analysis import Options, analyse
from workers.pointsto.constraints import FEW_FUNCTIONS

SOURCE = Path(__file__).with_name("casts.c")
MARKS = {
    number: found[1]
    for number, line in enumerate(SOURCE.read_text().splitlines(), 1)
    if (found := re.search(r"// (\w+)$", line))
}


def targets_in(file, clang, home):
    analysis = analyse(file, Options(names=False), clang=clang, threads=1, home=home)
    return {call.line: set(call.targets) for call in analysis.indirect_calls()}


@pytest.mark.parametrize("clang", CLANGS)
def test_a_call_gets_the_functions_that_casts_bring_to_it(clang, shared_home):
    found = targets_in(SOURCE, clang, shared_home)
    assert found.keys() == MARKS.keys()
    for line, name in MARKS.items():
        assert name in found[line]
        # The arena is untyped, so a function that is stored in it may be read through any address.
        assert found[line] == {name} or name == "by_address"


@pytest.mark.parametrize("crowd", ["0", "(int (*)(int))fillers[count]"], ids=["few", "many"])
def test_a_function_is_followed_into_and_out_of_the_bytes_of_a_struct(analysed, crowd):
    fillers = [f"filler{each}" for each in range(FEW_FUNCTIONS)]
    definitions = " ".join(f"double {each}(double d) {{ return d; }}" for each in fillers)
    source = f"""{definitions} void *fillers[] = {{{", ".join(fillers)}}}; void f(void) {{}}
        struct from {{ char tag; void (*run)(void); }};
        struct to {{ long n[2]; int (*run)(int); }};
        void copy(char *to, char *from) {{ for (int at = 0; at < 8; at++) to[at] = from[at]; }}
        int main(int count, char **words) {{ struct from from = {{count, f}}; struct to to;
            copy((char *)&to + 16, (char *)&from + 8);
            return (count ? to.run : {crowd})(1); }}"""
    analysis = analysed(source, Options(names=False), clang=CLANGS[-1])
    assert [call.targets for call in analysis.indirect_calls()] == [["f"]]


def test_any_cast_is_assumed_of_optimised_code(tmp_path, shared_home):
    command = [CLANGS[-1], "-O1", "-g", "-w", "-fno-inline", "-c", "-emit-llvm", "-xc", "-"]
    source = b"""struct a { long n; void (*run)(void); } a; struct b { char *n; int (*run)(int); };
        void f(void) {} void set(struct a *to) { to->run = f; }
        int call(struct b *from) { return from->run(1); }
        int main(void) { set(&a); return call((struct b *)&a); }"""
    subprocess.run([*command, "-o", tmp_path / "a.bc"], input=source, check=True)
    assert targets_in(tmp_path / "a.bc", CLANGS[-1], shared_home) == {3: {"f"}}
