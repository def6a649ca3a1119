PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin

.PHONY: run test lint types

run: .venv/installed
	$(BIN)/python app.py

test: .venv/installed
	$(BIN)/python -m pytest

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .

# The checkout is the package, so mypy needs to see it under the package's name.
types: .venv/installed
	folder=$$(mktemp -d) && ln -s "$(CURDIR)" "$$folder/registra" && cd "$$folder" && \
	$(BIN)/mypy --config-file registra/pyproject.toml --cache-dir "$(CURDIR)/.mypy_cache" \
		-p registra.core -p registra.gui -p registra.cli -p registra.benchmarks -m registra.app; \
	status=$$?; rm -r "$$folder"; exit $$status

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install -c constraints.txt -e ".[dev,microscopy,cluster]"
	touch $@
