"""What varies between the baseline's own runs, and whether it is a result."""

import pytest

from orchestrator.stages.test.baseline import ignore_lines

pytestmark = pytest.mark.slow

START = """
    #include <stdio.h>
    #include <stdlib.h>
    #include <time.h>
    #include <unistd.h>
    static double now(void) {
        struct timespec t;
        clock_gettime(CLOCK_MONOTONIC, &t);
        return t.tv_sec + 1e-9 * t.tv_nsec;
    }
    int main(int count, char **words) {
"""
CAMPAIGN = """
kind: sweep
program: {sources: a.c}
tests: {main: "${exe}"}
baseline: gcc -O0
variants: [gcc -O2, gcc -O2 -freciprocal-math]
timing: false
"""


def run(local, body, more=""):
    local.write({"a.c": START + body + r'printf("one %g\n", 49.0 * count / 49); }'})
    return local(CAMPAIGN + more).tests["main"]


def test_timers_under_headings_and_in_percentages_are_left_out(local):
    local(local.case("projects/timers"))
    assert local.outcomes == ["equal"]


def test_a_timer_is_found_whatever_it_is_called(local):
    body = r"""
        double a = now(), b = (usleep(900), now()), c = (usleep(500), now());
        printf("Phasen\n Aufbau %g Anteil %g\n", b - a, (b - a) / (c - a));
        printf(" Zellen %g\n", 1e3 / (c - b));
    """
    assert len(run(local, body).ignored) == 3
    assert local.outcomes == ["equal", "differs"]


@pytest.mark.parametrize(
    "body",
    [
        r'srand48(now() * 1e9); printf("mass %g\n", drand48());',
        r"""double s = 0, a = now();
        for (int i = 1; now() < a + 0.01; i++) s += 1.0 / i;
        printf("sum %g\n", s);""",
    ],
)
def test_a_result_that_the_clock_decides_is_no_timer(local, body):
    run(local, body)
    assert local.outcomes == ["unstable"] * 2


def test_hosts_temporary_paths_and_addresses_are_left_out_and_listed(local):
    body = r"""
        char host[99], path[999];
        gethostname(host, 99), sprintf(path, "%s/meshXXXXXX", getenv("TMPDIR")), mkstemp(path);
        printf("on %s, pid %d, writing %s from %p\n", host, getpid(), path, host);
    """
    left_out = " ".join(run(local, body).ignored)
    assert local.outcomes == ["equal", "differs"]
    assert all(each in left_out for each in ("host's name", "temporary path", "process's number"))


def test_all_that_still_varies_is_named_with_lines_that_work_when_pasted(local, capfd):
    body = r"""
        srand48(getpid());
        printf("it's (a) seed: %ld of 3.5\n", lrand48());
        printf("%g %g\nx[%ld]=2\n", 0.25, drand48(), lrand48());
    """
    test = run(local, body)
    assert len(test.unsteady) == 3
    assert (pasted := ignore_lines(test.ignore_patterns)) in capfd.readouterr().err
    assert run(local, body, pasted).values_compared == 4
    assert local.outcomes == ["equal", "differs"]


@pytest.mark.parametrize(("spelled", "marker"), [("float32", 0), ("fortran float32", 4)])
def test_a_raw_file_is_read_as_its_type(local, spelled, marker):
    body = f"""
        float x[2] = {{2, 41.0f * count / 41}};
        int size = sizeof x;
        FILE *file = fopen("field.bin", "wb");
        fwrite(&size, 1, {marker}, file), fwrite(x, 1, size, file);
        fwrite(&size, 1, {marker}, file);
    """
    local.write({"a.c": START + body + "}"})
    test = f'{{command: "${{exe}}", types: {{field.bin: {spelled}}}, tolerance: {{ulp: 1}}}}'
    local(CAMPAIGN.replace('"${exe}"', test))
    assert local.outcomes == ["equal", "within_tolerance"]
    assert "at [1]" in local.findings


def test_a_test_that_the_baseline_fails_does_not_stop_the_others(local):
    local.write({"a.c": START + "return count > 1; }"})
    summary = local(CAMPAIGN.replace('"${exe}"', '"${exe}", bad: "${exe} 1"'))
    assert local.outcomes == ["equal", "baseline_failed"] * 2
    assert summary.set_aside == {"bad": "exit status 1"}
