"""Whole sweeps, through the real command, compilers and services."""

import math
import shutil

import pytest
from scipy.stats import trim_mean

from tests.support.command import REPOSITORY
from tests.support.projects import campaign_of

# Built with -DTRICK=n, it misbehaves in the n-th way.
TRICKS = r"""
    #include <math.h>
    #include <stdio.h>
    #include <stdlib.h>
    #include <time.h>
    #include <unistd.h>
    #if TRICK == 1
    #error this variant does not build
    #endif
    int main(void) {
        double energy = 0.1;
        struct timespec now;
        clock_gettime(CLOCK_REALTIME, &now);
    #if TRICK == 2
        abort();
    #elif TRICK == 3
        pause();
    #elif TRICK == 4
        energy = nextafter(energy, 1);
    #elif TRICK == 5
        energy = 0.2;
    #endif
        printf("energy = %.3f\nelapsed = %ld ns\n", energy, now.tv_nsec);
    }
"""


def outcomes(sweepyard, key="variant"):
    return {row["parameters"][key]: row["outcome"] for row in sweepyard.results()}


def sweep_of(source, tests, *variants, more=""):
    return f"""
        kind: sweep
        program: {{sources: [{source}], flags: -fopenmp}}
        tests: {tests}
        baseline: gcc -O0
        variants: [{", ".join(variants)}]
        timing: false
        {more}
    """


def test_every_outcome_is_a_result_and_the_sweep_goes_on(sweepyard):
    sweepyard.write({"main.c": TRICKS})
    variants = [f"gcc -DTRICK={number}" for number in range(6)]
    tests = "{loose: {command: '${exe}', tolerance: {ulp: 2}, timeout: 3s}}"
    run = sweepyard.run(sweep_of("main.c", tests, *variants))
    assert list(outcomes(sweepyard).values()) == [
        "equal",
        "build_failed",
        "crashed",
        "timed_out",
        "within_tolerance",
        "differs",
    ]
    rows = sweepyard.results()
    assert rows[4]["metrics"]["ulp_error"] == 1
    assert rows[5]["metrics"]["relative_error"] == 1
    assert "elapsed" in run["summary"]["tests"]["loose"]["ignored"][0]
    assert "this variant does not build" in sweepyard("show", "--result", 2).stdout


def test_the_example_is_timed_and_a_second_run_elsewhere_compiles_nothing(sweepyard):
    shutil.copytree(REPOSITORY / "examples/shock", sweepyard.folder / "first")
    shutil.copytree(REPOSITORY / "examples/shock", sweepyard.folder / "second")
    for copy in ("first", "second"):
        file = sweepyard.folder / copy / "sweep.yaml"
        file.write_text(file.read_text().replace("budget: 1s", "budget: 50ms"))
    before = sorted(sweepyard.folder.rglob("*"))

    first = sweepyard.json("run", "first/sweep.yaml")["summary"]
    found = outcomes(sweepyard)
    assert found["cc -O2"] == "equal"
    assert found["cc -O3 -ffast-math"] != "equal"
    equal = [row for row in sweepyard.results() if row["outcome"] == "equal"]
    best = max(equal, key=lambda row: row["metrics"]["speedup"])
    assert first["fastest_equal"]["speedup"] == max(best["metrics"]["speedup"], 1)
    timed = [row for row in equal if "speedup" in row["samples"]]
    assert timed
    for row in timed:
        speedup = math.exp(trim_mean(list(map(math.log, row["samples"]["speedup"])), 0.2))
        low, high = row["intervals"]["speedup"]
        assert low < speedup < high
        assert row["metrics"]["speedup"] == pytest.approx(speedup)
    assert "Pareto front" in sweepyard("show").stdout

    second = sweepyard.json("run", "second/sweep.yaml")["summary"]
    assert (first["compilations"] > 0, second["compilations"]) == (True, 0)
    assert outcomes(sweepyard) == found
    assert sorted(sweepyard.folder.rglob("*")) == before

    shutil.rmtree(sweepyard.home / "builds")
    assert sweepyard.json("verify")["ok"]
    assert "peak density" in sweepyard("replay", "last", 1).stdout


