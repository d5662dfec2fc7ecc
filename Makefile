PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

# uv installs in seconds what takes pip minutes, so it is used where it is found.
INSTALL := $(if $(shell uv --version 2>/dev/null),uv pip install --compile-bytecode --python $(BIN)/python,$(BIN)/python -m pip install)

.PHONY: demo test test-lowest test-newest test-pretrained test-spark lint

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

# A quick part of the tests, for other versions of the libraries. Bytecode is written as modules
# are used, and most never are.
QUICK_TESTS := tests/families/test_contract.py tests/released tests/test_saved_format.py \
	tests/test_members.py tests/test_frames.py tests/test_explain.py tests/tracking/test_clean.py \
	tests/clustering/test_criterion.py \
	$(addprefix tests/data/test_,columns.py files.py misreads.py target.py writing.py)
quick_tests = PYTHONDONTWRITEBYTECODE= $(1)/bin/python -m pytest --numprocesses 2 --dist loadfile \
	--disable-warnings $(QUICK_TESTS)
quick_install = $(if $(shell uv --version 2>/dev/null),uv pip install --python $(1)/bin/python,$(1)/bin/python -m pip install --no-compile)

# On the oldest versions that pyproject.toml allows, which have wheels only for Python 3.11 and 3.12.
LOWEST := $(VENV)-lowest

test-lowest: $(LOWEST)/.installed
	$(call quick_tests,$(LOWEST))

$(LOWEST)/.installed: pyproject.toml constraints-lowest.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info[:2] not in [(3, 11), (3, 12)] and "Name Python 3.11 or 3.12, as in: make test-lowest PYTHON=python3.11")'
	$(PYTHON) -m venv $(LOWEST)
	$(call quick_install,$(LOWEST)) --quiet --constraint constraints-lowest.txt --editable '.[dev-lowest]'
	@touch $@

# On Python 3.13, for which constraints.txt has newer scikit-learn, XGBoost, NumPy and jax.
NEWEST := $(VENV)-newest
NEWEST_PYTHON ?= python3.13

test-newest: $(NEWEST)/.installed
	$(call quick_tests,$(NEWEST))

$(NEWEST)/.installed: pyproject.toml constraints.txt
	$(NEWEST_PYTHON) -m venv $(NEWEST)
	$(call quick_install,$(NEWEST)) --quiet --constraint constraints.txt --editable '.[dev-lowest]'
	@touch $@

# Apart, since PyTorch is large, and transformers refuses the tokenizers that the other tests need.
PRETRAINED := $(VENV)-pretrained

test-pretrained: $(PRETRAINED)/.installed
	PYTHONDONTWRITEBYTECODE= $(PRETRAINED)/bin/python -m pytest -m pretrained tests/forecasting

$(PRETRAINED)/.installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv $(PRETRAINED)
	$(PRETRAINED)/bin/python -m pip install --no-compile --quiet --constraint constraints.txt --editable '.[dev-lowest,pretrained]'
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
