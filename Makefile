# Each target sets up .venv first. Needs Python 3.11 or newer.
PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lab lint bench

demo: .venv/.base
	$(BIN)/wlmkit report data/synapse/requests.csv data/synapse/sessions.csv \
		--config data/synapse/wlm.sql --level DW1000c --what-if data/synapse/change.sql

test: .venv/.test
	$(BIN)/pytest --nbval -n auto --maxprocesses 4 --dist loadfile
	NUMBA_BOUNDSCHECK=1 NUMBA_CACHE_DIR=.venv/bounds $(BIN)/pytest -q tests/engine tests/front/test_front_metrics.py tests/reading/test_long_files.py

lab: .venv/.base
	$(BIN)/wlmkit lab .

lint: .venv/.lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

bench: .venv/.bench
	$(BIN)/python -m benchmarks

.venv/.base: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/.%: .venv/.base
	$(BIN)/pip install --quiet --editable ".[$*]"
	touch $@
