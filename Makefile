PYTHON ?= python3
BIN := .venv/bin
# Libraries are compiled as they are first imported. Without that, each process that a test starts takes seconds.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test quick test-lowest lint

demo: .venv/runtime
	$(BIN)/convexkit demo

test: .venv/dev
	$(BIN)/pytest -n auto --dist worksteal

quick: .venv/dev
	$(BIN)/pytest -n auto -m "not slow"

# Old libraries use what their own, newest dependencies have since deprecated.
test-lowest: .venv-lowest/dev
	.venv-lowest/bin/pytest -n auto --dist worksteal -W ignore::DeprecationWarning

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/runtime: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --no-compile --editable .
	touch $@

.venv/dev: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --no-compile --editable '.[dev]'
	touch $@

# Every "name>=version" in pyproject.toml is installed at exactly that version.
.venv-lowest/dev: pyproject.toml
	$(PYTHON) -m venv .venv-lowest
	grep -oE '"[a-z][^"]*>=[^"]+' pyproject.toml | sed -E 's/"|\[.*\]//g; s/>=/==/' > .venv-lowest/pins.txt
	.venv-lowest/bin/pip install --quiet --no-compile --constraint .venv-lowest/pins.txt --editable '.[dev]'
	touch $@
