PYTHON ?= python3
BIN := .venv/bin
# PyCUDA builds only beside a CUDA toolkit, so it is installed only where there is a GPU to use it on.
EXTRAS := dev,slurm,tune$(shell nvidia-smi -L 2>/dev/null | grep -q '^GPU' && echo ,cuda)
INSTALLED := .venv/installed-$(EXTRAS)
export PATH := $(PATH):$(or $(CUDA_HOME),/usr/local/cuda)/bin

.PHONY: run test lint bench results install

run: $(INSTALLED)
	$(BIN)/python -m runner kernel=sort_8 size=128M stream=true

test: $(INSTALLED)
	$(BIN)/python -m pytest -n auto --maxprocesses 8 --dist worksteal

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(INSTALLED)
	$(BIN)/python -m benchmarks.speed

results: $(INSTALLED)
	$(BIN)/python -m benchmarks.publish

install: $(INSTALLED)

$(INSTALLED): pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or newer is needed: try make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable '.[$(EXTRAS)]'
	touch $@
