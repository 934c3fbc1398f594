# A .venv that was left half made would pass for a whole one.
.DELETE_ON_ERROR:

PYTHON ?= python3
# The extras of pyproject.toml to install. rpy2 is added wherever R is.
EXTRAS ?= dev
PYTEST_OPTIONS ?=
IMAGES ?= python r deep

BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --constraint constraints.txt
INSTALLED := .venv/installed-$(EXTRAS)

DEEP := $(CURDIR)/.venv-deep

.PHONY: demo test test-deep install lint docs schema images

demo: demo/study.h5ad $(BIN)/scverdict
	@if { command -v nextflow || command -v mvn; } > /dev/null && tools/nextflow -v > /dev/null; then \
		set -x; tools/nextflow run . -work-dir demo/work --input $< --outdir demo/results \
			--condition group --reference control --donor donor --cell_type cell_type; \
	else \
		echo "Nextflow cannot be run here (it needs Java 17, and nextflow or Maven), so the scverdict command does the same job."; \
		set -x; $(BIN)/scverdict analyze $< --outdir demo/results \
			--condition group --reference control --donor donor --cell-type cell_type; \
	fi

demo/study.h5ad: | $(BIN)/scverdict
	$(BIN)/scverdict simulate donors --set cell_types=2 --set control_donors=6 --set case_donors=6 \
		--set genes=1000 --output $@ > /dev/null

test: install
	$(BIN)/python -m pytest $(PYTEST_OPTIONS)

# scVI and scGen, in an environment of their own: PyPI's torch brings gigabytes of CUDA, and conda-forge's none.
test-deep: $(DEEP)/installed
	$(DEEP)/bin/python -c 'import scvi'
	$(DEEP)/bin/python -m pytest tests/correct/test_extras.py -k 'not scanorama'

$(DEEP)/installed: pyproject.toml constraints.txt
	micromamba create --quiet --yes --prefix $(DEEP) --override-channels --channel conda-forge python=3.11 pip \
		"pytorch-cpu=$$(sed -n 's/^torch==//p' constraints.txt)"
	$(DEEP)/bin/python -m pip install --quiet --constraint constraints.txt --editable '.[deep]' pytest
	@touch $@

install: $(INSTALLED)
	@if command -v R > /dev/null && ! $(BIN)/python -c 'import rpy2' 2> /dev/null; then \
		$(PIP) rpy2 || echo "rpy2 could not be built, so --engine r and its tests are left out."; \
	fi

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' || \
		{ echo "scverdict needs Python 3.11 or later. Name one, as in: make demo PYTHON=python3.12"; exit 1; }
	$(PYTHON) -m venv .venv

# The package alone, which is all that the demo needs.
$(BIN)/scverdict: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing scverdict into .venv, which can take a few minutes."
	$(PIP) --editable .

$(INSTALLED): pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing scverdict and its tools into .venv, which can take a few minutes."
	$(PIP) --editable '.[$(EXTRAS)]'
	@touch $@

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	tools/lint-nextflow

docs: $(INSTALLED)
	$(BIN)/sphinx-build --quiet --fail-on-warning docs site
	@echo "Open site/index.html"

schema: $(INSTALLED)
	$(BIN)/python -m scverdict.pipeline.parameters > nextflow_schema.json

images:
	containers/build $(IMAGES)
