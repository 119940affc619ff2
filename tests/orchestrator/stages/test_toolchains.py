"""Compilers beyond the machine's own gcc and clang, and what their builds need."""

import shutil

import pytest

from tests.support.projects import needs
from workers.build.arguments import flattened, grouped
from workers.build.families import driver_name
from workers.build.flags import Flags
from workers.errors import InputError
from workers.process.environment import inherited

pytestmark = pytest.mark.slow

CROSS = "aarch64-linux-gnu-gcc"
needs_cross = needs(CROSS, "qemu-aarch64", "x86_64-linux-gnu-gcc")
FLANG = next(filter(shutil.which, ["flang", "flang-new", "flang-new-19"]), "flang")
FUSES = {
    "main.c": r"""
        #include <stdio.h>
        double step(double, double), total(void);
        int main(void) {
            double first = step(0.1, 10);
            printf("%.3f %.3f %g %g\n", first, total(), 1.0f / 3, 0.5);
        }
    """,
    "step.c": """
        static double x0[64], got = 3;
        static double half(double x) { return x / 2; }
        double step(double a, double b) {
            double first = half(a) + got++;
            return (a * b - 1) / first;
        }
        double total(void) {
            double sum = 0;
            for (int i = 0; i < 64; i++) x0[i] = got * i;
            for (int i = 0; i < 64; i++) x0[i] = x0[i] * 2 + x0[i];
            for (int i = 0; i < 64; i++) sum += x0[i];
            return sum;
        }
    """,
}


def sweep(baseline, *variants, program="{sources: ['*.c']}", more=""):
    return f"""
        kind: sweep
        program: {program}
        tests: {{main: "${{exe}}"}}
        baseline: {baseline}
        variants: [{", ".join(variants)}]
        timing: {{budget: 0.1s}}
        {more}
    """


@pytest.mark.parametrize(
    ("own", "kept"),
    [
        (
            "-O3 -fp-model precise -xCORE-AVX2 -real-size 64 -ipo -align array64byte",
            "-real-size 64 -align array64byte",
        ),
        ("-fast -tp zen3 -Mfprelaxed -Mpreprocess -Kieee -r8", "-Mpreprocess -r8"),
        (
            "-O 3 -h fp0 -hflex_mp=strict -h byteswapio -s real64 -f free",
            "-h byteswapio -s real64 -f free",
        ),
        ("-O4 -qhot -qstrict -qfloat=nomaf:rsqrt -qrealsize=8 -qsmp=omp", "-qrealsize=8 -qsmp=omp"),
        ("-O -s -xc", "-s -xc"),
    ],
)
def test_a_variant_replaces_each_vendors_flags_with_their_values(own, kept):
    assert " ".join(flattened(filter(Flags(()).keeps, grouped(own.split())))) == kept


@pytest.mark.parametrize("driver", ["ifort", "crayftn", "amdflang", "xlf90_r", "pgf90", "mpiifx"])
def test_a_vendors_fortran_driver_is_known(driver):
    assert driver_name(f"/opt/bin/{driver}").language == "fortran"


def test_what_modules_export_is_inherited():
    names = "MKLROOT CRAYPE_LINK_TYPE HDF5_DIR OPAL_PREFIX LM_LICENSE_FILE EBROOTFFTW FFTW_INC"
    others = "CI_PROJECT_DIR XDG_RUNTIME_DIR NAG_LICENSE_KEY DISPLAY"
    kept = inherited(dict.fromkeys(f"{names} {others}".split(), "x"))
    assert set(kept) == {*names.split(), "LC_ALL"}


def test_an_unknown_compiler_is_described_in_the_campaign(local):
    compiler = """
        #!/bin/bash
        for word; do
          case $word in
            --version) echo Odd C 1.0; exit;;
            -MD) exit 1;;
            -arith) ;;
            loose) words+=(-O2 -freciprocal-math);;
            exact) ;;
            *) words+=("$word");;
          esac
        done
        exec env -u LD_PRELOAD gcc "${words[@]}"
    """
    source = '#include <stdio.h>\nint main(int n) { printf("%g\\n", 49.0 * n / 49); }'
    makefile = "a:\n\t$(CC) -arith loose a.c -o a\n"
    local.write({"odd": compiler, "a.c": source, "Makefile": makefile})
    described = "toolchains: {odd: {c: ./odd, with_value: -arith, replaces: '-arith .*'}}"
    variants = ("odd -arith exact", "odd -arith loose", "odd as-built")
    summary = local(sweep("odd", *variants, program="{build: make, executable: a}", more=described))
    assert local.outcomes == ["equal", "differs", "differs"]
    assert summary.flags["odd"].removed == ["-arith loose"]


