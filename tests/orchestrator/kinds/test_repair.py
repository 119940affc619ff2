import subprocess

import pytest

from tests.support.projects import C_FILES, campaign_of

MAKEFILE = """
FLAGS = {flags}
CFLAGS = $(FLAGS)
out/main: src/main.o src/sum.o src/scale.o
\tmkdir -p out && gcc $(FLAGS) $^ $(LDFLAGS) -o $@
{fragment}
"""
CMAKE = """
cmake_minimum_required(VERSION 3.16)
project(parts C)
set(CMAKE_C_FLAGS "{flags}")
add_subdirectory(src)
add_executable(main src/main.c)
target_link_libraries(main parts)
{fragment}
"""
BUILDS = {
    "make": ("Makefile", MAKEFILE, "make -B"),
    "cmake": ("CMakeLists.txt", CMAKE, "cmake -S . -B out && cmake --build out"),
}
SUBNORMAL = "volatile double tiny = 1e-308; double scaled(double x) { return tiny / 8; }"


def repaired(local, variant, more="timing: false", **files):
    main = C_FILES["src/main.c"].replace("%.3f", "%a")
    local.write(C_FILES | {"src/main.c": main} | {f"src/{n}.c": text for n, text in files.items()})
    return local(campaign_of("{sources: src/*.c}", more=more), kind="repair", variant=variant)


def test_the_fragments_give_the_baselines_numbers_under_real_build_tools(local):
    repair = repaired(local, "gcc -Ofast", scale=SUBNORMAL)
    assert (repair.status, repair.bit_equal, repair.link) == ("repaired", True, True)
    assert set(repair.files) == {"src/main.c", "src/sum.c"}

    def output(system, flags, fragment=""):
        name, text, build = BUILDS[system]
        local.write({name: text.format(flags=flags, fragment=fragment)})
        command = f"({build}) >&2 && out/main"
        return subprocess.check_output(command, shell=True, cwd=local.folder)

    local.write({"src/CMakeLists.txt": "project(inner C)\nadd_library(parts sum.c scale.c)"})
    expected = output("make", "-O0")
    assert output("make", "-Ofast") != expected
    assert output("make", "-Ofast", repair.make) == expected
    assert output("cmake", "-Ofast", repair.cmake) == expected


def test_a_tolerance_lets_the_small_culprits_keep_their_flags(local):
    repair = repaired(local, "gcc -O2 -ffast-math", "timing: false\ntolerance: {ulp: 2}")
    assert (repair.files, repair.link, repair.bit_equal) == (("src/sum.c",), False, False)


def test_a_file_that_no_flag_mends_is_taken_from_the_baseline(local):
    scale = "double scaled(double x) {\n#ifdef __clang__\nx++;\n#endif\nreturn x; }"
    repair = repaired(local, "clang -O2", scale=scale)
    assert (repair.status, repair.files, repair.flags) == ("repaired", ("src/scale.c",), None)


def test_the_command_measures_the_speed_that_is_kept(sweepyard):
    campaign = campaign_of("{sources: src/*.c}", more="timing: {budget: 10ms}")
    sweepyard.write(C_FILES | {"campaign.yaml": campaign})
    repair = sweepyard.json("repair", "campaign.yaml", "--variant", "gcc -O2 -freciprocal-math")
    assert (repair["status"], repair["files"]) == ("repaired", ["src/main.c"])
    assert repair["flags"] == ["-fno-reciprocal-math"]
    (row,) = sweepyard.results()
    assert row["metrics"]["speedup"] == pytest.approx(repair["speeds"]["t"]["repaired"]["value"])
    assert "APPEND PROPERTY COMPILE_OPTIONS" in sweepyard("show").stdout


def test_the_projects_own_flags_are_undone_and_a_silent_judge_proves_no_equality(local):
    judge = '#!/bin/sh\n[ "$(cut -d" " -f1 "$1/stdout")" = "$(cut -d" " -f1 "$2/stdout")" ]\n'
    local.write(C_FILES | {"judge": judge, "src/main.c": C_FILES["src/main.c"].replace(".3f", "a")})
    program, test = (
        "{sources: src/*.c, flags: -O2 -ffast-math}",
        "{command: '${exe}', compare: ./judge}",
    )
    campaign = campaign_of(program, "gcc -O1", "timing: false", test)
    repair = local(campaign, kind="repair", variant="gcc as-built")
    assert (repair.files, repair.flags) == (("src/sum.c",), ("-fno-fast-math",))
    assert not repair.bit_equal
