"""Differences that are rounding, differences that are not, and those that cannot be told."""

import pytest

from tests.support.projects import needs, needs_fma

pytestmark = pytest.mark.slow

FAST = "gcc -O3 -ffast-math"
HEAT = r"""
    #include <math.h>
    #include <stdio.h>
    #ifndef RATE
    #define RATE 0.2345678901234567
    #endif
    enum { N = 200 };
    double u[N], next[N];
    void start(void) { for (int i = 0; i < N; i++) u[i] = sin(i / 37.0) * exp(i / 99.0) + 2; }
    double flux(int i) { return (u[i - 1] - 2 * u[i] + u[i + 1]) / 3; }
    double scale(double x) { return x * RATE; }
    void step(void) {
        for (int i = 1; i < N - 1; i++) next[i] = u[i] + scale(flux(i)) + 0.01 * u[i] / 7;
        for (int i = 1; i < N - 1; i++) u[i] = next[i];
    }
    int main(void) {
        double total = 0, back = 0;
        start();
        for (int t = 0; t < 100; t++) step();
        for (int i = 0; i < N; i++) total += u[i], back += u[N - 1 - i];
        printf("total %.6f\nresidual %.1e\nmiddle %.4f\n", total, fabs(total - back) / 3, u[90]);
    }
"""


def campaign(*variants, baseline="gcc -O0", test='"${exe}"', more="", program="'*.[cf]*'"):
    return f"""
        kind: sweep
        program: {{sources: {program}}}
        tests: {{main: {test}}}
        baseline: {baseline}
        variants: [{", ".join(variants)}]
        timing: false
        {more}
    """


def program(local, body, top=""):
    headers = "".join(f"#include <{each}.h>\n" for each in ("fenv", "math", "stdio", "stdlib"))
    local.write({"a.c": f"{headers}{top}\nint main(int one, char **words) {{\n{body}\n}}"})


def judged(local):
    return [each.verdicts.get("rounding") for each in local.results]


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_reordering_is_within_and_a_shortened_constant_beyond(local, compiler):
    local.write({"a.c": HEAT})
    cut, single = (f"{compiler} -DRATE={each}" for each in ("0.2345678901", "0.2345678901234567f"))
    variants = (f"{compiler} -O2", f"{compiler} -O3 -ffast-math", cut, single)
    summary = local(campaign(*variants, baseline=f"{compiler} -O0"))
    assert local.outcomes == ["equal", "differs", "differs", "differs"]
    assert judged(local) == [None, "within", "beyond", "beyond"], local.findings
    assert local.results[2].metrics["noise_ratio"].value > 30
    assert (
        local.view[0].text == f"3 builds differ; 1 by rounding alone; 2 by more: {cut}, {single}."
    )
    assert 13 < summary.tests["main"].digits["total"] < 16

    local(campaign(*variants, baseline=f"{compiler} -O0", more="tolerance: rounding"))
    assert local.outcomes == ["equal", "within_tolerance", "differs", "differs"]
    samples = [
        record for order, record in local.trials.items() if order.function == "rounding.sample"
    ]
    assert len(samples) == 13
    assert all(b"from_cache\xc3" in each.executions for each in samples)


def test_the_budget_is_kept_and_stated(local):
    local.write({"a.c": HEAT})
    local(campaign(FAST, more="rounding: {budget: 1ms}"))
    assert judged(local) == ["undecided"]
    assert "more than is left of `rounding: {budget: 0.001s}`" in local.findings
    local(campaign(FAST, more="rounding: false"))
    assert judged(local) == [None]


def test_a_single_precision_literal_in_fortran_is_beyond(local):
    source = """
        program decay
          real(8) :: x = 1
          do i = 1, 500
            x = x - RATE * x / 9 + sqrt(x) / 300
          end do
          write (*, '(f8.4)') x
        end program
    """
    local.write({"a.F90": source})
    variants = (f"{FAST} -DRATE=0.1d0", "gcc -DRATE=0.1")
    local(campaign(*variants, baseline="gcc -DRATE=0.1d0", program="a.F90"))
    assert judged(local)[1] == "beyond"
    assert judged(local)[0] in ("within", None)