@needs("ccache")
def test_a_build_behind_ccache_is_seen(local):
    local.write(FUSES)
    program = "{build: ccache gcc -c step.c && ccache gcc main.c step.o, executable: a.out}"
    local(
        sweep(
            "gcc -O0",
            "ccache gcc -O2 -ffp-contract=off -fsingle-precision-constant",
            program=program,
        )
    )
    assert local.outcomes == ["differs"]


MODULES = {
    "part.cppm": "export module ratio:part;\nexport double divide(double x) { return x / 49; }",
    "ratio.cppm": "export module ratio;\nexport import :part;\nexport double one();\n",
    "one.cpp": "module ratio;\ndouble one() { volatile double x = 49; return divide(x); }\n",
    "all.h": "#include <cstdio>\n",
    "main.cpp": 'import ratio;\nint main() { std::printf("%g\\n", one()); }\n',
}
BY_GCC = (
    "g++ -std=c++20 -x c++-header all.h -o all.h.gch",
    "g++ -std=c++20 -fmodules-ts -x c++ -c part.cppm ratio.cppm one.cpp",
    "g++ -std=c++20 -fmodules-ts -include all.h main.cpp part.o ratio.o one.o",
)
BY_CLANG = (
    "c='clang++ -std=c++20 -fprebuilt-module-path=.'",
    "$c -x c++-header all.h -o all.pch",
    "$c --precompile part.cppm -o ratio-part.pcm && $c -c ratio-part.pcm -o part.o",
    "$c --precompile ratio.cppm -o ratio.pcm",
    "$c -c -include-pch all.pch main.cpp && $c main.o one.cpp ratio.pcm part.o",
)


@pytest.mark.parametrize(
    ("compiler", "build"),
    [("gcc", BY_GCC), pytest.param("clang-19", BY_CLANG, marks=needs("clang-19"))],
)
def test_modules_and_precompiled_headers_get_each_variants_flags(local, compiler, build):
    local.write(MODULES)
    program = f"{{build: {list(build)}, executable: a.out}}"
    local(
        sweep(
            f"{compiler} -O0",
            f"{compiler} -O2",
            f"{compiler} -O2 -freciprocal-math",
            program=program,
        )
    )
    assert local.outcomes == ["equal", "differs"]


@needs(FLANG)
def test_flangs_numbers_are_compared_with_gfortrans_bit_for_bit(local):
    source = """
        program third
          real(8) :: x(6), y
          character(2) :: text = '49'
          read (text, *) y
          x = [0d0, 0.5d0, y / 49, 1 / y, -1d30 / y, 1d0]
          print *, 'all', x, 1.0 / 3, cmplx(y, 0.1d0, 8)
          write (*, '(a, f8.3, es12.4)') 'rounded', x(3), x(4)
          write (9) x
          stop
        end program
    """
    local.write({"a.f90": source})
    local(sweep("gcc -O0", f"{FLANG} -O2", program="{sources: a.f90}"))
    assert local.outcomes == ["equal"]
    local.write({"a.f90": source.replace("print *", "! print *")})
    local(sweep("gcc -O0", f"{FLANG} -O2 -ffast-math", program="{sources: a.f90}"))
    assert local.outcomes == ["differs"]


@needs_cross
def test_two_architectures_are_compared_bit_for_bit_and_not_timed(local):
    local.write(FUSES)
    campaign = sweep("gcc -O0", f"{CROSS} -O2 -ffp-contract=off", f"{CROSS} -O2")
    local(campaign)
    assert local.outcomes == ["equal", "differs"], local.findings
    assert "not timed: it is emulated" in local.findings
    assert not any({"speedup", "seconds"} & each.metrics.keys() for each in local.results)
    assert "different machines" in local(campaign, kind="bisect", variant=f"{CROSS} -O2").message


@needs_cross
def test_bisection_reaches_the_line_on_aarch64(local):
    local.write(FUSES)
    campaign = sweep(f"{CROSS} -O0", f"{CROSS} -O3")
    bisection = local(campaign, kind="bisect", variant=f"{CROSS} -O3", level="line")
    assert (bisection.status, bisection.faithful) == ("found", True)
    assert [each.function for each in bisection.levels[-2].culprits] == ["step"]
    assert [(each.file, each.line) for each in bisection.culprits] == [("step.c", 5)]


@needs_cross
def test_a_cross_compiler_needs_somewhere_to_run(local, serviceless):
    local.write(FUSES)
    described = f"toolchains: {{{CROSS}: {{emulator: qemu-absent}}}}"
    with pytest.raises(InputError, match="need `qemu-absent`, which is not on PATH; install"):
        local(sweep("gcc -O0", CROSS, more=described))
    campaign = sweep("gcc -O0", CROSS, more=f"toolchains: {{{CROSS}: {{node_type: grace}}}}")
    serviceless.write({"campaign.yaml": campaign})
    assert "on a node of type grace" in serviceless("run", "campaign.yaml", status=2).stderr