def test_identical_builds_run_once(sweepyard):
    sweepyard.write({"main.c": TRICKS})
    run = sweepyard.run(sweep_of("main.c", "{t: '${exe}'}", "gcc -O2", "gcc -O2 -g -Wall"))
    assert run["summary"]["distinct_executables"] == 2
    first, second = (sweepyard.json("show", "--result", n)["trials"][-1] for n in (1, 2))
    assert (first["stage"], first["trial"]) == ("check", second["trial"])


def test_a_varying_result_is_unstable_and_a_coarse_timer_is_not(sweepyard):
    source = r"""
        #include <stdio.h>
        #include <time.h>
        #include <unistd.h>
        int main(int count, char **words) {
            time_t start = time(NULL);
            printf("simulated time = %g\n", count > 1 ? getpid() : 0.5);
        #ifdef SLOW
            sleep(2);
        #endif
            printf("elapsed time = %ld s\n", time(NULL) - start);
        }
    """
    sweepyard.write({"main.c": source})
    tests = "{steady: '${exe}', varying: '${exe} x'}"
    sweepyard.run(sweep_of("main.c", tests, "gcc -DSLOW"))
    assert outcomes(sweepyard, "test") == {"steady": "equal", "varying": "unstable"}


def test_mpi_ranks_and_openmp_threads_run(sweepyard):
    source = r"""
        #include <mpi.h>
        #include <omp.h>
        #include <stdio.h>
        int main(int count, char **words) {
            int rank, size;
            MPI_Init(&count, &words);
            MPI_Comm_rank(MPI_COMM_WORLD, &rank);
            MPI_Comm_size(MPI_COMM_WORLD, &size);
            double value = 1;
        #ifdef NUDGE
            if (rank == 1) value += 1e-15;
        #endif
            printf("rank %d has %.2f\n", rank, value);
        #ifdef FAIL
            fflush(stdout);
            size = 0;
        #endif
            MPI_Finalize();
            return size != 2 || omp_get_max_threads() != 3;
        }
    """
    sweepyard.write({"main.c": source})
    tests = "{two: {command: '${exe}', ranks: 2, threads: 3, cores: 1}}"
    sweepyard.run(sweep_of("main.c", tests, "clang -O2", "gcc -DNUDGE", "gcc -DFAIL"))
    assert list(outcomes(sweepyard).values()) == ["equal", "differs", "crashed"]
    assert "rank 1 has 1.00" in sweepyard("show", "--result", 3).stdout


def test_a_variants_paths_and_the_environment_are_the_campaigns(sweepyard):
    source = "#include <omp.h>\nint main(void) { return omp_get_max_threads() != 3; }"
    sweepyard.write({"src/main.c": source, "extra.h": ""})
    tests = "{t: {command: '${exe}', cores: 1}}"
    more = "environment: {OMP_NUM_THREADS: 3}"
    sweepyard.run(sweep_of("src/main.c", tests, "gcc -include extra.h", more=more))
    assert outcomes(sweepyard) == {"gcc -include extra.h": "equal"}
    provenance = sweepyard.json("show", "--result", 1)["provenance"]
    assert list(provenance["sources"]) == ["src/main.c"]
    assert provenance["compilers"][0]["toolchain"] == "gcc"


