PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin

.PHONY: demo test test-bounds lint benchmark

demo: $(VENV)/installed
	@$(BIN)/margrave demo

test: $(VENV)/installed-test
	$(BIN)/pytest

# Kernels check no bounds, so the tests that drive them are run once more with checks compiled in.
test-bounds: $(VENV)/installed-test
	NUMBA_BOUNDSCHECK=1 $(BIN)/pytest -q tests/decoders tests/features tests/oracles tests/solvers tests/structures tests/test_fitting.py

lint: $(VENV)/installed-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmark: $(VENV)/installed-benchmark
	$(BIN)/python benchmarks/run.py "$(DATA)" $(ONLY)

$(VENV)/installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --editable .
	@touch $@

$(VENV)/installed-%: $(VENV)/installed
	$(BIN)/python -m pip install --quiet --editable '.[$*]'
	@touch $@
