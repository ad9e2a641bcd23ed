# Variables may be set on the command line: make gan SIGMA=2.0 EXPERIMENT=tags
EXPERIMENT = clotho
DATA = data
OUT = runs/$(basename $(notdir $(EXPERIMENT)))
SIGMA =
LAMBDA =
RECIPE =
DEVICES =
SWEEP = sigma_lambda
JOBS = 1
EXTRAS =
ARGS =
PYTHON = python3
VENV = .venv
PINS = constraints.txt

BIN = $(VENV)/bin
quoted = '$(subst ','\'',$(1))'
option = $(if $(2),--$(1)=$(call quoted,$(2)))
# The pinned torch has no build for a later Python.
TOO_NEW = $(shell $(BIN)/python -c 'import sys; print("yes" * (sys.version_info >= (3, 15)))' 2>/dev/null)
UNPINNED = $(info constraints.txt is for Python 3.11 to 3.14, so this one gets the newest releases)
PIP_INSTALL = $(BIN)/pip install $(if $(TOO_NEW),$(UNPINNED),$(call option,constraint,$(PINS)))
PLACES = $(call quoted,$(EXPERIMENT)) $(call option,data-root,$(DATA)) $(call option,out,$(OUT))
SETTINGS = $(call option,trainer.devices,$(DEVICES)) $(ARGS)
DIALS = $(call option,sigma,$(SIGMA)) $(call option,lambda,$(LAMBDA)) $(call option,recipe,$(RECIPE))

.DEFAULT_GOAL := help
.PHONY: help install lock demo general data pretrain gan evaluate sweep study doctor metrics bench test lint format

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z]+:.*## /{printf "  make %-9s %s\n", $$1, $$2}' $(MAKEFILE_LIST)
	@echo 'Variables: EXPERIMENT DATA OUT SIGMA LAMBDA RECIPE DEVICES SWEEP JOBS EXTRAS PINS ARGS'

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "divcap needs Python 3.11 or later: set PYTHON=")'
	$(PYTHON) -m venv --without-pip $(VENV)

$(BIN)/pip: | $(BIN)/python
	$(BIN)/python -m ensurepip --default-pip >/dev/null || $(PYTHON) -m pip --python $(BIN)/python install -q pip

$(VENV)/.installed: pyproject.toml $(PINS) | $(BIN)/pip
	$(PIP_INSTALL) -e .
	@[ -e $(BIN)/lightning ] || ln -s divcap $(BIN)/lightning
	@touch $@

$(VENV)/.installed-dev: $(VENV)/.installed
	$(PIP_INSTALL) -e '.[dev,hf,serve]'
	@touch $@

# Without the pins, which may be what needs mending.
$(BIN)/uv: | $(BIN)/pip
	$(BIN)/pip install 'uv>=0.9'

install: $(VENV)/.installed ## Create .venv and install divcap; EXTRAS=hf,serve adds the optional parts
	$(if $(EXTRAS),$(PIP_INSTALL) -e '.[$(EXTRAS)]')

lock: | $(BIN)/uv ## Bring constraints.txt up to date with pyproject.toml; ARGS=--upgrade takes the newest releases
	$(BIN)/uv pip compile pyproject.toml --all-extras --universal --python-version 3.11 --no-annotate \
		--custom-compile-command 'make lock' --quiet --output-file constraints.txt $(ARGS)

demo: EXPERIMENT = demo
demo: install ## Train all four stages on synthetic scenes, in minutes
	$(BIN)/divcap run $(PLACES) --report $(SETTINGS)

general: EXPERIMENT = general
general: install ## Retrain the built-in model from AudioCaps' and Clotho's captions (110 MB, no audio)
	$(BIN)/divcap run $(PLACES) $(DIALS) $(SETTINGS)

data: install ## Download Clotho and the CNN10 weights (3 MB of tags with EXPERIMENT=tags)
	$(BIN)/divcap data $(call option,data-root,$(DATA)) $(if $(filter tags tags_full,$(EXPERIMENT)),--tags) $(if $(filter general,$(EXPERIMENT)),--general) $(ARGS)

pretrain: install ## Train the generator, the discriminator and the semantic evaluator
	$(BIN)/divcap run $(PLACES) --pretrain-only $(SETTINGS)

gan: install ## Train adversarially, in a folder named for SIGMA, LAMBDA and RECIPE
	$(BIN)/divcap run $(PLACES) --trial $(DIALS) $(SETTINGS)

evaluate: install ## Test every trained model of the experiment, and print one table
	$(BIN)/divcap evaluate $(call quoted,$(OUT)) $(if $(filter-out file,$(origin DATA)),$(call option,data-root,$(DATA))) $(SETTINGS)

sweep: install ## Run SWEEP locally, JOBS trials at a time
	$(BIN)/divcap sweep $(PLACES) $(call option,sweep,$(SWEEP)) --jobs=$(JOBS) $(SETTINGS)

study: OUT = runs/$(basename $(notdir $(EXPERIMENT)))-study
study: install ## Reproduce the paper's tables with controls, JOBS runs at a time
	$(BIN)/divcap study $(PLACES) --jobs=$(JOBS) $(SETTINGS)

doctor: install ## Report what is installed and what is missing
	$(BIN)/divcap doctor $(call option,data-root,$(DATA))

metrics: install ## Install what the flaw judge, METEOR, SPICE and FENSE need
	$(PIP_INSTALL) -e '.[hf]'
	$(BIN)/divcap install-metrics $(ARGS)

bench: $(VENV)/.installed-dev ## Time divcap beside plain implementations and Google's interpreter
	$(BIN)/python -m benchmarks $(ARGS)

test: $(VENV)/.installed-dev ## Run the tests
	$(BIN)/pytest -n auto --maxprocesses 4 --dist loadfile $(ARGS)

lint: $(VENV)/.installed-dev ## Check the style, the types and the layers
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: $(VENV)/.installed-dev ## Format the code
	$(BIN)/ruff format .
	$(BIN)/ruff check --fix .
