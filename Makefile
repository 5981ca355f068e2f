# Every target sets up what it needs, the virtual environment included.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL ?= $(BIN)/python -m pip install --quiet --disable-pip-version-check
PYTEST_ARGS ?= -n 3 --dist worksteal

.PHONY: help demo test lint format packaging check bench

help:  ## List the targets
	@sed -n 's/^\([a-z]*\):.*## \(.*\)/make \1	\2/p' Makefile | expand -t 18

demo: $(VENV)/.core  ## Show the three tiers at work: no key, no server
	@$(BIN)/tiered-memory demo

test: $(VENV)/.dev  ## Run the tests on SQLite, and on PostgreSQL with Redis
	$(BIN)/python -m pytest $(PYTEST_ARGS)

lint: $(VENV)/.dev  ## Check style, types and import layers
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: $(VENV)/.dev  ## Format the code
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .

packaging: $(VENV)/.dev  ## Build the wheel and try it outside the checkout
	$(BIN)/python -m pytest tests/test_packaging.py

check: lint test packaging  ## All that CI runs

bench: $(VENV)/.dev  ## Measure speed beside other memory libraries
	$(BIN)/python benchmarks/speed.py $(BENCH_ARGS)

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' || \
		{ echo "Python 3.11 or newer is needed. Name one, as in: make PYTHON=python3.12 $(MAKECMDGOALS)"; exit 1; }
	$(PYTHON) -m venv $(VENV) || { rm -f $@; exit 1; }

$(VENV)/.core: pyproject.toml | $(BIN)/python
	@echo "Installing Tiered Memory into $(VENV)"
	@$(INSTALL) -e .
	@touch $@

$(VENV)/.dev: pyproject.toml | $(BIN)/python
	@echo "Installing Tiered Memory with its extras and test tools into $(VENV)"
	@$(INSTALL) -e '.[dev]'
	@touch $@ $(VENV)/.core
