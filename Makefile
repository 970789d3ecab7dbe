PYTHON ?= python3
BIN := .venv/bin
INSTALL ?= $(BIN)/python -m pip install --quiet --disable-pip-version-check

.PHONY: run ui test test-quick lint docs bench lock clean

run: .venv/.run  ## Build the lake. Example: make run ARGS="--source ~/sales"
	$(BIN)/adventureworks run $(ARGS)

ui: .venv/.run  ## The Dagster UI with its daemon
	$(BIN)/adventureworks ui $(ARGS)

test: .venv/.dev
	$(BIN)/pytest --numprocesses 2 $(ARGS)

test-quick: .venv/.dev  ## The tests that need no whole run and no server
	$(BIN)/pytest --numprocesses 2 --quick -rf $(ARGS)

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

docs: .venv/.run  ## The data dictionary, from the contracts
	$(BIN)/python -m adventureworks_assets.assets.dictionary > docs/data-dictionary.md

bench: .venv/.dev  ## Example: make bench ARGS="build --scale 100"
	$(BIN)/python -m benchmarks $(ARGS)

lock:  ## Needs uv
	uv pip compile pyproject.toml --extra dev --universal --python-version 3.11 --no-header --no-annotate -q -o constraints.txt

clean:
	rm -rf .venv build dist *.egg-info

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.run: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --constraint constraints.txt --editable .
	touch $@

.venv/.dev: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --constraint constraints.txt --editable '.[dev]'
	touch $@ .venv/.run
