"""Programs given as sources or as a compilation database, and the cache behind all builds."""

import dataclasses
import json
import shutil
import subprocess

import pytest

from orchestrator.stages.build.changes import not_varied
from workers.build import builder
from workers.build.families import Language
from workers.build.toolchain import ToolchainRequest, check_unchanged
from workers.errors import InputError

PROGRAM = {
    "src/main.c": """
        #include <stdio.h>
        #include <value.h>
        int other(void);
        int main(void) { printf("%d %d\\n", VALUE, other()); }
    """,
    "src/other.c": "int other(void) { int s = 0; for (int i = 0; i < 4; i++) s += i; return s; }",
    "my include/value.h": "#define VALUE 1",
}
SOURCES = "sources: src/*.c\nflags: -Ifirst -I'my include'"


@pytest.fixture
def simple(project):
    project.write(PROGRAM)
    project.find(SOURCES)
    assert project.build("-O2").commands_run == 3
    return project


def test_a_second_build_runs_nothing_even_from_another_checkout(simple, tmp_path):
    simple.folder = shutil.copytree(simple.folder, tmp_path / "elsewhere")
    simple.find(SOURCES)
    assert simple.build("-O2").commands_run == 0
    assert simple.output() == ["1", "6"]


@pytest.mark.parametrize("header", ["my include/value.h", "first/value.h"])
def test_a_changed_or_hiding_header_rebuilds_only_what_reads_it(simple, header):
    simple.write({header: "#define VALUE 2"})
    simple.find(SOURCES)
    assert simple.build("-O2").commands_run == 2
    assert simple.output() == ["2", "6"]


def test_a_changed_installed_header_rebuilds(project, tmp_path_factory):
    installed = tmp_path_factory.mktemp("prefix") / "value.h"
    project.write({name: text for name, text in PROGRAM.items() if name.endswith(".c")})
    for value in "12":
        installed.write_text(f"#define VALUE {value}")
        project.find(f"sources: src/*.c\nflags: -I{installed.parent}")
        project.build()
        assert project.output()[0] == value


def test_builds_use_the_snapshot_and_survive_a_purged_cache(simple):
    shutil.rmtree(simple.folder)
    shutil.rmtree(simple.recipe.root)
    shutil.rmtree(simple.attempt.workplace.home / "builds")
    assert simple.output() == ["1", "6"]


def test_a_native_build_is_cached_by_node_type(simple, monkeypatch):
    simple.build("-march=native")
    other = dataclasses.replace(builder.this_machine(), node_type="another")
    monkeypatch.setattr(builder, "this_machine", lambda: other)
    assert simple.build("-march=native").commands_run == 3
    assert simple.build("-O2").commands_run == 0


def test_builds_are_identical_when_what_they_load_is(simple):
    plain, debug, slow = (simple.build(flags) for flags in ("-O2", "-O2 -g", "-O0"))
    assert plain.files != debug.files
    assert plain.executables == debug.executables != slow.executables


def test_a_failure_names_its_file_and_keeps_its_log(simple):
    made = simple.build("-no-such-flag")
    assert made.failure.startswith("src/main.c: exit status 1")
    assert "-no-such-flag" in made.log


def test_fortran_is_compiled_in_module_order_and_linked_with_cxx(project):
    project.write(
        {
            "a_main.f90": """
                program main
                  USE Middle, only: &
                     twice
                  interface
                    integer function three() bind(c)
                    end
                  end interface
                  print *, twice(), three()
                end
            """,
            "b_body.f90": """
                submodule (middle) body
                contains
                  module procedure twice
                    twice = 2 * base
                  end procedure
                end submodule
            """,
            "c_middle.f90": """
                module middle
                  use :: bottom
                  interface
                    module integer function twice()
                    end function
                  end interface
                end module
            """,
            "d_bottom.f90": "module bottom ! the lowest\n  include 'base.inc'\nend module\n",
            "base.inc": "integer, parameter :: base = 21\n",
            "three.cpp": '#include <string>\nextern "C" int three() { return std::stoi("3"); }',
        }
    )
    project.find("sources: ['*.f90', '*.cpp']")
    assert project.recipe.waves() == [[3, 4], [2], [0, 1]]
    project.build("-O2")
    assert project.output() == ["42", "3"]
    project.write({"base.inc": "integer, parameter :: base = 4\n"})
    project.find("sources: ['*.f90', '*.cpp']")
    project.build("-O2")
    assert project.output() == ["8", "3"]


