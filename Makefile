# `make demo` runs the example sweep, `make check` the quick checks, and `make test` all tests.
# Each first sets up what it needs.
PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt --editable

.PHONY: demo check test lint benchmarks system-packages

demo: .venv/installed
	$(BIN)/sweepyard run examples/shock/sweep.yaml --local

# Four at a time on two cores, since many tests wait for a scheduler or a time-out.
test: .venv/installed-dev system-packages
	$(BIN)/pytest --numprocesses 4 --dist worksteal

check: lint system-packages
	$(BIN)/pytest --numprocesses 2 --dist worksteal -m "not slow"

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmarks: .venv/installed-dev system-packages
	$(BIN)/python -m benchmarks.platform_costs
	$(BIN)/python -m benchmarks.executors
	$(BIN)/python -m benchmarks.throughput
	$(BIN)/python -m benchmarks.clusters
	$(BIN)/python -m benchmarks.false_alarms
	$(BIN)/python -m benchmarks.faults
	$(BIN)/python -m benchmarks.dashboard
	$(BIN)/python -m benchmarks.readers
	$(BIN)/python -m benchmarks.sparse_kernels
	$(BIN)/python -m benchmarks.comparing
	$(BIN)/python -m benchmarks.rounding
	$(BIN)/python -m benchmarks.generators printing 1000
	$(BIN)/python -m benchmarks.generators errors 100
	$(BIN)/python -m benchmarks.generators folders 500

system-packages:
	deploy/install-packages

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' \
	    || { echo "Sweepyard needs Python 3.11 or newer; name one with PYTHON=..." >&2; exit 2; }
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) .
	touch $@

.venv/installed-dev: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) '.[dev]'
	touch $@ .venv/installed
