PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
LOWEST := $(VENV)-lowest

.PHONY: demo test test-slow test-lowest test-packaging lint docs bench

demo: $(VENV)/.has-base
	$(BIN)/reductions demo

test: $(VENV)/.has-test
	$(BIN)/pytest -q -n 2 --dist loadfile

test-slow: $(VENV)/.has-test
	$(BIN)/pytest -q -n 2 --dist loadfile -m slow

# With the lowest versions that pyproject.toml allows. Models saved there must open in $(VENV).
test-lowest: $(LOWEST)/.has-test $(VENV)/.has-test
	$(LOWEST)/bin/reductions demo
	$(LOWEST)/bin/pytest -q -n 2 --dist loadfile -m "not packaging" \
		tests/released tests/reductions/storage tests/reductions/estimators tests/plugins/formats
	$(LOWEST)/bin/python .ci/upgrade.py save $(LOWEST)/models
	$(BIN)/python .ci/upgrade.py check $(LOWEST)/models

test-packaging: $(VENV)/.has-test
	$(BIN)/pytest -q -m packaging tests/test_packaging.py

lint: $(VENV)/.has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict reductions
	$(BIN)/lint-imports

# Writes site/. Any warning, such as that of a broken link, is an error.
docs: $(VENV)/.has-docs
	$(BIN)/mkdocs build --strict

# DATA is the benchmark data folder; see docs/benchmarks.md.
bench: $(VENV)/.has-bench
	$(BIN)/python benchmarks/speed.py $(DATA)

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

# pip would compile on one core, and the libraries' own tests too.
$(VENV)/.has-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --no-compile --editable ".$(if $(filter base,$*),,[$*])"
	-$(BIN)/python -m compileall -qq -j 0 -x /tests/ core plugins reductions registry $(VENV)/lib
	touch $@

$(LOWEST)/.has-test: pyproject.toml .ci/lowest.py
	$(PYTHON) -m venv --clear $(LOWEST)
	$(LOWEST)/bin/python .ci/lowest.py > $(LOWEST)/constraints.txt
	$(LOWEST)/bin/python -m pip install --quiet --constraint $(LOWEST)/constraints.txt --editable ".[test]"
	touch $@
