# Every target makes the virtual environment first, with the locked versions.
PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
PYTEST := $(BIN)/pytest -n auto --maxprocesses 4 --dist loadfile

.PHONY: install run ui test test-all lint lock

install: $(VENV)/.installed

$(VENV)/.installed: pyproject.toml requirements.lock
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --constraint requirements.lock --editable '.[dev]'
	touch $@

run: install
	$(BIN)/eps run quickstart

ui: install
	$(BIN)/eps ui

test: install
	$(PYTEST) -m 'not slow'

test-all: install
	$(PYTEST)

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Records what is installed. A build tag such as +cpu is left out, so that any machine can match it.
lock:
	$(BIN)/pip freeze --exclude-editable | sed 's/+.*//' > requirements.lock
