"""The user's own Make or CMake build, watched once and replayed."""

import os
import shutil
import subprocess

import pytest

from orchestrator.stages.build.changes import flag_change, not_varied
from orchestrator.stages.build.variants import Variant
from workers.build.flags import Flags

# Each part of the program says how it was compiled.
PART = """
    int {name}(void) {{
    #ifdef __FAST_MATH__
        return 2;
    #elif defined __OPTIMIZE__
        return 1;
    #else
        return 0;
    #endif
    }}
"""
FILES = {
    "a/part.c": PART.format(name="first"),
    "b/part.c": PART.format(name="second"),
    "shared dir/deep.c": PART.format(name="deep"),
    "shared dir/outer.c": "int deep(void); int outer(void) { return deep(); }",
    "template.txt": PART.format(name="generated"),
    "main.c": """
        #include <stdio.h>
        int first(void), second(void), outer(void), generated(void);
        int main(void) { printf("%d %d %d %d\\n", first(), second(), outer(), generated()); }
    """,
    "tool.c": """
        #include <stdio.h>
        int main(void) { char word[9]; fscanf(fopen(DATA, "r"), "%8s", word); puts(word); }
    """,
    "data.txt": "found",
}
CMAKE = """
    cmake_minimum_required(VERSION 3.16)
    project(parts C)
    add_compile_options(-O2)
    add_library(parts STATIC a/part.c b/part.c)
    set_source_files_properties(b/part.c PROPERTIES COMPILE_OPTIONS -ffast-math)
    add_library(deep SHARED "shared dir/deep.c")
    set_target_properties(deep PROPERTIES VERSION 1.2 SOVERSION 1)
    add_library(outer SHARED "shared dir/outer.c")
    target_link_libraries(outer PRIVATE deep)
    configure_file(template.txt generated.c COPYONLY)
    add_executable(main main.c ${CMAKE_BINARY_DIR}/generated.c)
    target_link_libraries(main parts outer)
    add_executable(tool tool.c)
    target_compile_definitions(tool PRIVATE DATA="${CMAKE_SOURCE_DIR}/data.txt")
"""
MAKEFILE = f"""
CC = {shutil.which("gcc")}
CFLAGS = -O2
out/main: main.c generated.o libparts.a libouter.so
\tmkdir -p out && $(CC) $(CFLAGS) main.c generated.o -L. -lparts -louter -Wl,-rpath-link,. -o made
\tstrip made && mv made made.tmp
\t$(CC) main.c generated.o -L. -lparts -louter -Wl,-rpath-link,. -o $@
\tstrip $@ && $(CC) '-DDATA="$(CURDIR)/data.txt"' tool.c -o made && mv made out/tool
b/part.o: CFLAGS += -ffast-math
libparts.a: a/part.o b/part.o
\trm -f $@ && ar qcs $@ $^
libouter.so: Makefile
\tcd 'shared dir' && $(CC) $(CFLAGS) -shared -fPIC deep.c -o ../libdeep.so
\t$(CC) $(CFLAGS) -shared -fPIC 'shared dir/outer.c' ./libdeep.so -o $@
generated.o: template.txt
\tcp $< generated.c && $(CC) $(CFLAGS) -c generated.c && rm generated.c
"""
BUILDS = {"cmake": "cmake -S . -B out && cmake --build out", "make": "make"}


@pytest.mark.parametrize(("system", "toolchain"), [("cmake", "gcc"), ("make", "clang")])
def test_every_part_follows_the_variant(project, system, toolchain):
    project.write({**FILES, "CMakeLists.txt": CMAKE, "Makefile": MAKEFILE})
    # The user has built it before, so their tree is full of products that look up to date.
    subprocess.run(BUILDS[system], shell=True, cwd=project.folder, check=True, capture_output=True)
    program = f"build: {BUILDS[system]}\nexecutable: [out/main, out/tool]"
    project.write({"campaign.yaml": program})
    before = {
        path: path.stat().st_mtime_ns
        for path in project.folder.rglob("*")
        if path.name != "campaign.yaml"
    }

    assert project.find(program, toolchain).commands_run == 1
    slow = project.build("-O0")
    assert project.output("main") == ["0", "0", "0", "0"]
    assert project.output("tool") == ["found"]
    fast = project.build("-O1 -ffast-math")
    assert project.output("main") == ["2", "2", "2", "2"]
    project.build(as_built=True)
    assert project.output("main") == ["1", "2", "1", "1"]

    assert slow.executables["main"] != fast.executables["main"]
    assert not_varied(project.recipe) == []
    change = flag_change(
        Variant(toolchain, Flags(("-O0",))), project.recipe, project.toolchain.dialect
    )
    assert (change.removed, change.added) == (["-O2", "-ffast-math"], ["-O0"])
    assert before == {
        path: path.stat().st_mtime_ns
        for path in project.folder.rglob("*")
        if path.name != "campaign.yaml"
    }
    assert project.find(program, toolchain).commands_run == 0
    assert project.build("-O0").commands_run == 0


