PYTHON ?= python3
BIN := .venv/bin
DATA ?= ../shared/data
# uv installs far faster than pip, but reads none of its settings. So it is told pip's index, if one is set.
PIP_INDEX = $${PIP_INDEX_URL:-$$($(BIN)/pip config get global.index-url 2>/dev/null)}
UV = index=$(PIP_INDEX); env $${index:+UV_DEFAULT_INDEX=$$index} $(BIN)/uv
# Tests start hundreds of processes, and each would compile its imports again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo quick test lint broker docs bench model

demo: .venv/.plain
	$(BIN)/streamdetect demo

quick: .venv/.quick
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/pytest --quick -q -n auto --dist loadgroup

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

.venv/.quick: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet uv
	$(UV) pip install --quiet --python $(BIN)/python --editable '.[dev]'
	touch $@ .venv/.plain

# PyPI's PyTorch brings 5 GB of CUDA. It is taken only where PyTorch's own index is out of reach.
.venv/.dev: .venv/.quick
	-export UV_HTTP_RETRIES=0; $(UV) pip install --quiet --python $(BIN)/python --torch-backend cpu torch 2>/dev/null
	$(UV) pip install --quiet --python $(BIN)/python --editable '.[train]'
	touch $@
