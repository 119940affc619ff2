"""Tuning real builds. A program is made slow by waiting, so no verdict rests on the machine."""

import math

import pytest

from orchestrator.kinds.tune import tuning
from tests.support.projects import needs
from workers.errors import InputError

pytestmark = pytest.mark.slow

WAITING = r"""
    #include <unistd.h>
    void wait_unless_bold(void) {
    #ifdef __FAST_MATH__
        usleep(10000);
    #else
        usleep(90000);
    #endif
    }
"""
SUMMING = r"""
    double sum(int terms) {
        double sum = 0, lost = 0;
        for (int i = 0; i < terms; i++) {
            double term = 0.1 - lost, next = sum + term;
            lost = (next - sum) - term, sum = next;
        }
        return sum;
    }
"""
MAIN = r"""
    #include <stdio.h>
    double sum(int);
    void wait_unless_bold(void);
    int main(int count, char **words) {
        wait_unless_bold();
        printf("%.17g\n", sum(100000 * count));
    }
"""
SOURCES = {"main.c": MAIN, "wait.c": WAITING, "sum.c": SUMMING}
BUILDS = {
    "make": (
        {"Makefile": "CFLAGS = -O2\napp: main.o wait.o sum.o\n\t$(CC) $(CFLAGS) -o $@ $^\n"},
        "make",
        "app",
    ),
    "cmake": (
        {"CMakeLists.txt": "project(app C)\nadd_executable(app main.c wait.c sum.c)\n"},
        "cmake -B out && cmake --build out",
        "out/app",
    ),
    "meson": (
        {"meson.build": "project('app', 'c')\nexecutable('app', 'main.c', 'wait.c', 'sum.c')\n"},
        "meson setup out && ninja -C out",
        "out/app",
    ),
}


@pytest.fixture(autouse=True)
def _any_noise(monkeypatch):
    monkeypatch.setattr(tuning, "MAX_NOISE", math.inf)


def campaign(program="{sources: '*.c'}", more="", budget="12 builds"):
    return f"""
        kind: tune
        program: {program}
        tests: {{small: "${{exe}}", large: "${{exe}} more"}}
        baseline: gcc -O3
        compilers: gcc
        budget: {budget}
        timing: {{precision: 30%, budget: 2s}}
        {more}
    """


def own_build(local, system):
    files, command, executable = BUILDS[system]
    local.write(SOURCES | files)
    return f"{{build: {command}, executable: {executable}}}"


@pytest.mark.parametrize("system", ["make", "cmake"])
def test_bold_arithmetic_goes_to_the_files_that_can_take_it(local, system, monkeypatch):
    monkeypatch.setattr(tuning, "MIN_SAMPLES", 1)  # all in sum.c, though the time goes to waiting
    summary = local(campaign(own_build(local, system), "held_back: large"))
    best = summary.best
    assert summary.hot_files == {}
    assert (best.outcome, best.strict_files, best.system) == ("equal", ["sum.c"], system)
    assert "-ffast-math" in best.flags
    assert best.interval[0] > 1 and best.held_back and best.over_release
    assert "-ffast-math" in best.fragment
    assert "differs" in local.outcomes
    assert summary.builds == len(local.results) <= 12


@needs("meson")
def test_a_tolerance_lets_the_whole_program_have_it(local):
    best = local(campaign(own_build(local, "meson"), "tolerance: 1e-6")).best
    assert (best.outcome, best.strict_files) == ("within_tolerance", [])
    assert "add_project_arguments('-O3', '-ffast-math'" in best.fragment


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_a_profile_guided_build_is_trained_and_used(local, compiler):
    hot = "void hot(void) { for (volatile int i = 0; i < 30000000; i++); }"
    local.write({"a.c": f'#include <stdio.h>\n{hot}\nint main() {{ hot(), puts("1.5"); }}'})
    summary = local(campaign(budget="6 builds").replace("gcc", compiler))
    (guided,) = (each for each in local.results if "-fprofile-use" in each.parameters["variant"])
    assert guided.outcome == "equal"
    assert not any("profile" in log for log in local.logs)
    assert summary.builds <= 6


@pytest.mark.parametrize(
    ("body", "more", "message"),
    [
        (
            'usleep(20000), printf("%d\\n", *(int *)getauxval(AT_RANDOM));',
            "",
            "differs from itself",
        ),
        ("", "held_back: larg", "there is no test `larg`"),
        ("", "held_back: [small, large]", "every test is held back"),
    ],
)
def test_what_cannot_be_tuned_is_said_before_any_search(local, body, more, message):
    headers = "".join(f"#include <{each}.h>\n" for each in ("stdio", "unistd", "sys/auxv"))
    local.write({"a.c": f"{headers}int main() {{ {body} }}"})
    with pytest.raises(InputError, match=message):
        local(campaign(more=more))
    assert not local.results


@pytest.mark.parametrize(
    ("limit", "value", "message"), [("MIN_SECONDS", 60, "too short"), ("MAX_NOISE", 0, "too noisy")]
)
def test_a_test_that_cannot_be_timed_is_refused(local, monkeypatch, limit, value, message):
    monkeypatch.setattr(tuning, limit, value)
    local.write(SOURCES)
    with pytest.raises(InputError, match=f"{message} to tune"):
        local(campaign())


@pytest.mark.parametrize("budget", ["100", "2 builds", "soon"])
def test_a_budget_is_a_time_or_a_number_of_builds(local, budget):
    local.write(SOURCES)
    with pytest.raises(InputError, match=r"campaign.yaml:\d+.*(no budget|too few|time)"):
        local(campaign(budget=budget))


def test_a_sparse_kernel_is_tuned_and_then_timed_afresh(local):
    kernel = """
        #include "sparse_kernel.h"
        void kernel(const struct problem *p) {
        #ifndef __FAST_MATH__
            for (volatile int i = 0; i < 1000000; i++);
        #endif
            for (int i = 0; i < p->rows; i++) p->y[i] = p->x[i];
        }
    """
    local.write({"k.c": kernel, "k.py": "def reference(matrix, x):\n    return x"})
    summary = local("""
        kind: sparse
        variants: gcc -O3
        kernels: []
        layouts: compressed
        matrices: {generate: grid2d, rows: 100}
        own_kernels: {mine: {source: k.c, reference: k.py}}
        budget: 8 builds
        timing: {precision: 20%, budget: 0.2s}
    """)
    assert summary.leader.startswith("gcc -O3 -ffast-math")
    assert local.outcomes == ["verified"] * 2
