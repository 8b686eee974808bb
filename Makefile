PYTHON ?= python3
BIN := .venv/bin
DATA ?= ../shared/data

.PHONY: demo test lint broker docs bench model

demo: .venv/.plain
	$(BIN)/streamdetect demo

test: lint
	$(BIN)/pytest -n 5 --dist loadgroup --no-loadscope-reorder

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

broker: .venv/.plain
	$(BIN)/pip install --quiet testcontainers
	$(BIN)/python -m tests.broker

bench: .venv/.dev
	$(BIN)/python -m benchmarks.speed

model: .venv/.dev
	$(BIN)/python -m training $(DATA)

docs: .venv/.dev
	$(BIN)/python docs/generate.py
	$(BIN)/python -m deploy.grafana

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/.plain: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/.dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@ .venv/.plain
