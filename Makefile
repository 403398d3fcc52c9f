PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint docs benchmark

demo: .venv/.core
	$(BIN)/superclique demo --overwrite

test: .venv/.test
	$(BIN)/pytest

lint: .venv/.lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

docs: .venv/.docs
	$(BIN)/sphinx-build --quiet --fresh-env --fail-on-warning docs site
	@echo "Open site/index.html"

benchmark: .venv/.benchmark
	$(BIN)/python benchmarks/speed.py

.venv/.core: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check --editable .
	touch $@

# Each other stamp stands for the extra of the same name.
.venv/.%: .venv/.core
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.[$*]'
	touch $@
