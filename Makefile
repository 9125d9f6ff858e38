# Each command installs what it needs into $(VENV) first.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test test-slow lint docs benchmark

demo: $(VENV)/.has-demo
	$(BIN)/python -m benchmarks.demo

test: $(VENV)/.has-test
	$(BIN)/python -m pytest -n auto -m "not slow" $(ARGS)

test-slow: $(VENV)/.has-test
	$(BIN)/python -m pytest -n auto -m slow $(ARGS)

# mypy reads the types of the optional libraries, which come with the test group.
lint: $(VENV)/.has-lint $(VENV)/.has-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# The manual, in build/docs. Any warning, such as a broken link, fails it.
docs: $(VENV)/.has-docs
	rm -rf docs/generated build/docs
	$(BIN)/sphinx-build --fail-on-warning --quiet docs build/docs

# DATA is a folder of Parquet files with a `target` column.
benchmark: $(VENV)/.has-benchmark
	$(BIN)/python -m benchmarks $(if $(DATA),"$(DATA)") $(ARGS)

$(VENV)/.has-%: pyproject.toml $(VENV)/.ready
	$(BIN)/python -m pip install --quiet --editable . --group $*
	touch $@

# Dependency groups need pip 25.1.
$(VENV)/.ready:
	test -x $(BIN)/python || $(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet "pip>=25.1"
	touch $@
