import pytest
import yaml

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
def test_init_writes_a_campaign_that_runs(sweepyard, build_files, key, value):
    sweepyard.write(SOURCES | build_files)
    before = sorted((sweepyard.folder / "heat").rglob("*"))
    sweepyard("init", "heat", "--arguments", "-n 3")
    campaign = yaml.safe_load((sweepyard.folder / "sweepyard.yaml").read_text())
    assert campaign["program"][key] == value
    assert campaign["tests"]["main"]["command"] == "${exe} -n 3"
    assert sweepyard.json("check", "sweepyard.yaml")["trials"] > 100

    shorter = campaign | {"variants": ["gcc -O2"], "timing": False}
    assert sweepyard.run(yaml.safe_dump(shorter))["outcomes"] == {"equal": 1}
    assert sorted((sweepyard.folder / "heat").rglob("*")) == before
    assert "exists" in sweepyard("init", "heat", status=2).stderr


def test_init_finds_what_the_program_reads_and_writes(sweepyard):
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
    sweepyard.write({"ocean/ocean.f90": source, "ocean/data/input.nml": "&setup depth = 7 /\n"})
    sweepyard.write({"ocean/Makefile": "ocean:\n\tgfortran ocean.f90 -o ocean\n"})
    sweepyard("init", "ocean")
    campaign = yaml.safe_load((sweepyard.folder / "sweepyard.yaml").read_text())
    test = campaign["tests"]["main"]
    assert (test["inputs"], test["files"]) == (["data/input.nml"], ["field.txt"])

    campaign |= {"variants": ["gcc -O2 -freciprocal-math"], "timing": False}
    campaign["tests"]["unlisted"] = test | {"files": []}
    sweepyard.run(yaml.safe_dump(campaign))
    listed, unlisted = sweepyard.results()
    assert (listed["outcome"], unlisted["outcome"]) == ("differs", "equal_as_printed")
    assert any("also writes field.txt" in each["message"] for each in unlisted["findings"])
    sweepyard("export", "-o", "rows.CSV")
    assert (sweepyard.folder / "rows.CSV").read_text().startswith("result,")


def test_init_does_not_merge_the_projects_of_one_repository(sweepyard):
    for port in ("cuda", "openmp"):
        sweepyard.write({f"heat/{port}/Makefile": "main:", f"heat/{port}/main.c": MAIN})
    assert "several projects (cuda, openmp)" in sweepyard("init", "heat", status=2).stderr