def test_a_compensated_sum_has_no_false_noise(local):
    body = r"""
        double sum = 0, lost = 0;
        for (int i = 0; i < 1000000; i++) {
            double term = 0.1 * one - lost, next = sum + term;
            lost = (next - sum) - term, sum = next;
        }
        printf("%g\n", sum);
    """
    program(local, body)
    summary = local(campaign(FAST))
    assert judged(local) == ["beyond"]
    assert min(summary.tests["main"].digits.values()) > 15


def test_code_that_needs_round_to_nearest_keeps_it(local):
    body = r"""
        double parsed, epsilon = 1, x = 0.3 * one;
        sscanf("0.1", "%lf", &parsed);
        while (1 + epsilon / 2 > 1) epsilon /= 2;
        fesetround(FE_UPWARD);
        volatile double up = 1.0 * one / 3;
        fesetround(FE_TONEAREST);
        printf("parsed %.2f %.2f whole %.1f %ld ", parsed, strtod("0.7", 0), rint(x), lrint(x));
        printf("up %g power %g\n", up, pow(2 * one, 3));
        printf("steps %d\nthird %.3f\n", (int)(one / 0.1), (x + 1) / 3 * FACTOR);
    """
    program(local, body, "#ifndef FACTOR\n#define FACTOR 1\n#endif")
    summary = local(campaign("gcc -DFACTOR=1.0000000000000002", "gcc -DFACTOR=1.000000000001"))
    assert judged(local) == ["within", "beyond"], local.findings
    assert min(summary.tests["main"].digits.values()) > 15


@pytest.mark.parametrize(
    ("body", "rounding", "reason"),
    [
        (r'printf("%d cells %g\n", 1000 + CHANGE, one / 3.0);', "beyond", "the integer"),
        (
            r'printf("%s %g\n", CHANGE ? "bad" : "good", one / 3.0);',
            "beyond",
            "more than its numbers",
        ),
        (r'printf("%g\n", one * 0.5 + CHANGE * 0x1p-53);', "beyond", "no rounding moves any"),
        (r'printf("%d iterations: %g\n", 57 + CHANGE, one / 3e9);', "undecided", "may have tipped"),
        (
            r'printf("iterations %d error %g\n", 57 + CHANGE, one / 3e9);',
            "undecided",
            "may have tipped",
        ),
        (
            r'for (int i = 0; i < 50 + CHANGE; i++) printf("%g\n", one / (i + 3.0));',
            "undecided",
            "51 lines in place of 50",
        ),
        (
            r'for (int i = 0; i < 50 + CHANGE; i++) printf("%g\n", 1 / (i + 3 + 1e-9 * CHANGE));',
            "beyond",
            "times as far",
        ),
        (
            r'for (int i = 0; i < 9; i++) printf("%g\n", (i ? 1 : 1e-20 * (one + CHANGE)) / 3.0);',
            "beyond",
            "value 1 of",
        ),
        (
            r"""double x = 0.3 + CHANGE * 1e-16;
            for (int i = 0; i < 200; i++) x = 3.9 * x * (1 - x);
            printf("x %g\n", x);""",
            "undecided",
            "leaves `x` too few digits",
        ),
    ],
)
def test_what_is_never_excused_and_what_cannot_be_told(local, body, rounding, reason):
    program(local, body)
    local(campaign("gcc -DCHANGE=1", baseline="gcc -DCHANGE=0", more="tolerance: rounding"))
    assert (local.outcomes, judged(local)) == (["differs"], [rounding])
    assert reason in local.findings


def test_nothing_is_judged_if_the_hooks_change_the_baseline(local):
    local.write({"a.c": HEAT})
    local(campaign("gcc -O0", baseline=FAST))
    assert judged(local) == ["undecided"]
    assert "with its hooks in and no perturbation" in local.findings
    local(campaign(f"{FAST} -static", baseline="gcc -static"))
    assert judged(local) == ["undecided"]


