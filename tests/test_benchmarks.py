"""Each benchmark still runs, at a size that measures nothing."""

import subprocess
import sys

import pytest

from tests.support.command import REPOSITORY

SHRUNK = {
    "comparing --only scaling": "LINES_IN_20_MB = 100",
    "comparing --only intervals": "RACES = 1",
    "dashboard": "NIGHTS, LARGE, WIDE_EVENT, REQUESTS, CLIENTS = 8, 200, 20, 2, 2; "
    "NIGHTLY = dict.fromkeys(NIGHTLY, 60)",
    "false_alarms": "SERIES, MONTHS = 12, 1",
    "generators folders 2": "",
    "platform_costs --only large-input": "READING_TRIALS, LARGE_INPUT_MB = 2, 1",
    "readers --count 500": "LINES, RUN = 10, 10",
    "sparse_kernels --only reading": "ENTRIES = 1000",
}
NO_BENCHMARK = ("__init__", "prediction_extrap")
"""The second runs under another Python, which has Extra-P."""
MODULES = sorted({path.stem for path in REPOSITORY.glob("benchmarks/*.py")} - {*NO_BENCHMARK})


def python(code, *arguments):
    command = [sys.executable, "-c", code, *arguments]
    done = subprocess.run(command, cwd=REPOSITORY, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.slow
def test_every_benchmark_imports():
    printed = python("; ".join(f"import benchmarks.{name} as it; print(it)" for name in MODULES))
    assert len(printed.splitlines()) == len(MODULES) > 10


@pytest.mark.slow
@pytest.mark.parametrize("command", SHRUNK)
def test_a_benchmark_reports_figures(command):
    module, *arguments = command.split()
    code = f"import benchmarks.{module} as it; exec({SHRUNK[command]!r}, vars(it)); it.main()"
    _, _, *figures = python(code, *arguments).splitlines()
    assert any(character.isdigit() for character in "".join(figures))
