PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

# uv installs in seconds what takes pip minutes, so it is used where it is found.
INSTALL := $(if $(shell uv --version 2>/dev/null),uv pip install --compile-bytecode --python $(BIN)/python,$(BIN)/python -m pip install)

.PHONY: demo test test-spark lint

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