@needs_fma
def test_bisect_and_repair_pass_over_what_is_only_rounding(local):
    scale = "double scale(double x) { return x * RATE; }"
    faulty = "#define RATE 0.2345678901234567\n#ifdef __FMA__\n#define RATE 0.2345678901\n#endif\n"
    local.write({"a.c": HEAT.replace(scale, "double scale(double);"), "b.c": faulty + scale})
    variant = "gcc -O2 -mfma -ffast-math"
    text = campaign(variant, more="tolerance: rounding")
    bisection = local(text, kind="bisect", variant=variant)
    assert (bisection.status, [each.function for each in bisection.culprits]) == (
        "found",
        ["scale"],
    )
    assert "beyond rounding" in bisection.message
    repair = local(text, kind="repair", variant=variant)
    assert (repair.files, repair.bit_equal) == (("b.c",), False)
    assert local(text, kind="bisect", variant=FAST).status == "no_difference"


SHUFFLED = r"""
    double sum = 0;
    srand(getpid());
    for (int i = 0, start = rand() % 1009; i < 1009; i++) sum += SCALE / (1 + (start + i) % 1009);
    printf("sum %.3f\n", sum + RACE * (rand() % 1000));
"""


def test_a_program_that_differs_from_itself_by_rounding_is_judged_and_bisected(local):
    program(local, SHUFFLED, "#include <unistd.h>\n#define RACE 0")
    variants = ("gcc -O2 -DSCALE=1.0", "gcc -DSCALE=1.0000000001")
    text = campaign(
        *variants, baseline="gcc -DSCALE=1.0", test='{command: "${exe}", threads: 2, cores: 1}'
    )
    local(text)
    assert (local.outcomes, judged(local)) == (["unstable"] * 2, ["within", "beyond"])
    local(text := text.rstrip() + "\n        tolerance: rounding")
    assert local.outcomes == ["within_tolerance", "differs"]
    bisection = local(text, kind="bisect", variant=variants[1])
    assert [each.function for each in bisection.culprits] == ["main"]


def test_a_race_is_not_taken_for_rounding(local):
    program(local, SHUFFLED, "#include <unistd.h>\n#define RACE 1e-5\n#define SCALE 1.0")
    local(campaign("gcc -O2", more="tolerance: rounding"))
    assert (local.outcomes, judged(local)) == (["unstable"], ["undecided"])


def test_the_line_that_makes_the_first_new_nan_is_named(local):
    source = r"""#include <math.h>
        #include <stdio.h>
        int main(int one) {
            volatile double zero = one - 1, harmless = 1 / zero;
            double side = sqrt(one - SHORT);
            printf("%g\n", log(side - 0.5) + 1 / harmless);
        }
    """
    local.write({"a.c": source})
    local(campaign("gcc -DSHORT=1.5", baseline="gcc -DSHORT=0.5"))
    (found,) = [each for each in local.results[0].findings if "first NaN" in each.message]
    assert (found.file, found.line, judged(local)) == ("a.c", 5, ["beyond"])


DECOMPOSED = r"""
    #include <omp.h>
    #include <stdio.h>
    int main(void) {
        int threads = omp_get_max_threads();
        double sums[8] = {0}, total = 0;
        #pragma omp parallel for schedule(static)
        for (int i = 1; i < 9000; i++) sums[omp_get_thread_num()] += 1.0 / i;
        for (int i = 0; i < threads; i++) total += sums[i] * (1 + LEAK * i);
        printf("on %d threads: %.5f\n", threads, total);
    }
"""


def test_each_decomposition_is_compared_with_the_first(local):
    local.write({"a.c": DECOMPOSED})
    test = '{command: "${exe}", threads: [1, 4], cores: 1}'
    variants = ("gcc -O2 -fopenmp -DLEAK=0", "gcc -fopenmp -DLEAK=1e-9")
    local(campaign(*variants, baseline="gcc -fopenmp -DLEAK=0", test=test))
    assert [(each.parameters["test"], each.parameters["threads"]) for each in local.results] == [
        ("main", 1),
        ("main", 4),
    ] * 2
    assert local.outcomes == ["equal", "differs"] * 2
    assert judged(local) == [None, "within", None, "beyond"]


