PYTHON ?= python3
BIN := .venv/bin
# Only a GPU has a use for PyCUDA, cuBLAS and cuFFT.
GPU := $(shell nvidia-smi -L 2>/dev/null | grep -q '^GPU' && echo yes)
# The benchmarks also time kernels in PyTorch and Triton.
PEERS := $(if $(filter bench results,$(MAKECMDGOALS)),$(GPU:yes=,python-tests))
EXTRAS := dev,slurm,tune$(GPU:yes=,libraries)$(PEERS)
INSTALLED := .venv/installed-$(EXTRAS)

.PHONY: run test lint bench results install

run: $(INSTALLED)
	$(BIN)/python -m runner kernel=sort_8 size=128M stream=true

# The tests start hundreds of processes, and under PYTHONDONTWRITEBYTECODE each would compile the package again.
test: $(INSTALLED)
	$(BIN)/python -m compileall -q runner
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
	$(if $(GPU),$(BIN)/python -c 'import pycuda.driver; import cuda.bindings' 2>/dev/null || $(BIN)/python -m runner install-pycuda)
	touch $@
