PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PYTEST := OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile

.PHONY: demo test test-slow lint install

demo: install
	$(BIN)/wurl run

test: install
	$(PYTEST) -m "not slow"

test-slow: install
	$(PYTEST) -m slow

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	cd .typing && $(abspath $(BIN))/lint-imports ../pyproject.toml --no-cache

install: $(VENV)/installed

$(VENV)/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	@# Without labmaze, which has no build for this Python, and without OpenVINO's telemetry.
	$(BIN)/pip install --quiet --constraint constraints.txt --no-deps dm_control openvino
	touch $@
