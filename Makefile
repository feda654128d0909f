PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin
TREE := build/tree/markethall
FOLDERS := cluster dashboards results sandbox workloads

.PHONY: install demo test quick lint tree

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

demo: install
	$(BIN)/markethall demo

test: install
	$(BIN)/pytest

quick: install
	$(BIN)/pytest -m 'not slow'

lint: install tree
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	cd build/tree && $(BIN)/mypy --config-file ../../pyproject.toml -p markethall
	cd build/tree && $(BIN)/lint-imports --config ../../pyproject.toml

# Static tools cannot follow setuptools' package-dir table, so they read this tree of links.
tree:
	rm -rf $(TREE) && mkdir -p $(TREE)
	ln -s $(abspath $(FOLDERS) $(filter-out %/__pycache__,$(wildcard markethall/*))) $(TREE)/
