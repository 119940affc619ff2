import io
import math

import h5py
import netCDF4
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from workers.errors import InputError
from workers.process.folder import Files
from workers.process.template import parse
from workers.variability.calibrate import CalibrationRequest, calibrate
from workers.variability.compare import Comparison, Rules, compare
from workers.variability.errors import Tolerance, ulps_between
from workers.variability.judge import Judge
from workers.variability.outputs import Outputs


@pytest.fixture
def outputs(attempt):
    def kept(stdout="", bits="", truncated=False, **files):
        named = {name.replace("_", "."): data for name, data in files.items()}
        digests = {
            n: attempt.artifacts.keep(d) for n, d in {"stdout": stdout.encode(), **named}.items()
        }
        return Outputs(digests, attempt.artifacts.keep(bits.encode()), truncated)

    return kept


@pytest.fixture
def verdict(attempt):
    def judged(baseline, variant, ignored=None, ignore=(), **tolerance):
        rules = Rules(Tolerance(**tolerance) if tolerance else None, ignore)
        return compare(Comparison(baseline, variant, rules, ignored or {}), attempt)

    return judged


def test_errors_of_each_kind(outputs, verdict):
    found = verdict(outputs("x 3.0\ny 4.0\ncells 1000"), outputs("x 3.0\ny 4.5\ncells 1000"))
    assert (found.agreement, found.line) == ("differs", 2)
    assert (found.errors.absolute, found.errors.relative, found.errors.norm) == (0.5, 0.125, 0.1)
    assert found.errors.ulp == 2**49


@pytest.mark.parametrize(
    ("tolerance", "agreement"),
    [
        ({"relative": 0.011}, "differs"),  # the value that was zero
        ({"absolute": 0.5}, "differs"),
        ({"relative": 0.011, "absolute": 1e-9}, "within_tolerance"),
        ({"norm": 0.011}, "within_tolerance"),
        ({"norm": 0.009}, "differs"),
        ({"norm": 0.009, "absolute": 2}, "differs"),
    ],
)
def test_tolerances(outputs, verdict, tolerance, agreement):
    assert verdict(outputs("0.0 100.0"), outputs("1e-12 101.0"), **tolerance).agreement == agreement


@pytest.mark.parametrize(
    ("baseline", "variant"),
    [
        ("e = 1.0", "e = nan"),
        ("e = inf", "e = -inf"),
        ("e = 1.0\nf = 2.0", "e = 1.0"),
        ("converged 1", "diverged 1"),
        ("0.1234E+01", "**********"),
    ],
)
def test_no_tolerance_covers_these(outputs, verdict, baseline, variant):
    found = verdict(outputs(baseline), outputs(variant), absolute=1e300)
    assert (found.agreement, found.error) == ("differs", math.inf)


@pytest.mark.parametrize(
    ("baseline", "variant"), [("0.0", "-0.0"), ("18446744073709551615", "18446744073709551614")]
)
def test_a_change_too_small_for_a_double_still_differs(outputs, verdict, baseline, variant):
    assert verdict(outputs(baseline), outputs(variant)).agreement == "differs"


def test_spacing_and_line_ends_are_no_result(outputs, verdict):
    assert verdict(outputs("a =  1.5\n\nb 2\n"), outputs("a = 1.5\r\nb   2")).agrees


def test_fortran_numbers_without_spaces_or_letters(outputs, verdict):
    baseline, variant = "0.1000D+01-0.2000D+01 0.1000-100", "0.1000D+01-0.2000D+01 0.2000-100"
    assert verdict(outputs(baseline), outputs(variant)).errors.absolute == pytest.approx(1e-101)


def test_truncated_output_is_never_equal(outputs, verdict):
    assert (
        verdict(outputs("1", truncated=True), outputs("1", truncated=True)).agreement == "differs"
    )


def test_exact_values_are_compared_behind_equal_text(outputs, verdict):
    def printed(exact):
        # An integer that looks like a logged number, and a number that was printed elsewhere.
        log = f"7.0 {(7.04).hex()}\n2.5 {(2.5).hex()}\n7.0 {exact.hex()}\n"
        return outputs("step 7\nt 2.5\ne 7.0\n", log)

    found = verdict(printed(7.01), printed(math.nextafter(7.01, 8)))
    assert (found.agreement, found.errors.ulp, found.line) == ("differs", 1, 3)


def test_single_precision_counts_its_own_ulps(outputs, verdict):
    first = np.float32(0.1)
    second = np.nextafter(first, np.float32(1))
    runs = [outputs("0.1", f"0.1 {float(value).hex()}\n") for value in (first, second)]
    assert verdict(*runs).errors.ulp == 1


def test_the_user_can_ignore_lines_and_parts_of_lines(outputs, verdict):
    baseline = outputs("host a1\npid 12 energy 1.5\n")
    ignore = ("^host", r"pid (\d+)")
    assert verdict(baseline, outputs("host b\npid 345 energy 1.5\n"), ignore=ignore).agrees
    assert verdict(baseline, outputs("pid 12 energy 1.6\n"), ignore=ignore).agreement == "differs"


def test_variants_with_the_same_numbers_share_a_result(outputs, verdict, attempt):
    runs = (outputs("e 1.0\ntime 1.0"), outputs("e 1.0\ntime 2.0"))
    ignored = calibrate(CalibrationRequest(runs, Rules()), attempt).ignored
    variants = ["e 2.0\ntime 3.0", "e 2.0\ntime 4.0", "e 3.0\ntime 4.0"]
    first, second, third = (verdict(runs[0], outputs(text), ignored).result for text in variants)
    assert first == second != third


def _npz(path, values):
    with path.open("wb") as file:
        np.savez(file, u=values, other=np.arange(3))


