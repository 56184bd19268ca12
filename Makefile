PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test lint

demo: $(VENV)/runtime
	$(BIN)/autotune tune rgba_split

test: $(VENV)/runtime $(VENV)/extra-test
	$(BIN)/pytest -q -n 2

lint: $(VENV)/extra-lint
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

$(VENV)/package: pyproject.toml $(wildcard autotune/capturing/layer/c/*)
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed: make PYTHON=python3.11")'
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --editable .
	@touch $@

# An installed driver if there is one, else Intel's CPU runtime. Where neither works, the last
# command says what to install.
$(VENV)/runtime: $(VENV)/package
	$(BIN)/autotune devices >/dev/null 2>&1 || $(BIN)/pip install --quiet --editable '.[cpu]'
	@$(BIN)/autotune devices >/dev/null
	@touch $@

$(VENV)/extra-%: $(VENV)/package
	$(BIN)/pip install --quiet --editable '.[$*]'
	@touch $@
