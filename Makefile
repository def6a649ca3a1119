PYTHON ?= python3
BIN := "$(CURDIR)/.venv/bin"
VERSION := -c 'import sys; print("%d.%d" % sys.version_info[:2])'
IS_SUPPORTED := -c 'import sys; sys.exit(sys.version_info < (3, 11))'
IS_USABLE := $(BIN)/python $(IS_SUPPORTED) && $(BIN)/python -c 'import pip'

.PHONY: run test lint types environment

run: environment
	$(BIN)/python app.py

test: environment
	$(BIN)/python -m pytest -n 2 --dist loadfile

lint: environment
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports --no-cache

# The checkout is the package, so mypy needs to see it under the package's name.
types: environment
	folder=$$(mktemp -d) && ln -s "$(CURDIR)" "$$folder/registra" && cd "$$folder" && \
	$(BIN)/mypy --config-file registra/pyproject.toml --cache-dir "$(CURDIR)/.mypy_cache" \
		-p registra.core -p registra.gui -p registra.cli -p registra.benchmarks -m registra.app; \
	status=$$?; rm -r "$$folder"; exit $$status

# A finished .venv is kept, unless PYTHON is given and is another version. An unfinished or broken
# one is mended, and is first emptied if another version of Python made it.
environment:
	@wanted=$$($(PYTHON) $(VERSION) 2>/dev/null); made_by=$$($(BIN)/python $(VERSION) 2>/dev/null); \
	if [ -f .venv/installed ] && ($(IS_USABLE)) 2>/dev/null && \
		{ [ "$(origin PYTHON)" = file ] || [ "$$wanted" = "$$made_by" ]; }; then exit 0; fi; \
	if ! $(PYTHON) $(IS_SUPPORTED) 2>/dev/null; then \
		echo "Registra needs Python 3.11 or later, but $(PYTHON) is $${wanted:-not found}." >&2; \
		echo "Install a newer one and name it, as in: make run PYTHON=python3.13" >&2; \
		exit 1; \
	fi; \
	echo "Setting up .venv with Python $$wanted."; \
	rm -f .venv/installed; \
	$(PYTHON) -m venv $$([ "$$wanted" = "$$made_by" ] || echo --clear) .venv
	@$(MAKE) --no-print-directory --silent .venv/installed

.venv/installed: pyproject.toml constraints.txt
	$(BIN)/python -m pip install -c constraints.txt -e ".[dev,microscopy,cluster]" || { \
		echo "The install failed. Try again or, if a package has no build for this Python," >&2; \
		echo "name another, as in: make run PYTHON=python3.13" >&2; \
		exit 1; }
	touch $@