def test_a_library_alone_tells_two_builds_apart(project):
    project.write({"main.c": "int part(void); int main(void) { return part(); }"})
    project.write({"part.c": "int part(void) { return VALUE; }"})
    build = "gcc -DVALUE=0 -shared -fPIC part.c -o libpart.so && gcc main.c -L. -lpart -o main"
    project.find(f"build: {build}\nexecutable: main")
    first, second = project.build(), project.build("-UVALUE -DVALUE=1")
    assert first.executables != second.executables


def test_what_another_compiler_made_is_kept_and_listed(project):
    project.write(
        {
            "main.c": FILES["main.c"],
            "kernel.cu": "".join(
                PART.format(name=name) for name in ("first", "second", "outer", "generated")
            ),
        }
    )
    # It stands in for nvcc, which also runs gcc for the host's part.
    shutil.copy("/bin/sh", project.folder / "nvcc")
    build = "./nvcc -c 'gcc -O2 -x c -c kernel.cu' && gcc main.c kernel.o -o main"
    project.find(f"build: {build}\nexecutable: main")
    project.build("-O0")
    assert project.output("main") == ["1"] * 4
    assert not_varied(project.recipe) == ["kernel.o"]


def test_fortran_modules_are_each_variants_own(project):
    project.write(
        {
            "kinds.f90": "module kinds\n  integer, parameter :: bytes = kind(1.0)\nend module\n",
            "main.f90": "program main\n  use kinds\n  print *, bytes\nend\n",
        }
    )
    project.find("build: $FC -c kinds.f90 && $FC main.f90 kinds.o -o main\nexecutable: main")
    project.build("-fdefault-real-8")
    assert project.output("main") == ["8"]


@pytest.mark.parametrize(
    ("build", "complaint"),
    [
        ("gcc missing.c", "missing.c: No such file"),
        ("gcc main.c -o other", "made no `main`: it linked other"),
        ("cp /bin/true main", "no compiler linked `main`"),
    ],
)
def test_a_build_that_gives_no_executable_says_why(project, build, complaint):
    project.write({"main.c": "int main(void) {}"})
    assert complaint in project.find(f"build: {build}\nexecutable: main").failure


def test_a_changed_makefile_outside_the_tree_is_watched_again(project, tmp_path):
    project.write({"main.c": '#include <stdio.h>\nint main(void) { printf("%d", VALUE); }'})
    project.write({"Makefile": f"include {tmp_path}/site.mk\nmain: main.c\n"})
    for value in "12":
        (tmp_path / "site.mk").write_text(f"CFLAGS = -DVALUE={value}\n")
        project.find("build: make\nexecutable: main")
        project.build()
        assert project.output("main") == [value]


def test_a_build_cannot_write_through_a_link(project, tmp_path):
    (tmp_path / "outside").mkdir()
    (tmp_path / "outside/main.c").write_text("int main(void) {}")
    project.write({"readme": ""})
    (project.folder / "src").symlink_to(tmp_path / "outside")
    (project.folder / "up").symlink_to(tmp_path)
    project.find("build: touch up/stray && cd src && make main\nexecutable: src/main")
    assert not project.build().failure
    assert os.listdir(tmp_path / "outside") == ["main.c"]
    assert not (tmp_path / "stray").exists()


def test_a_build_may_run_the_preprocessor_itself(project):
    project.write({"main.in": "int puts(const char *); int main(void) { puts(WORD); }"})
    build = """cpp -P -DWORD='"seen"' main.in > main.c && gcc main.c -o main"""
    project.find(f"build: {build}\nexecutable: main")
    project.build()
    assert project.output("main") == ["seen"]


ONE_PART = {
    "k.c": PART.format(name="k"),
    "main.c": '#include <stdio.h>\nint k(void); int main(void) { printf("%d", k()); }',
}
SHARED = "gcc -shared -fPIC k.c -o libk.so"


