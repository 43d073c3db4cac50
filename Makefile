PYTHON ?= python3
TRACE ?= tests/samples/slow-training
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: run test lint bench screenshots

run: $(VENV)/installed
	$(BIN)/proftui "$(TRACE)"

test: $(VENV)/installed-dev
	$(BIN)/pytest -n auto --maxprocesses 4

lint: $(VENV)/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(VENV)/installed-dev .venv-bench/installed
	$(BIN)/python -m benchmarks.run $(ONLY)

screenshots: $(VENV)/installed-dev
	$(BIN)/python screenshots/regenerate.py

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("proftui needs Python 3.11 or later: name one with PYTHON=, or see the README for uv")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/installed: pyproject.toml constraints.txt | $(BIN)/python
	@echo 'Installing proftui into $(VENV). This takes about a minute, once.'
	$(BIN)/pip install --quiet -c constraints.txt -e .
	touch $@

$(VENV)/installed-dev: pyproject.toml constraints.txt | $(BIN)/python
	@echo 'Installing proftui and its development tools into $(VENV).'
	$(BIN)/pip install --quiet -c constraints.txt -e '.[dev]'
	touch $@ $(VENV)/installed

# The tests of `record` run real scripts, in an environment apart from proftui's, as a user's is.
.venv-record/installed: tests/record/requirements.txt
	$(PYTHON) -m venv .venv-record
	.venv-record/bin/pip install --quiet -r $<
	touch $@

# The profilers that record the benchmark's inputs stay out of the project's own environment.
.venv-bench/installed: benchmarks/requirements.txt
	$(PYTHON) -m venv .venv-bench
	.venv-bench/bin/pip install --quiet -r $<
	touch $@
