"""A project's own tests, against what its runner says of the same build."""

import json
import re
import subprocess

import pytest

from tests.support.projects import needs
from workers.errors import InputError

pytestmark = pytest.mark.slow

SOURCES = {
    "sum.c": """
        double sum(int n) { double s = 0; for (int i = 1; i <= n; i++) s += i / 7.0; return s; }
        double ratio(double x) { return x / 49; }
    """,
    "tool.c": r"""
        #include <stdio.h>
        #include <stdlib.h>
        #include <string.h>
        #include <unistd.h>
        double ratio(double);
        int main(int count, char **words) {
            char *task = words[1], text[99] = "";
            FILE *file;
            if (!strcmp(task, "exit")) return atoi(words[2]);
            if (!strcmp(task, "say")) return puts(words[2]), count > 3 ? atoi(words[3]) : 0;
            if (!strcmp(task, "crash")) abort();
            if (!strcmp(task, "hang")) pause();
            if (!strcmp(task, "ratio")) return printf("%.3f\n", ratio(49)), 0;
            if (!strcmp(task, "strict")) return printf("%.3f\n", ratio(49)), ratio(49) != 1;
            if (!strcmp(task, "scale"))
                return scanf("%98s", text), printf("%.3f\n", ratio(atof(text))), 0;
            if (!strcmp(task, "variable")) return strcmp(getenv(words[2]) ?: "", words[3]) != 0;
            if (!strcmp(task, "create"))
                return !(file = fopen(words[2], "wx")) || fprintf(file, "%.17g\n", ratio(49)) < 0;
            if (!strcmp(task, "show"))
                return !(file = fopen(words[2], "r")) || !fgets(text, 99, file) || puts(text) < 0;
            return 2;
        }
    """,
    "plain.c": '#include <stdio.h>\nint main(void) { puts("passed"); }\n',
    "data/input.txt": "49\n",
}
CMAKE = r"""
    cmake_minimum_required(VERSION 3.22)
    project(own C)
    enable_testing()
    add_library(sum SHARED sum.c)
    add_executable(tool tool.c)
    target_link_libraries(tool sum)
    add_executable(plain plain.c)
    function(own name command)
      separate_arguments(command UNIX_COMMAND "${command}")
      add_test(NAME ${name} COMMAND tool ${command})
      if(ARGN)
        set_tests_properties(${name} PROPERTIES ${ARGN})
      endif()
    endfunction()
"""
PROPERTIES = r"""
    add_test(NAME plain COMMAND plain)
    own(ratio ratio LABELS numbers)
    own(strict strict LABELS numbers)
    own(fails "exit 1")
    own(crashes crash WILL_FAIL TRUE)
    own(expected "exit 3" WILL_FAIL TRUE)
    own(unexpected "exit 0" WILL_FAIL TRUE)
    own(skips "exit 9" SKIP_RETURN_CODE 9)
    own(says_skip "say SKIP" SKIP_REGULAR_EXPRESSION "SKIP")
    own(disabled "exit 1" DISABLED TRUE)
    own(matches "say a{2}d 1" PASS_REGULAR_EXPRESSION "^a{2}\\d.$")
    own(lacks "say aa" PASS_REGULAR_EXPRESSION "a{2}")
    own(complains "say ERROR" FAIL_REGULAR_EXPRESSION "ERR[O\\]R")
    own(hangs hang TIMEOUT 1)
    own(variable "variable A b" ENVIRONMENT A=b)
    own(modified "variable A bc" ENVIRONMENT A=b ENVIRONMENT_MODIFICATION A=string_append:c)
    own(folder "show input.txt" WORKING_DIRECTORY ${CMAKE_SOURCE_DIR}/data PROCESSORS 64)
    own(sets_up "create fixture" FIXTURES_SETUP f)
    own(needs_it "show fixture" FIXTURES_REQUIRED f)
    own(breaks "exit 1" FIXTURES_SETUP g)
    own(not_run "exit 0" FIXTURES_REQUIRED g)
    own(reads "show first" DEPENDS writes)
    own(writes "create first")
    own(leaves "create ${CMAKE_SOURCE_DIR}/second")
    own(assumes "show ${CMAKE_SOURCE_DIR}/second")
    add_test(NAME scripted COMMAND sh -c "./tool ratio > kept.txt")
"""
CAMPAIGN = """
    kind: sweep
    program: {build: cmake -S . -B out && cmake --build out}
    tests: ctest
    baseline: gcc -O0
    variants: [gcc -O2, gcc -O2 -freciprocal-math]
    timing: false
"""
RECIPROCAL = "gcc -O2 -freciprocal-math"


