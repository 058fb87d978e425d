PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin

.PHONY: demo test test-long test-slow lint docs benchmark checked unchecked real processes matrices

# Compiled functions check no bounds, so most tests run with checks compiled in. Their data is tiny, so they gain more
# from a quick compiler than from quick code. Such code is cached under other names than the code that users get.
CHECKED = NUMBA_BOUNDSCHECK=1 NUMBA_OPT=1 $(BIN)/pytest -m "not slow"
# The output of this second run is held back, so that it is not mixed into the first's.
held_back = @output=$$($(1) 2>&1); status=$$?; echo "$$output"; exit $$status

# These run the code that users get, and take about as long as the rest of `make test`.
UNCHECKED = tests/test_manual.py tests/runtime/test_lanes.py tests/solvers/test_table.py tests/test_guarantees.py \
	tests/test_examples.py tests/test_scikit_learn.py tests/test_tuning.py tests/test_checking.py \
	tests/compatibility/test_interface.py tests/features/test_tables.py tests/cli/test_tables.py \
	tests/cli/test_commands.py tests/cli/test_inspect.py tests/cli/test_problem_file.py tests/test_predictor.py
# These three groups make up `make test-long`.
REAL = $(wildcard tests/test_real_*.py)
PROCESSES = tests/cluster tests/cli/test_shards.py tests/cli/test_processes.py tests/training/test_worker_processes.py \
	tests/runtime/test_compiling.py tests/test_limits.py
MATRICES = tests/solvers/test_sparse_places.py tests/solvers/test_regulariser.py tests/oracles/test_hard_searches.py \
	tests/storage/test_changed_models.py

demo: $(VENV)/installed
	@$(BIN)/margrave demo

test: $(VENV)/installed-test
	@$(MAKE) --no-print-directory --keep-going --jobs 2 checked unchecked

test-long: $(VENV)/installed-test
	@$(MAKE) --no-print-directory --keep-going --jobs 2 processes real matrices

test-slow: $(VENV)/installed-test
	$(BIN)/pytest -m slow

checked:
	$(CHECKED) $(addprefix --ignore=,$(UNCHECKED) $(REAL) $(PROCESSES) $(MATRICES))

unchecked:
	$(call held_back,$(BIN)/pytest -m "not slow" $(UNCHECKED))

processes:
	$(BIN)/pytest -m "not slow" $(PROCESSES)

real:
	$(call held_back,$(BIN)/pytest -m "not slow" $(REAL))

matrices:
	$(call held_back,$(CHECKED) $(MATRICES))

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
