# Each target first makes what it needs: a virtual environment, the packages and the kernels.
# The Python of .python-version, or else the system's, as on a Jetson.
PYTHON ?= $(firstword $(shell command -v python$(file < .python-version)) python3)
VENV ?= .venv
BIN := $(VENV)/bin
KERNELS := setup.py $(wildcard cython_ext/*.pyx cython_ext/*.h)

.PHONY: demo test lint accuracy bench demo-bundle wheels

demo: $(VENV)/base
	$(BIN)/edge-sa demo

# The tests that depend on real time run last, with the processor to themselves.
test: $(VENV)/dev
	$(BIN)/pytest -n 2 -m 'not realtime'; parallel=$$?; $(BIN)/pytest -m realtime && exit $$parallel

lint: $(VENV)/dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	PATH=$(BIN):$$PATH cython-lint cython_ext/*.pyx
	$(BIN)/lint-imports --no-cache --no-logo
	@echo "No test module imports another"
	! grep -rnE --include='*.py' '^\s*(from|import) .*\btest_' tests
	$(BIN)/mypy

accuracy: $(VENV)/dev
	$(BIN)/python -m tests.benchmarks.accuracy $(ARGS)

bench: $(VENV)/dev
	$(BIN)/pip install --quiet jax numba
	OPENBLAS_NUM_THREADS=1 $(BIN)/python -m tests.benchmarks.speed $(ARGS)

demo-bundle: $(VENV)/dev
	$(BIN)/python -m edge_sa.demo

# For `edge-sa package`. JetPack 6 has Python 3.10; Debian 12, Ubuntu 24.04 and Debian 13 follow.
PYTHONS ?= 3.10 3.11 3.12 3.13
wheels:
	.ci/wheels $(PYTHONS)

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

$(VENV)/base: pyproject.toml $(KERNELS) | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	touch $@

$(VENV)/dev: pyproject.toml $(KERNELS) | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@ $(VENV)/base