def under(local, variant):
    return {e.parameters["test"]: e for e in local.results if e.parameters["variant"] == variant}


def own_checks(results):
    aside = {"baseline_failed": "failed", "skipped": "skipped"}
    return {name: aside.get(e.outcome) or e.verdicts["own_check"] for name, e in results.items()}


def by_hand(local, command):
    copy = local.folder.with_name("by_hand")
    subprocess.run(["cp", "-a", local.folder, copy], check=True)
    subprocess.run(["sh", "-c", command], cwd=copy, capture_output=True)
    return copy


def test_each_of_ctests_properties_is_honoured(local):
    local.write(SOURCES | {"CMakeLists.txt": CMAKE + PROPERTIES})
    before = sorted(local.folder.rglob("*"))
    summary = local(CAMPAIGN)
    assert sorted(local.folder.rglob("*")) == sorted([*before, local.folder / "campaign.yaml"])

    configure = "cmake -S . -B out -DCMAKE_C_FLAGS='-O2 -freciprocal-math'"
    copy = by_hand(local, f"{configure} && cmake --build out && cd out && ctest > said")
    said = re.findall(
        r"Test +#\d+: (\w+) \.+ *\**(.+?) +[\d.]+ sec", (copy / "out/said").read_text(), re.S
    )
    words = {"Passed": "passed", "Skipped": "skipped", "Not Run (Disabled)": "skipped"}
    results = under(local, RECIPROCAL)
    assert own_checks(results) == {name: words.get(word, "failed") for name, word in said}

    differing = {name for name, each in results.items() if each.outcome == "differs"}
    changed = {"ratio", "scripted", "sets_up", "needs_it", "writes", "reads", "leaves", "assumes"}
    assert differing == changed
    assert results["strict"].outcome == "test_failed"
    assert results["strict"].verdicts["comparison"] == "differs"
    assert "differs" not in {each.outcome for each in under(local, "gcc -O2").values()}
    assert "its fixture breaks failed" in summary.set_aside["not_run"]
    assert [each.variants for each in summary.effects] == [[RECIPROCAL], ["gcc -O2"]]
    assert summary.effects[0].worst_tests[0] == "strict"
    assert "the test gives no numbers to compare" in summary.tests["plain"].blind_spots


@pytest.mark.parametrize("can_mount", [True, False])
def test_tests_that_write_one_file_do_not_meet(local, monkeypatch, can_mount):
    if not can_mount:
        monkeypatch.setattr("workers.variability.project.overlay_on", lambda *_: None)
    tests = """
        own(one "create ${CMAKE_SOURCE_DIR}/same")
        own(two "create ${CMAKE_SOURCE_DIR}/same")
        add_test(NAME removes COMMAND rm -r ${CMAKE_SOURCE_DIR}/data)
        own(reads "show ${CMAKE_SOURCE_DIR}/data/input.txt")
    """
    local.write(SOURCES | {"CMakeLists.txt": CMAKE + tests})
    local(CAMPAIGN)
    assert local.outcomes == [*["equal"] * 4, "differs", "differs", "equal", "equal"]
    assert "same:1: 0.99999999999999989 in place of 1" in local.findings


def test_one_cause_is_bisected_once_and_any_test_can_be_repaired(local):
    tests = (
        'own(a ratio LABELS x)\nown(b "create f")\nown(c strict)\nadd_test(NAME d COMMAND plain)'
    )
    local.write(SOURCES | {"CMakeLists.txt": CMAKE + tests})
    (bisection,) = local(CAMPAIGN + "    bisect: true\n").bisections
    assert [each.function for each in bisection.culprits] == ["ratio"]
    assert {bisection.test, *bisection.also_explains} == {"a", "b", "c"}
    assert local(CAMPAIGN, kind="bisect", variant=RECIPROCAL, test="c").status == "found"
    repair = local(CAMPAIGN, kind="repair", variant=RECIPROCAL)
    assert (repair.status, repair.files) == ("repaired", ("sum.c",))

    assert list(local(CAMPAIGN + "    select: {labels: x}\n").tests) == ["a"]
    assert list(local(CAMPAIGN + "    select: {without_names: '[ab]'}\n").tests) == ["c", "d"]
    with pytest.raises(InputError, match="leaves none of 4 tests"):
        local(CAMPAIGN + "    select: absent\n")


