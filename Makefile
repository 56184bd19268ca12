PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint

demo: .venv/runtime
	$(BIN)/autotune tune rgba_split

test: .venv/runtime .venv/extra-test
	$(BIN)/pytest -q -n 2

lint: .venv/extra-lint
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

.venv/package: pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable .
	@touch $@

# An installed driver if there is one, else Intel's CPU runtime. Where neither works, the last
# command says what to install.
.venv/runtime: .venv/package
	$(BIN)/autotune devices >/dev/null 2>&1 || $(BIN)/pip install --quiet --editable '.[cpu]'
	@$(BIN)/autotune devices >/dev/null
	@touch $@

.venv/extra-%: .venv/package
	$(BIN)/pip install --quiet --editable '.[$*]'
	@touch $@