def _hdf5(path, values):
    with h5py.File(path, "w") as file:
        file["u"] = values.astype(">f8")
        file.attrs["written"] = str(path)


def _netcdf(path, values):
    with netCDF4.Dataset(path, "w") as file:
        file.history = str(path)
        file.createDimension("x", 2)
        file.createDimension("y", 2)
        file.createVariable("u", "f8", ("x", "y"))[:] = values


@pytest.mark.parametrize(("name", "write"), [("f_npz", _npz), ("f_h5", _hdf5), ("f_nc", _netcdf)])
def test_arrays_are_compared_by_variable(outputs, verdict, tmp_path, name, write):
    def holding(value, file):
        write(tmp_path / file, np.array([[1.0, math.nan], [value, 4.0]]))
        return outputs(**{name: (tmp_path / file).read_bytes()})

    baseline, changed = holding(3.0, "a"), holding(math.nextafter(3.0, 4), "c")
    assert verdict(baseline, holding(3.0, "b")).agreement == "equal"
    found = verdict(baseline, changed, ulp=1)
    assert (found.agreement, found.part) == ("within_tolerance", f"{name.replace('_', '.')}:u")
    assert "at [1, 0]" in found.message
    assert verdict(baseline, changed, ignore=(":u$",)).agreement == "equal"


def test_a_cut_or_missing_file_differs(outputs, verdict):
    whole = io.BytesIO()
    np.save(whole, np.arange(100.0))
    baseline = outputs(a_npy=whole.getvalue())
    assert verdict(baseline, outputs(a_npy=whole.getvalue()[:200])).agreement == "differs"
    assert verdict(baseline, outputs()).agreement == "differs"


@given(st.floats(allow_nan=False, min_value=-1e308, max_value=1e308), st.integers(0, 20))
def test_ulps_count_the_steps_between_two_numbers(start, steps):
    end = start
    for _ in range(steps):
        end = math.nextafter(end, math.inf)
    assert ulps_between(np.array([start]), np.array([end])) == [steps]


@pytest.mark.parametrize("order", ["hidden shown", "shown hidden", "hidden 2.5 shown 2.5"])
def test_a_number_printed_alike_elsewhere_hides_no_change(outputs, verdict, order):
    def printed(shown):
        lines = {"hidden": f"7.0 {(7.04).hex()}", "shown": f"7.0 {shown.hex()}"}
        log = "\n".join(lines.get(word, f"2.5 {(2.5).hex()}") for word in order.split())
        return outputs("e 7.0\nt 2.5" if "2.5" in order else "e 7.0", log)

    found = verdict(printed(7.01), printed(math.nextafter(7.01, 8)))
    assert (found.agreement, found.errors.ulp) == ("differs", 1)


@pytest.mark.parametrize(("first", "second"), [(16777215.0, 16777216.0), (1.0, 1.5)])
def test_round_doubles_are_not_taken_for_floats(outputs, verdict, first, second):
    runs = [outputs(str(value), f"{value} {value.hex()}\n") for value in (first, second)]
    assert verdict(*runs).errors.ulp >= 2**29


def judged_by(script):
    return Rules(judge=Judge(parse(f"{script} # ${{baseline}} ${{variant}}"), Files(), 60))


@pytest.mark.parametrize(
    ("script", "text", "agreement", "error"),
    [
        ("true", "1.0", "equal_as_printed", 0),
        ("true", "1.5", "within_tolerance", 0.5),
        ("echo 0", "1.5", "equal", 0),
        ("echo 1e-3", "1.5", "within_tolerance", 1e-3),
        ("echo nan; exit 1", "1.5", "differs", math.inf),
        ("echo cannot parse >&2; exit 2", "nan", "differs", math.inf),
    ],
)
def test_the_users_command_judges(outputs, attempt, script, text, agreement, error):
    found = compare(Comparison(outputs("1.0"), outputs(text), judged_by(script)), attempt)
    assert (found.agreement, found.error) == (agreement, error)


def test_variants_that_a_command_rejects_alike_are_still_told_apart(outputs, attempt):
    rules = judged_by("cmp -s <(head -1 ${baseline}/stdout) <(head -1 ${variant}/stdout)")
    runs = (outputs("e 1.0\npid 1"), outputs("e 1.0\npid 2"))
    calibration = calibrate(CalibrationRequest(runs, rules), attempt)
    assert calibration.instability == ""
    first, second, third = (
        compare(Comparison(runs[0], outputs(text), rules, calibration.ignored), attempt).result
        for text in ("e 2.0\npid 3", "e 2.0\npid 4", "e 3.0\npid 4")
    )
    assert first == second != third


def test_a_command_that_breaks_on_the_baseline_is_bad_input(outputs, attempt):
    with pytest.raises(InputError, match="exit status 7"):
        calibrate(CalibrationRequest((outputs("1"), outputs("1")), judged_by("exit 7")), attempt)


def test_what_a_library_formats_for_itself_is_no_result(outputs, verdict):
    shown = f"1.00 {(1.001).hex()}\n"
    noisy = outputs("e 1.00", f"1.000000 {(1.0).hex()}\n{shown}{shown}")
    assert verdict(outputs("e 1.00", shown), noisy).agreement == "equal"


def test_a_zero_in_one_output_is_not_doubted_for_a_timer_in_another(outputs, verdict):
    def run(seconds):
        bits = f"0.00 {(0.0).hex()}\n" * 2 + f"0.0 {seconds.hex()}\n2.5 {(2.5).hex()}\n"
        return outputs("t 0.00", bits, log_txt=b"t 0.00\ncpu 0.0\nx 2.5")

    assert verdict(run(1e-5), run(2e-5)).part == "log.txt"