def test_a_program_that_does_not_build_costs_only_its_tests(local):
    refuses = "#ifdef __RECIPROCAL_MATH__\n#error\n#endif\nint main(void) {}\n"
    tests = "own(a ratio)\nadd_test(NAME b COMMAND plain)"
    local.write(SOURCES | {"CMakeLists.txt": CMAKE + tests, "plain.c": refuses})
    local(CAMPAIGN)
    assert local.outcomes == ["equal", "equal", "differs", "build_failed"]


def test_a_library_that_only_a_script_loads_is_varied(local):
    script = """
        import ctypes
        ratio = ctypes.CDLL("./libsum.so").ratio
        ratio.restype = ctypes.c_double
        print(ratio(ctypes.c_double(49)))
    """
    tests = "add_test(NAME loads COMMAND python3 ${CMAKE_SOURCE_DIR}/load.py)"
    local.write(SOURCES | {"CMakeLists.txt": CMAKE + tests, "load.py": script})
    local(CAMPAIGN)
    assert local.outcomes[1] == "differs"


def test_the_ranks_of_a_projects_test_are_compared_in_order(local):
    source = r"""
        #include <mpi.h>
        #include <stdio.h>
        #include <unistd.h>
        int main(void) {
            int rank;
            MPI_Init(0, 0), MPI_Comm_rank(MPI_COMM_WORLD, &rank);
            usleep(getpid() * 7919 % 10 * 3000);
            printf("%d has %g\n", rank, (rank + 48.0) / 49), fflush(stdout);
            return MPI_Finalize();
        }
    """
    cmake = """
        cmake_minimum_required(VERSION 3.10)
        project(ranks C)
        find_package(MPI REQUIRED)
        enable_testing()
        add_executable(ranks ranks.c)
        target_link_libraries(ranks MPI::MPI_C)
        add_test(NAME two COMMAND ${MPIEXEC_EXECUTABLE} -n 2 $<TARGET_FILE:ranks>)
    """
    local.write({"ranks.c": source, "CMakeLists.txt": cmake})
    local(CAMPAIGN.replace("gcc -O2, ", ""))
    assert local.outcomes == ["differs"]


def test_a_project_with_no_tests_is_told_what_to_do(local):
    local.write(SOURCES | {"CMakeLists.txt": CMAKE})
    with pytest.raises(InputError, match="`ctest` lists no test; have `build` turn"):
        local(CAMPAIGN)
    with pytest.raises(InputError, match="ran no program that the build had linked"):
        local(CAMPAIGN.replace("ctest", "echo nothing"))
    with pytest.raises(InputError, match="seen to compile no program"):
        local(
            CAMPAIGN.replace(
                "cmake -S . -B out && cmake --build out",
                "env -i /bin/sh -c 'PATH=/usr/bin cc plain.c'",
            )
        )


@needs("meson", "ninja")
def test_mesons_tests_end_as_meson_says(local):
    meson = r"""
        project('own', 'c')
        tool = executable('tool', 'tool.c', link_with: shared_library('sum', 'sum.c'))
        test('ratio', tool, args: 'ratio', suite: 'numbers')
        test('strict', tool, args: 'strict')
        test('expected', tool, args: ['exit', '1'], should_fail: true)
        test('crashes', tool, args: 'crash', should_fail: true)
        test('unexpected', tool, args: ['exit', '0'], should_fail: true)
        test('hard', tool, args: ['exit', '99'], should_fail: true)
        test('skips', tool, args: ['exit', '77'])
        test('folder', tool, args: ['show', 'input.txt'], workdir: meson.source_root() / 'data')
        test('variable', tool, args: ['variable', 'A', 'b'], env: {'A': 'b'})
        more = environment()
        more.prepend('PATH', meson.build_root())
        test('path', find_program('sh'), args: ['-c', 'tool ratio | cat'], env: more)
        test('tap', tool, args: ['say', '1..2\nok 1\nnot ok 2 # TODO'], protocol: 'tap')
        test('tap_fails', tool, args: ['say', '1..1\nnot ok 1'], protocol: 'tap')
        test('tap_short', tool, args: ['say', '1..2\nok 1'], protocol: 'tap')
        test('tap_skips', tool, args: ['say', '1..0 # SKIP'], protocol: 'tap')
    """
    local.write(SOURCES | {"meson.build": meson})
    build = "meson setup out && meson compile -C out"
    campaign = re.sub("cmake -S.*out", build, CAMPAIGN).replace("ctest", "meson")
    local(campaign)
    copy = by_hand(local, f"export CFLAGS='-O2 -freciprocal-math'; {build}; meson test -C out")
    logged = map(json.loads, (copy / "out/meson-logs/testlog.json").read_text().splitlines())
    words = {"OK": "passed", "EXPECTEDFAIL": "passed", "SKIP": "skipped"}
    said = {
        re.split("[ :]", each["name"])[-1]: words.get(each["result"], "failed") for each in logged
    }
    results = under(local, RECIPROCAL)
    assert own_checks(results) == said
    assert results["ratio"].outcome == results["path"].outcome == "differs"
    assert list(local(campaign + "    select: {labels: numbers}\n").tests) == ["ratio"]