def test_a_compilation_database_keeps_each_files_own_flags(project):
    project.write({**PROGRAM, "tool.c": "int main(void) {}", "out/generated.h": "#define G 1"})
    root = project.folder
    entries = [
        {
            "file": "../src/main.c",
            "command": f"cc '-I{root}/my include' -include generated.h -c ../src/main.c",
        },
        {
            "file": f"{root}/src/other.c",
            "arguments": ["ccache", "cc", "-Dsum=s", "-c", f"{root}/src/other.c"],
        },
        {"file": "../tool.c", "command": "cc -c ../tool.c"},
    ]
    database = [entry | {"directory": str(root / "out")} for entry in entries]
    project.write({"out/compile_commands.json": json.dumps(database)})
    project.find("compile_commands: out/compile_commands.json\nexclude: tool.c", "clang")
    shutil.rmtree(root)
    project.build("-O1")
    assert project.output() == ["1", "6"]
    assert project.recipe.steps[1].arguments == ("-Dsum=s",)


def test_a_ready_made_library_is_linked_and_listed(project):
    project.write(PROGRAM)
    script = "gcc -shared -fPIC src/other.c -o libother.so"
    subprocess.run(script, shell=True, cwd=project.folder, check=True)
    project.find("sources: src/main.c\nflags: -I'my include'\nlink: -L. -lother")
    (project.folder / "libother.so").unlink()
    project.build()
    assert project.output() == ["1", "6"]
    assert not_varied(project.recipe) == ["libother.so"]


def test_set_up_lines_find_a_wrapper_and_its_real_compiler_is_recorded(project):
    wrapper = '#!/bin/sh\nexec clang -DEXTRA={} "$@"\n'
    project.write({**PROGRAM, "tools/site-cc": wrapper.format(1)})
    setup = (f"export PATH='{project.folder}/tools':$PATH", "export SITE=yes")
    project.find(SOURCES, ToolchainRequest("site", {Language.C: "site-cc"}, setup))
    compiler = project.toolchain.compiler(Language.C)
    assert (compiler.family, compiler.path) == ("clang", f"{project.folder}/tools/site-cc")
    assert subprocess.check_output([compiler.real_path, "--version"]).count(b"clang version")

    project.write({"tools/site-cc": wrapper.format(2)})
    with pytest.raises(InputError, match="has changed"):
        check_unchanged(project.toolchain, Language.C, project.attempt)


def test_a_header_that_was_only_asked_about_rebuilds_when_it_appears(project):
    source = """
        #include <stdio.h>
        #if __has_include("tuned.h")
        #define TUNED 1
        #else
        #define TUNED 0
        #endif
        int main(void) { printf("%d\\n", TUNED); }
    """
    for files, expected in (({"main.c": source}, "0"), ({"tuned.h": ""}, "1")):
        project.write(files)
        project.find("sources: main.c")
        project.build()
        assert project.output() == [expected]


def test_a_changed_file_that_a_flag_names_rebuilds(project):
    project.write({"main.c": '#include <stdio.h>\nint main(void) { printf("%d", VALUE); }'})
    for value in "12":
        project.write({"my.specs": f"*cpp:\n+ -DVALUE={value}\n"})
        project.find("sources: main.c\nflags: -specs=my.specs")
        project.build()
        assert project.output() == [value]


def test_damaged_files_in_the_cache_are_built_again(simple):
    for path in (simple.attempt.workplace.home / "builds/files").glob("*/*"):
        path.write_bytes(bytes(path.stat().st_size))
    assert simple.output() == ["1", "6"]


def test_a_flag_that_one_language_has_goes_only_to_its_files(project):
    project.write({"a.c": "int a;", "b.cpp": "int b;", "main.f90": "end"})
    project.find("sources: ['*']\nflags: -std=c99 -std=c++17 -fdefault-real-8 -cpp -DALL")
    assert {each.name: each.arguments for each in project.recipe.steps[:3]} == {
        "a.c": ("-std=c99", "-DALL"),
        "b.cpp": ("-std=c++17", "-DALL"),
        "main.f90": ("-fdefault-real-8", "-cpp", "-DALL"),
    }
