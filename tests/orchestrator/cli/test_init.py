import shutil

import pytest
import yaml

from tests.support.command import REPOSITORY

pytestmark = pytest.mark.slow

MAIN = '#include <stdio.h>\n#include "half.h"\nint main(void) { printf("%g\\n", half(3)); }\n'
SOURCES = {
    "heat/src/main.c": MAIN,
    "heat/src/half.c": "double half(double x) { return x / 2; }\n",
    "heat/include/half.h": "double half(double x);\n",
    "heat/tests/test_half.c": "int main(void) { return 0; }\n",
}
CMAKE = """
    cmake_minimum_required(VERSION 3.10)
    project(heat C)
    option(WITH_ABSENT "Use a package that is not installed" ON)
    if(WITH_ABSENT)
      include(FindPackageHandleStandardArgs)
      find_package_handle_standard_args(Absent REQUIRED_VARS ABSENT_LIBRARY)
      message(FATAL_ERROR "Could NOT find Absent")
    endif()
    add_executable(test_half tests/test_half.c)
    add_executable(heat src/main.c src/half.c)
    target_include_directories(heat PRIVATE include)
"""
MAKEFILE = "heat:\n\t$(CC) -Iinclude src/*.c -o heat\n"


@pytest.mark.parametrize(
    ("build_files", "key", "value"),
    [
        ({}, "sources", ["src/*.c"]),
        ({"heat/Makefile": MAKEFILE}, "executable", "heat"),
        (
            {"heat/serial/Makefile": "a:", "heat/serial/a.c": "int main() {}"},
            "executable",
            "serial/a",
        ),
        ({"heat/CMakeLists.txt": CMAKE}, "executable", "out/heat"),
    ],
)
def test_init_writes_a_campaign_that_runs(serviceless, build_files, key, value):
    serviceless.write(SOURCES | build_files)
    before = sorted((serviceless.folder / "heat").rglob("*"))
    serviceless("init", "heat", "--arguments", "-n 3")
    campaign = yaml.safe_load((serviceless.folder / "sweepyard.yaml").read_text())
    assert campaign["program"][key] == value
    assert campaign["tests"]["main"]["command"] == "${exe} -n 3"
    assert serviceless.json("check", "sweepyard.yaml")["trials"] > 100

    shorter = campaign | {"variants": ["gcc -O2"], "timing": False}
    assert serviceless.run(yaml.safe_dump(shorter))["outcomes"] == {"equal": 1}
    assert sorted((serviceless.folder / "heat").rglob("*")) == before
    assert "exists" in serviceless("init", "heat", status=2).stderr


def test_init_finds_what_the_program_reads_and_writes(serviceless):
    source = """
        program ocean
          real(8) :: depth
          namelist /setup/ depth
          open (10, file='data/input.nml', status='old')
          read (10, nml=setup)
          open (11, file='field.txt')
          write (11, *) depth / 3
          write (*, *) 'done'
        end program
    """
    serviceless.write({"ocean/ocean.f90": source, "ocean/data/input.nml": "&setup depth = 7 /\n"})
    serviceless.write({"ocean/Makefile": "ocean:\n\tgfortran ocean.f90 -o ocean\n"})
    serviceless("init", "ocean")
    campaign = yaml.safe_load((serviceless.folder / "sweepyard.yaml").read_text())
    test = campaign["tests"]["main"]
    assert (test["inputs"], test["files"]) == (["data/input.nml"], ["field.txt"])

    campaign |= {"variants": ["gcc -O2 -freciprocal-math"], "timing": False}
    campaign["tests"]["unlisted"] = test | {"files": []}
    serviceless.run(yaml.safe_dump(campaign))
    listed, unlisted = serviceless.results()
    assert (listed["outcome"], unlisted["outcome"]) == ("differs", "equal_as_printed")
    assert any("also writes field.txt" in each["message"] for each in unlisted["findings"])
    serviceless("export", "-o", "rows.CSV")
    assert (serviceless.folder / "rows.CSV").read_text().startswith("result,")


def test_init_does_not_merge_the_projects_of_one_repository(serviceless):
    for port in ("cuda", "openmp"):
        serviceless.write({f"heat/{port}/Makefile": "main:", f"heat/{port}/main.c": MAIN})
    assert "several projects (cuda, openmp)" in serviceless("init", "heat", status=2).stderr


def initialised(serviceless):
    said = serviceless("init").stderr
    return yaml.safe_load((serviceless.folder / "sweepyard.yaml").read_text()), said


@pytest.mark.parametrize("case", ["helper-file", "shared-library"])
def test_init_keeps_every_file_and_library_that_the_program_needs(serviceless, case):
    shutil.copytree(
        REPOSITORY / "tests/cases/projects" / case, serviceless.folder, dirs_exist_ok=True
    )
    campaign, said = initialised(serviceless)
    assert "mending" not in said
    shorter = campaign | {"variants": ["gcc -O2"], "timing": False}
    assert serviceless.run(yaml.safe_dump(shorter))["outcomes"] == {"equal": 1}


def test_init_shows_why_a_build_fails_and_takes_one_of_two_alternatives(serviceless):
    half = SOURCES["heat/src/half.c"]
    serviceless.write(
        {"Makefile": "a:\n\tmpifancy main.c\n", "main.c": MAIN, "other.c": "int main() {}"}
    )
    for port in ("serial", "threaded"):
        serviceless.write({f"{port}/half.c": half, f"{port}/half.h": "double half(double);"})
    campaign, said = initialised(serviceless)
    assert "`make` fails (`mpifancy` is not on PATH)" in said
    assert "there are also other.c" in said
    assert campaign["program"] == {
        "sources": ["*.c", "serial/*.c"],
        "exclude": ["other.c"],
        "flags": "-Iserial",
    }


def test_init_writes_nothing_that_does_not_build(serviceless):
    serviceless.write({"main.c": "int main() { return absent(); }"})
    assert "undefined reference to `absent'" in serviceless("init", status=2).stderr
    assert not (serviceless.folder / "sweepyard.yaml").exists()


def test_init_turns_a_projects_tests_on(serviceless):
    tests = """
        option(HEAT_BUILD_TESTS "" OFF)
        if(HEAT_BUILD_TESTS)
          enable_testing()
          add_test(NAME whole COMMAND heat)
          add_test(NAME unit COMMAND test_half)
        endif()
    """
    files = SOURCES | {"heat/CMakeLists.txt": CMAKE + tests}
    serviceless.write({name.removeprefix("heat/"): text for name, text in files.items()})
    campaign, _ = initialised(serviceless)
    assert campaign["tests"] == "ctest"
    report = serviceless.json("run", "sweepyard.yaml")
    assert report["outcomes"] == {"equal": 6}
    assert {each["own_check"] for each in serviceless.results()} == {"passed"}