@needs("autoreconf", "automake", "libtoolize")
def test_automakes_tests_are_found_behind_libtool(local):
    local.write(SOURCES)
    local.write(
        {
            "configure.ac": """
                AC_INIT([own], [1])
                AM_INIT_AUTOMAKE([foreign])
                LT_INIT([disable-static])
                AC_CONFIG_FILES([Makefile])
                AC_OUTPUT
            """,
            "Makefile.am": """
                lib_LTLIBRARIES = libsum.la
                libsum_la_SOURCES = sum.c
                check_PROGRAMS = tool plain
                tool_LDADD = libsum.la
                TESTS = plain piped.sh strict.sh expected.sh skips.sh
                XFAIL_TESTS = expected.sh
            """,
            "piped.sh": "#!/bin/sh\necho 49 | ./tool scale",
            "strict.sh": "#!/bin/sh\n./tool strict > /dev/null",
            "expected.sh": "#!/bin/sh\n./tool exit 1",
            "skips.sh": "#!/bin/sh\nexit 77",
        }
    )
    build = "autoreconf -i && ./configure && make"
    local(re.sub("cmake -S.*out", build, CAMPAIGN).replace("ctest", "make check"))
    assert {name: each.outcome for name, each in under(local, RECIPROCAL).items()} == {
        "plain": "equal",
        "piped.sh": "differs",
        "strict.sh": "test_failed",
        "expected.sh": "equal",
        "skips.sh": "skipped",
    }


def test_each_execution_under_a_script_is_a_test(local):
    script = """
        #!/bin/sh -e
        for x in 49 98; do echo $x > deck; ./tool show deck; done
        echo 49 | ./tool scale
        ./tool scale < data/input.txt > scaled
        ./tool create new
        A=b ./tool variable A b
        ! ./tool exit 4
        cd "$(mktemp -d)" && "$OLDPWD/tool" create there && cd -
        cc plain.c -o once && ./once && rm once deck
    """
    local.write(SOURCES | {"check.sh": script})
    local(
        re.sub("cmake -S.*out", "cc tool.c sum.c -o tool", CAMPAIGN).replace("ctest", "./check.sh")
    )
    results = under(local, RECIPROCAL)
    assert {name: each.outcome for name, each in results.items()} == {
        "tool show deck": "equal",
        "tool show deck #2": "equal",
        "tool scale": "differs",
        "tool scale #2": "differs",
        "tool create new": "differs",
        "tool variable A b": "equal",
        "tool exit 4": "equal",
        "tool create there": "equal_as_printed",
        "once": "equal",
    }
    shown = [results[name].artifacts["stdout"] for name in ("tool show deck", "tool show deck #2")]
    assert [local.artifacts.read(each).split() for each in shown] == [[b"49"], [b"98"]]


def test_a_summary_of_other_tests_does_not_compare_their_timers(local):
    source = r"""
        #include <stdio.h>
        #include <time.h>
        int main(void) {
            struct timespec now;
            FILE *log = fopen("timed.txt", "w");
            clock_gettime(CLOCK_MONOTONIC, &now);
            fprintf(log, "Total time used = %.9f seconds\n", now.tv_nsec / 1e9);
        }
    """
    cmake = """
        project(timed C)
        enable_testing()
        add_executable(timed timed.c)
        add_executable(summary summary.c)
        add_test(NAME timed COMMAND timed)
        add_test(NAME summary COMMAND summary)
        set_tests_properties(summary PROPERTIES DEPENDS timed)
    """
    summary = '#include <stdlib.h>\nint main(void) { return system("cat timed.txt"); }'
    local.write({"timed.c": source, "summary.c": summary, "CMakeLists.txt": cmake})
    local(CAMPAIGN)
    assert {*local.outcomes} <= {"equal", "equal_as_printed"}, local.findings
