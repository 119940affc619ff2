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
