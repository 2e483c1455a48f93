PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt --editable

.PHONY: run install test test-postgres lint bench drill messages lock

run: install
	@scripts/system-packages run
	@exec $(BIN)/mozi start

install: .venv/installed

test: lint
	@scripts/system-packages test
	@$(MAKE) --silent tests/node_modules/.installed
	@$(BIN)/python -m compileall -q mozi_site scheduling bots memory boards agents tools
	$(BIN)/pytest --numprocesses 3 --dist loadfile --no-loadscope-reorder \
		|| { [ $$? = 1 ] && ! grep -q tests/drill .pytest_cache/v/cache/lastfailed && $(BIN)/pytest --last-failed; }

test-postgres: .venv/installed-dev tests/node_modules/.installed
	@scripts/system-packages test
	$(BIN)/python -m tests.on_postgres --numprocesses 3 --dist loadfile --no-loadscope-reorder $(ONLY)

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/python -m mypy
	$(BIN)/lint-imports
	$(BIN)/python manage.py makemigrations --check --dry-run --settings tests.settings

bench: .venv/installed-dev
	$(BIN)/python -m tests.bench $(ONLY)

drill: .venv/installed-dev
	@scripts/system-packages test
	$(BIN)/python -m tests.drill $(OPTIONS)

messages: .venv/installed-dev
	PYTHON=$(BIN)/python scripts/messages

lock: .venv/installed-dev
	$(BIN)/python -m pip list --format freeze --exclude mozi --exclude pip --exclude setuptools > constraints.txt

tests/node_modules/.installed: tests/package.json
	npm install --prefix tests --no-package-lock --ignore-scripts --no-audit --no-fund
	@touch $@

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 15) and "Mozi needs Python 3.15 or later.")'
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing Mozi into .venv. The first time takes a few minutes."
	@$(INSTALL) '.[analysis]'
	@touch $@

.venv/installed-dev: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) '.[analysis,dev]'
	@touch $@ .venv/installed
