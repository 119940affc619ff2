import pytest

from workers.variability.calibrate import CalibrationRequest, calibrate
from workers.variability.compare import Comparison, Rules, compare
from workers.variability.outputs import Outputs


def printed(attempt, text):
    return Outputs({"stdout": attempt.artifacts.keep(text.encode())})


def calibrated(attempt, form):
    runs = tuple(printed(attempt, form.replace("@", digit)) for digit in "12")
    return calibrate(CalibrationRequest(runs, Rules()), attempt)


@pytest.mark.parametrize(
    "form",
    [
        "Elapsed time = 0.@ (s)",
        "Grind time (us/z/c) = 1.@ (per dom) ( 0.@ overall)",
        "FOM = 12@.5 (z/s)",
        "solve: 1@ms",
        "wall_time=@.0 energy=1.0",
        "assemblyTime: 0.@",
        "time per step 0.@",
        "total wall: 0.@",
        "Update rate (quads x timesteps / second): 1.@",
        "Profile:\n  assemble 0.@",
        "Timing: min 0.@ max 0.@ avg 0.@",
        "3.@ GFLOP/s",
        "Copy: 1@00.0 MB/s",
        "step  energy  wall time\n1  2.0  0.@\n2  2.5  0.@",
        "step,energy,seconds\n1,2.0,0.@",
        "Timers:\n  assemble 0.@\n  solve 0.@",
        "Started Fri Dec 25 17:03:0@ 2026",
        "Ran on  1- @-2027 at  9: 3: @",
        "Inverse grind time (1/ns) 2.@E-02",
        "Beginn: 0@.01.2027",
        "[2026-12-25T17:03:0@] residual 1.0",
    ],
)
def test_a_timer_that_varies_is_ignored(attempt, form):
    calibration = calibrated(attempt, form)
    assert calibration.instability == ""
    assert calibration.examples


@pytest.mark.parametrize(
    "form",
    [
        "energy = 1.@",
        "time = 0.5 energy = 1.@",
        "elapsed 0.5 s energy 1.@",
        "energy at time 0.5 = 1.@",
        "simulated time = 0.@ s",
        "time step = 0.@",
        "convergence rate 1.@",
        "velocity = 3.@ m/s",
        "step  energy  wall time\n1  2.@  0.1",
        "Time integration\nenergy 1.@",
        "host node@",
        "wall pressure = 1.@",
        "heating rate 1.@",
        "eta = 0.@",
        "Velocity profile\n  inner 0.@",
    ],
)
def test_anything_else_that_varies_is_unstable(attempt, form):
    assert calibrated(attempt, form).instability


def test_a_steady_value_is_a_result_whatever_its_label(attempt):
    calibration = calibrated(attempt, "time = 0.5\nwall time = 0.@")
    baseline = printed(attempt, "time = 0.5\nwall time = 0.1")
    variant = printed(attempt, "time = 0.6\nwall time = 0.1")
    verdict = compare(Comparison(baseline, variant, Rules(), calibration.ignored), attempt)
    assert (verdict.agreement, verdict.line) == ("differs", 1)
    assert (calibration.values, calibration.has_steady_timers) == (1, True)


def test_an_error_message_is_noticed_and_a_measured_error_is_not(attempt):
    assert "no such grid" in calibrated(attempt, "grid 4\n ***ERROR: no such grid").complaint
    assert not calibrated(attempt, "Error: 1e-9\nerror norms:\nerror: nan").complaint
