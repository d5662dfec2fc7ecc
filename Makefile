PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

# uv installs in seconds what takes pip minutes, so it is used where it is found.
INSTALL := $(if $(shell uv --version 2>/dev/null),uv pip install --compile-bytecode --python $(BIN)/python,$(BIN)/python -m pip install)

.PHONY: demo test test-lowest test-spark lint

demo: $(VENV)/.installed
	$(BIN)/automl search example:breast_cancer --budget 30s
	@echo
	@echo "To browse the runs:          $(BIN)/automl ui"
	@echo "To put automl on your PATH:  source $(BIN)/activate"

# Compiling spares each of the tests' many processes from doing so. Sorting the files by their
# number of tests, as xdist would, leaves the slowest ones to the end.
test: $(VENV)/.installed-dev
	$(BIN)/python -m compileall -q automl
	$(BIN)/python -m pytest --numprocesses auto --maxprocesses 4 --dist loadfile --no-loadscope-reorder

# Apart, since PySpark is large and needs Java.
test-spark: $(VENV)/.installed-dev
	$(INSTALL) --quiet --constraint constraints.txt --editable '.[dev-spark]'
	$(BIN)/python -m pytest -m spark tests/tracking/test_mlflow_tools.py

# A quick part of the tests, on the oldest versions that pyproject.toml allows. Those have wheels
# only for Python 3.11 and 3.12. Bytecode is written as modules are used, and most never are.
LOWEST := $(VENV)-lowest
LOWEST_INSTALL := $(if $(shell uv --version 2>/dev/null),uv pip install --python $(LOWEST)/bin/python,$(LOWEST)/bin/python -m pip install --no-compile)
LOWEST_TESTS := tests/families/test_contract.py tests/test_members.py tests/test_frames.py \
	tests/test_explain.py tests/tracking/test_clean.py tests/clustering/test_criterion.py \
	$(addprefix tests/data/test_,columns.py files.py misreads.py target.py writing.py)

test-lowest: $(LOWEST)/.installed
	PYTHONDONTWRITEBYTECODE= $(LOWEST)/bin/python -m pytest --numprocesses 2 --dist loadfile \
		--disable-warnings $(LOWEST_TESTS)

$(LOWEST)/.installed: pyproject.toml constraints-lowest.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info[:2] not in [(3, 11), (3, 12)] and "Name Python 3.11 or 3.12, as in: make test-lowest PYTHON=python3.11")'
	$(PYTHON) -m venv $(LOWEST)
	$(LOWEST_INSTALL) --quiet --constraint constraints-lowest.txt --editable '.[dev-lowest]'
	@touch $@

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or newer is needed. Name one, as in: make demo PYTHON=python3.13")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --quiet --constraint constraints.txt --editable .
	@touch $@

$(VENV)/.installed-dev: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --quiet --constraint constraints.txt --editable '.[dev]'
	@touch $@ $(VENV)/.installed