def test_output_files_and_the_users_own_comparison(sweepyard):
    source = """
        program scale
          real(8) :: x
          read (*, *) x
          open (10, file='out.txt')
          write (10, '(f6.2)') x * FACTOR
        end program
    """
    judge = '#!/bin/sh\ncmp -s "$1/out.txt" "$2/out.txt" && echo 0 || { echo 0.25; exit 1; }\n'
    sweepyard.write({"main.F90": source, "in.txt": "3\n", "judge": judge})
    sweepyard.run("""
        kind: sweep
        program: {sources: main.F90}
        tests:
          ours: {command: '${exe}', stdin: in.txt, files: out.txt}
          theirs: {command: '${exe}', stdin: in.txt, files: out.txt, compare: ./judge}
        baseline: gcc -DFACTOR=1
        variants: [gcc -DFACTOR=1.000001d0, gcc -DFACTOR=2]
        timing: false
    """)
    rows = sweepyard.results()
    assert [row["outcome"] for row in rows] == ["differs", "equal", "differs", "differs"]
    assert rows[0]["findings"][0]["file"] == "out.txt"
    assert rows[3]["metrics"]["error"] == 0.25


def test_a_failing_baseline_stops_the_run_with_its_log(sweepyard):
    sweepyard.write({"main.c": TRICKS})
    campaign = sweep_of("main.c", "{t: '${exe}'}", "gcc -O2").replace("-O0", "-DTRICK=1")
    run = sweepyard.run(campaign, status=2)
    assert (run["status"], run["outcomes"]) == ("failed", {})
    assert run["message"].startswith("campaign.yaml:4: the baseline")
    assert "this variant does not build" in run["message"]


def test_a_watched_build_reports_the_flags_that_it_lost(sweepyard):
    makefile = "solver: main.c\n\tgcc -O3 -ffast-math -DTRICK=0 -o $@ main.c -lm\n"
    sweepyard.write({"main.c": TRICKS})
    (sweepyard.folder / "Makefile").write_text(makefile)
    run = sweepyard.run("""
        kind: sweep
        program: {build: make, executable: solver}
        tests: {t: '${exe}'}
        baseline: gcc -O0
        variants: [clang -O1, gcc as-built]
        timing: false
    """)
    assert run["outcomes"] == {"equal": 2}
    assert run["summary"]["flags"]["clang -O1"] == {
        "removed": ["-O3", "-ffast-math"],
        "added": ["-O1"],
    }
    assert run["summary"]["flags"]["gcc as-built"] == {"removed": [], "added": []}
    assert not (sweepyard.folder / "solver").exists()


def test_resume_uses_the_snapshot_and_refuses_a_changed_compiler(sweepyard):
    gate = sweepyard.folder / "gate"
    wrapper = '#!/bin/sh\nexec gcc "$@"\n'
    sweepyard.write({"main.c": TRICKS, "mycc": wrapper})
    judged = "{t: {command: '${exe}', compare: ./judge}}"
    sweepyard.write({"judge": f'#!/bin/sh\ntest -e "{gate}" || exit 9\n'})
    more = "toolchains: {mine: {c: ./mycc}}"
    sweepyard.run(sweep_of("main.c", judged, "mine -O2", more=more), status=2)

    gate.touch()
    (sweepyard.folder / "main.c").write_text("no longer C")
    sweepyard.write({"mycc": wrapper.replace("gcc", "clang")})
    assert "mycc has changed" in sweepyard("resume", "last", status=2).stderr
    sweepyard.write({"mycc": wrapper})
    run = sweepyard.json("resume", "last")
    assert run["outcomes"] == {"equal": 1}
    assert "gcc" in run["summary"]["toolchains"]["mine"]["c"]["real_path"]


def test_an_agreeing_result_says_what_it_cannot_have_seen(local):
    source = '#include <stdio.h>\nint main(void) { fopen("log", "w"); puts("9"); }'
    local.write({"main.c": source, "empty.s": ""})
    program = "{build: gcc main.c empty.s -o main, executable: main}"
    local(campaign_of(program, more="variants: gcc -O1\ntiming: false"))
    assert [each.message for each in local.results[0].findings] == [
        "it also writes log; add that to `files` to compare it",
        "its flags do not reach empty.s",
    ]
