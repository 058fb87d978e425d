PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin

.PHONY: demo test test-checked test-real test-slow lint docs benchmark

# The tests that run what users get: on real data, on clusters, in other processes, and from the manual.
REAL = $(wildcard tests/test_real_*.py) tests/cluster tests/cli/test_shards.py tests/cli/test_processes.py \
	tests/training/test_worker_processes.py tests/runtime/test_compiling.py tests/runtime/test_lanes.py tests/test_manual.py
# These are here so that the two runs take about as long. Other tests try their compiled code with bounds checks.
REAL += tests/solvers/test_table.py tests/test_guarantees.py \
	tests/test_examples.py tests/test_scikit_learn.py tests/test_tuning.py tests/test_checking.py \
	tests/compatibility/test_interface.py tests/features/test_tables.py tests/cli/test_tables.py \
	tests/cli/test_commands.py tests/cli/test_inspect.py tests/cli/test_problem_file.py

demo: $(VENV)/installed
	@$(BIN)/margrave demo

# Side by side: code with bounds checks is cached under other names, so the two runs share none.
test: $(VENV)/installed-test
	@$(MAKE) --no-print-directory --jobs 2 test-checked test-real

# Compiled functions check no bounds, so all tests but the long ones run with checks compiled in. Their data
# is tiny, so they gain more from a quick compiler than from quick code.
test-checked: $(VENV)/installed-test
	NUMBA_BOUNDSCHECK=1 NUMBA_OPT=1 $(BIN)/pytest -m "not slow" $(addprefix --ignore=,$(REAL))

# Its output is held back, so that it is not mixed into the other's.
test-real: $(VENV)/installed-test
	@output=$$($(BIN)/pytest -m "not slow" $(REAL) 2>&1); status=$$?; echo "$$output"; exit $$status

test-slow: $(VENV)/installed-test
	$(BIN)/pytest -m slow

lint: $(VENV)/installed-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: $(VENV)/installed-docs
	$(BIN)/sphinx-build --quiet --fail-on-warning --fresh-env docs build/manual

benchmark: $(VENV)/installed-benchmark
	$(BIN)/python benchmarks/run.py "$(DATA)" $(ONLY)

$(VENV)/installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --editable .
	@touch $@

$(VENV)/installed-%: $(VENV)/installed
	$(BIN)/python -m pip install --quiet --editable '.[$*]'
	@touch $@
