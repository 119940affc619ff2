import re
import subprocess
from pathlib import Path

import pytest

from workers.build.arguments import flattened, grouped, read_call
from workers.build.families import driver_name
from workers.build.flags import Flags


def kept(text, flags):
    return " ".join(flattened(filter(flags.keeps, grouped(text.split()))))


def test_a_variant_replaces_optimisation_target_and_floating_point_flags():
    replaced = (
        "-Ofast -ffast-math -march=native -mfma -flto=auto -funroll-loops --param a=1 -Werror"
    )
    staying = (
        "-g -DN=1 -I -Odd -std=c11 -fopenmp -fPIC -fwrapv -fno-strict-aliasing -m64 -mcmodel=large"
    )
    assert kept(f"{replaced} {staying} -ffp-contract=off", Flags(())) == staying
    assert kept(replaced, Flags((), as_built=True)) == replaced


def test_reads_a_compile_command(tmp_path):
    (tmp_path / "more").write_text("-I'a b' -DX")
    line = "@more -MD -MF a.d -J mods -o out/a.o -c src/a.F90"
    call = read_call(line.split(), tmp_path)
    assert call.sources == {"src/a.F90": "fortran"}
    assert call.compile_options == [("-Ia b",), ("-DX",), ("-Imods",)]
    assert (call.output, call.compiles_only) == ("out/a.o", True)
    assert not read_call(["-E", "a.c"], Path()).builds_code


@pytest.mark.parametrize(
    ("given", "sibling", "expected"),
    [
        ("gcc-12", "gfortran", "gfortran-12"),
        ("clang++-19", "clang", "clang-19"),
        ("/opt/x86_64-linux-gnu-g++", "gcc", "/opt/x86_64-linux-gnu-gcc"),
        ("mpicc.mpich", "mpicxx", "mpicxx.mpich"),
    ],
)
def test_any_driver_names_its_toolchain(given, sibling, expected):
    assert driver_name(given).sibling(sibling) == expected


def listed_by_gcc(topic):
    text = subprocess.check_output(["gcc", f"--help={topic}"], text=True)
    return re.findall(r"^  (-[\w.+=-]+)", text, re.MULTILINE)


def test_every_option_that_a_compiler_lists_with_a_separate_value_keeps_it():
    clangs = subprocess.check_output(["clang", "--help-hidden"], text=True)
    flags = [*listed_by_gcc("separate"), *re.findall(r"^  (-[\w+-]+) <", clangs, re.MULTILINE)]
    # Other languages', Apple's, and those that only the compiler proper gives a value.
    of_others = re.compile(
        r".*=|-(H.|Xf|gnat|MM?D|-write|ccc|arcmt|-analy|dsym|darwin|gen-|iapi|hlsl)"
    )
    losing = [f for f in flags if not of_others.match(f) and len(grouped([f, "value"])) > 1]
    assert [flag for flag in losing if not re.search("module|dependency|openacc", flag)] == []


def test_the_value_of_an_unknown_option_is_no_input(tmp_path):
    call = read_call(["-fnew-thing", "mods", "-c", "a.f90"], tmp_path)
    assert call.compile_options == [("-fnew-thing", "mods")]


def test_of_gccs_optimisation_options_only_those_with_a_meaning_stay():
    meaningful = re.compile(
        r"-g|-f.*(exception|unwind|stack|harden|patch|struct|short|rtti|wrapv|trap|var-|opt-info|plt"
        r"|record|threadsafe|enums|bitfields|commons|toplevel|interposition|gc-roots|nothrow"
        r"|precision-constant|lifetime-dse=|builtin|null|fuse-ops|unreachable|openmp|speculat)"
    )
    staying = [flag for flag in listed_by_gcc("optimizers") if Flags(()).keeps((flag,))]
    assert [flag for flag in staying if not meaningful.match(flag)] == []


RELIED_ON = """
    -malign-double -m128bit-long-double -masm=intel -mregparm=3 -mno-red-zone -mcx16 -ObjC
    -fsingle-precision-constant -fno-aggressive-loop-optimizations -fno-lifetime-dse
"""


@pytest.mark.parametrize("flag", RELIED_ON.split())
def test_a_flag_that_the_program_relies_on_stays(flag):
    assert kept(f"{flag} -fstack-arrays -Xclang -ffast-math -fivopts", Flags(())) == flag