def watch(project, *lines):
    project.write({"build.sh": "\n".join(lines)})
    return project.find("build: sh -e build.sh\nexecutable: main")


@pytest.mark.parametrize(
    "lines",
    [
        (SHARED, "gcc main.c -Wl,-rpath,$PWD,-L.,-lk -o main"),
        (SHARED, "LIBRARY_PATH=. gcc main.c -lk -o main"),
        (
            "gcc -c k.c",
            "ar rc k.a k.o",
            "gcc main.c -Wl,--whole-archive,k.a,--no-whole-archive -o main",
        ),
        ("gcc -c k.c", "echo k.o > list", "gcc main.c -Wl,@list -o main"),
        ("d=$(mktemp -d)", "gcc -c k.c -o $d/k.o", "gcc main.c $d/k.o -o main"),
        ("cp k.c t.c", "gcc -c t.c -o k.o", "cp main.c t.c", "gcc t.c k.o -o main"),
        ("cp k.c k.h", "gcc -include k.h main.c -o main", "echo 'int k() {return 7;}' > k.h"),
    ],
)
def test_a_part_follows_the_variant_however_it_is_passed_on(project, lines):
    project.write(ONE_PART)
    watch(project, *lines)
    project.build("-O1 -ffast-math")
    assert (project.output("main"), not_varied(project.recipe)) == (["2"], [])


@pytest.mark.parametrize(
    ("lines", "listed"),
    [
        (("gcc -S k.c", "gcc main.c k.s -o main"), "k.s"),
        (
            (
                "gcc main.c k.c -o tool",
                'echo "int k() {return $(./tool);}" > t.c',
                "gcc main.c t.c -o main",
            ),
            "what tool wrote",
        ),
    ],
)
def test_what_cannot_follow_the_variant_is_listed(project, lines, listed):
    project.write(ONE_PART)
    watch(project, *lines)
    assert not_varied(project.recipe) == [listed]


def test_a_header_with_two_meanings_is_refused(project):
    project.write(ONE_PART)
    lines = ("echo > n.h", "gcc -include n.h -c k.c", "echo '#define N' > n.h")
    assert "rewrites n.h" in watch(project, *lines, "gcc -include n.h main.c k.o -o main").failure


def test_a_build_that_names_the_users_tree_gets_the_copy(project):
    project.write(ONE_PART)
    watch(project, f"cd '{project.folder}'", "gcc main.c k.c -o main")
    project.build("-O1")
    assert project.output("main") == ["1"]
    assert not (project.folder / "main").exists()


@pytest.mark.parametrize(
    "line",
    [
        'cd "$top"',
        'gcc -c k.c -o "$top/k.o"',
        'ar rc "$top/k.a" k.c',
        'rm -r "$top"',
        'cp k.c "$top/main.c"',
        'mv main.c "$top"',
        'mkdir -p "$top/a/b"',
        'tar c k.c | tar x -C "$top" --transform s/k/main/',
        'ln -f k.c "/$top/main.c"',
        'cp k.c "/$top/../${top##*/}/main.c"',
        "echo 'int creat(); int main(int n, char **w) { return creat(w[1], 0) < 0; }' > s.c; "
        'gcc -static s.c -o s; ./s "$top/main.c" || touch "$top"',
    ],
)
def test_a_build_that_works_out_where_the_users_tree_is_cannot_change_it(project, line):
    project.write(ONE_PART)
    found = watch(project, f"top='{project.folder.parent}'/'{project.folder.name}'", line)
    assert "your own tree is read-only" in found.failure
    assert sorted(os.listdir(project.folder)) == ["build.sh", "campaign.yaml", "k.c", "main.c"]
    assert (project.folder / "main.c").read_text() == ONE_PART["main.c"]


def test_fortran_that_finds_includes_by_j_and_uses_a_module_under_openmp(project):
    project.write(
        {
            "inc/n.inc": "integer, parameter :: n = 3\n",
            "k.f90": "module k\ninclude 'n.inc'\nend module\n",
            "main.f90": "program main\n!$ use k\nprint *, n\nend\n",
        }
    )
    watch(project, "gfortran -Jinc -c k.f90", "gfortran -fopenmp -Jinc main.f90 k.o -o main")
    project.build()
    assert project.output("main") == ["3"]