@needs("mpirun")
def test_ranks_are_perturbed_and_compared_with_the_first_count(local):
    body = r"""
        int rank, size;
        double own = 0, total;
        MPI_Init(0, 0), MPI_Comm_rank(MPI_COMM_WORLD, &rank), MPI_Comm_size(MPI_COMM_WORLD, &size);
        for (int i = 1 + rank; i < 9000; i += size) own += 1.0 / i;
        MPI_Reduce(&own, &total, 1, MPI_DOUBLE, MPI_SUM, 0, MPI_COMM_WORLD);
        if (!rank) printf("%d ranks: %.5f\n", size, total);
        return MPI_Finalize();
    """
    program(local, body, "#include <mpi.h>")
    local(campaign(test='{command: "${exe}", ranks: [2, 1]}', more="tolerance: rounding"))
    assert local.outcomes == ["equal", "within_tolerance"]


def test_a_restart_has_to_agree_with_a_straight_run(local):
    body = r"""
        double x = 0.5;
        FILE *file = fopen("state", "r");
        if (file && fscanf(file, "%lf", &x)) puts("restarted");
        for (int i = atoi(words[1]); i--;) x += cos(x) / 7;
        fprintf(fopen("state", "w"), "%.*g\n", atoi(words[2]), x);
    """
    program(local, body)
    tests = (
        '{command: "${exe} 10 17", files: state}, '
        'whole: {command: "${exe} 5 17; ${exe} 5 17", files: state, agrees_with: main}, '
        'short: {command: "${exe} 5 8; ${exe} 5 17", files: state, agrees_with: main}'
    )
    local(campaign("gcc -O2", test=tests))
    assert (local.outcomes, judged(local)) == (
        ["equal", "equal", "differs"],
        [None, None, "beyond"],
    )
    assert "against main, state:1" in local.findings


def test_digits_finds_the_line_whose_rounding_costs_them(local):
    source = r"""#include <math.h>
        #include <stdio.h>
        double harmless(double x) { return x / 3 + 0.1; }
        double versine(double x) {
            double scaled = x / 7;
            double near_one = cos(scaled);
            return (1 - near_one) / (scaled * scaled);
        }
        int main(int one) {
            printf("mean = %g\nlimit = %g\n", harmless(one), harmless(versine(1e-4 * one)));
        }
    """
    local.write({"a.c": source})
    summary = local(campaign("gcc -O2"), kind="digits")
    digits = {each.name: each.digits for each in summary.outputs}
    assert 6 < digits["limit"] < 8
    assert digits["mean"] > 15
    assert [each.function for each in summary.functions] == ["versine"]
    assert [(each.function, each.line) for each in summary.culprits] == [("versine", 6)]
    assert local.outcomes == ["measured"] * 2


def test_an_integer_too_large_for_a_double_is_never_excused(local):
    program(local, r'printf("key %lu sum %g\n", (1UL << 60) + KEY, one / 3.0);')
    local(campaign("gcc -DKEY=7", baseline="gcc -DKEY=0", more="tolerance: rounding"))
    assert (local.outcomes, judged(local)) == (["differs"], ["beyond"])


def test_comparisons_that_every_sample_tips_excuse_nothing(local):
    body = r"""
        double area = 0, h = 0.01;
        for (int i = 0; i < 100; i++)
            for (int j = 0; j < 100; j++) area += (i * h + j * h <= 1) * PI * h * h;
        printf("area %.17g\n", area);
    """
    program(local, body)
    local(campaign("gcc -DPI=3.14", baseline="gcc -DPI=M_PI", more="tolerance: rounding"))
    assert local.outcomes == ["differs"]


@needs_fma
def test_a_fused_cross_product_of_parallel_vectors_is_not_beyond(local):
    top = "double cross(double x, double y, double u, double v) { return x * v - y * u; }"
    body = r'volatile double x = one / 3.0, y = one / 7.0; printf("%g\n", cross(x, y, x, y));'
    program(local, body, top)
    local(campaign("gcc -O2 -mfma"))
    assert judged(local) == ["undecided"]


def test_a_zero_with_an_exponent_is_not_paired_with_a_small_number(local):
    source = """
        program zero
          character(20) :: unseen
          real(8) :: x
          x = command_argument_count()
          write (unseen, '(f12.2)') SMALL + x
          write (*, '(d12.3)') x
        end program
    """
    local.write({"a.F90": source})
    local(campaign("gcc -DSMALL=6d-4", baseline="gcc -DSMALL=2d-4", program="a.F90"))
    assert local.outcomes == ["equal_as_printed"]
