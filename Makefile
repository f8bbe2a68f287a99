PYTHON ?= python3
VENV ?= .venv
OLDEST ?= .venv-oldest
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt
UV := $(BIN)/python -m uv --quiet

.PHONY: demo test test-oldest lint install text-model

demo: install
	$(BIN)/hyperbench run toy --method pcl

install: $(VENV)/installed

# One thread a worker: the workers already fill the cores.
test: $(VENV)/installed-dev
	OMP_NUM_THREADS=1 $(BIN)/python -m pytest --numprocesses auto --maxprocesses 4 --dist worksteal

# The tests of `encode` skip without it, since no test reaches the model hub.
text-model: $(VENV)/installed-dev
	$(BIN)/python -c "from hyperbench.nn.language_model import LanguageModel; LanguageModel.find('all-MiniLM-L6-v2')"

# The oldest versions that pyproject.toml allows, with the newest test tools that accept them.
test-oldest: $(OLDEST)/installed
	OMP_NUM_THREADS=1 $(OLDEST)/bin/python -m pytest $(TESTS)

$(OLDEST)/installed: pyproject.toml | $(VENV)/installed-dev
	$(UV) venv --allow-existing --python $(BIN)/python $(OLDEST)
	$(UV) pip compile --python $(OLDEST) --resolution lowest-direct --extra pyg --no-header --no-annotate \
		--upgrade --output-file $(OLDEST)/versions.txt pyproject.toml
	$(UV) pip install --python $(OLDEST) --constraint $(OLDEST)/versions.txt --editable '.[dev]'
	touch $@

lint: $(VENV)/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports
	$(BIN)/mypy

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/installed: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable .
	touch $@

$(VENV)/installed-dev: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable '.[dev]'
	touch $@ $(VENV)/installed
