PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin
TREE := build/tree/markethall
FOLDERS := cluster dashboards results sandbox workloads
# The tests start hundreds of processes, which would each compile the source again.
unexport PYTHONDONTWRITEBYTECODE
# The demo runs in a folder of the user's own modules, which are named like ours.
DEMO_ELSEWHERE = elsewhere=$$(mktemp -d) && cd $$elsewhere && trap 'rm -rf $$elsewhere' EXIT \
	&& for name in $(FOLDERS); do echo 'raise SystemExit("the wrong module")' > $$name.py; done \
	&& $(CURDIR)/build/wheel/venv/bin/markethall demo --out demo && test -s demo/report.html

.PHONY: install demo test quick lint wheel-demo tree

install: .venv/installed

.venv/installed: pyproject.toml setup.py constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

demo: install
	$(BIN)/markethall demo

test: install
	$(BIN)/pytest -n 2 --dist loadgroup

quick: install
	$(BIN)/pytest -n 2 --dist loadgroup -m 'not slow'

lint: install tree
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	cd build/tree && $(BIN)/mypy --config-file ../../pyproject.toml -p markethall
	cd build/tree && $(BIN)/lint-imports --no-logo ../../pyproject.toml

# Install the built wheel in a clean environment, then the last commit by its git URL, and run the demo from each.
wheel-demo: install
	rm -rf build/wheel build/lib *.egg-info
	$(BIN)/python -m build --quiet --wheel --outdir build/wheel
	$(PYTHON) -m venv build/wheel/venv
	build/wheel/venv/bin/pip install --quiet --no-compile --constraint constraints.txt build/wheel/*.whl
	$(DEMO_ELSEWHERE)
	build/wheel/venv/bin/pip uninstall --quiet --yes markethall
	build/wheel/venv/bin/pip install --quiet --constraint constraints.txt git+file://$(CURDIR)@$$(git rev-parse HEAD)
	$(DEMO_ELSEWHERE)

# Static tools cannot follow setuptools' package-dir table, so they read this tree of links.
tree:
	rm -rf $(TREE) && mkdir -p $(TREE)
	ln -s $(abspath $(FOLDERS) $(filter-out %/__pycache__,$(wildcard markethall/*))) $(TREE)/
