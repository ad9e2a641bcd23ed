# Variables may be set on the command line: make gan SIGMA=2.0 EXPERIMENT=tags
EXPERIMENT = clotho
DATA = data
OUT = runs/$(basename $(notdir $(EXPERIMENT)))
SIGMA =
LAMBDA =
RECIPE =
DEVICES =
SWEEP =
JOBS = 1
EXTRAS =
ARGS =
PYTHON = python3
VENV = .venv
PINS = constraints.txt
# cpu or cu126 takes torch and torchaudio from that index of PyTorch's. The environment remembers the choice.
TORCH = $(patsubst $(VENV)/.torch-%,%,$(wildcard $(VENV)/.torch-*))
TORCH_INDEX = https://download.pytorch.org/whl/$(TORCH)

BIN = $(VENV)/bin
quoted = '$(subst ','\'',$(1))'
option = $(if $(2),--$(1)=$(call quoted,$(2)))
# The pinned torch has no build for a later Python.
TOO_NEW = $(shell $(BIN)/python -c 'import sys; print("yes" if sys.version_info >= (3, 15) else "")' 2>/dev/null)
UNPINNED = $(info constraints.txt is for Python 3.11 to 3.14, so this one gets the newest releases)
# Another build of torch needs other NVIDIA packages, and its index may lack the pinned release.
TORCH_AND_ITS_PARTS = ^(torch==|torchaudio==|triton==|nvidia-|cuda-)
PINS_BESIDE_TORCH = $(VENV)/pins-beside-torch.txt
TORCH_LIMIT = $(if $(TOO_NEW),,$(if $(PINS),$(shell sed -n 's/^torch==\([^ ;]*\).*/<=\1/p' $(PINS))))
PIN_FILE = $(if $(and $(TORCH),$(PINS)),$(PINS_BESIDE_TORCH),$(PINS))
PIP_INSTALL = $(BIN)/pip install $(if $(TOO_NEW),$(UNPINNED),$(call option,constraint,$(PIN_FILE)))
PLACES = $(call quoted,$(EXPERIMENT)) $(call option,data-root,$(DATA)) $(call option,out,$(OUT))
SETTINGS = $(call option,trainer.devices,$(DEVICES)) $(ARGS)
DIALS = $(call option,sigma,$(SIGMA)) $(call option,lambda,$(LAMBDA)) $(call option,recipe,$(RECIPE))

.DEFAULT_GOAL := help
.PHONY: help install lock demo general data pretrain gan evaluate sweep study doctor metrics bench test lint format

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z]+:.*## /{printf "  make %-9s %s\n", $$1, $$2}' $(MAKEFILE_LIST)
	@echo 'Variables: EXPERIMENT DATA OUT SIGMA LAMBDA RECIPE DEVICES SWEEP JOBS EXTRAS PINS TORCH ARGS'

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "divcap needs Python 3.11 or later: set PYTHON=")'
	$(PYTHON) -m venv --without-pip $(VENV)

$(BIN)/pip: | $(BIN)/python
	$(BIN)/python -m ensurepip --default-pip >/dev/null || $(PYTHON) -m pip --python $(BIN)/python install -q pip

# Both come from one index, since PyPI's torchaudio loads only beside PyPI's torch.
$(VENV)/.torch-$(TORCH): | $(BIN)/pip
	$(BIN)/pip install --force-reinstall --index-url $(TORCH_INDEX) 'torch$(TORCH_LIMIT)' torchaudio
	@rm -f $(VENV)/.torch-*
	@touch $@

$(VENV)/.installed: pyproject.toml $(PINS) $(if $(TORCH),$(VENV)/.torch-$(TORCH)) | $(BIN)/pip
	$(if $(and $(TORCH),$(PINS)),grep -Ev '$(TORCH_AND_ITS_PARTS)' $(PINS) >$(PINS_BESIDE_TORCH))
	$(PIP_INSTALL) -e .
	@[ -e $(BIN)/lightning ] || ln -s divcap $(BIN)/lightning
	@touch $@

$(VENV)/.installed-dev: $(VENV)/.installed
	$(PIP_INSTALL) -e '.[dev,hf,serve]'
	@touch $@

# Without the pins, which may be what needs mending.
$(BIN)/uv: | $(BIN)/pip
	$(BIN)/pip install 'uv>=0.9'

install: $(VENV)/.installed ## Create .venv and install divcap; EXTRAS=hf,serve adds the optional parts, and TORCH=cpu saves 4 GB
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

sweep: install ## Run SWEEP (sigma_lambda) locally, JOBS trials at a time
	$(BIN)/divcap sweep $(PLACES) $(call option,sweep,$(SWEEP)) --jobs=$(JOBS) $(SETTINGS)

study: OUT = runs/$(basename $(notdir $(EXPERIMENT)))-study
study: install ## Train and write up the paper's tables, or another SWEEP
	$(BIN)/divcap study $(PLACES) $(call option,sweep,$(SWEEP)) --jobs=$(JOBS) $(SETTINGS)

doctor: install ## Report what is installed and what is missing
	$(BIN)/divcap doctor $(call option,data-root,$(DATA))

metrics: install ## Install what the flaw judge, METEOR, SPICE and FENSE need
	$(PIP_INSTALL) -e '.[hf]'
	$(BIN)/divcap install-metrics $(ARGS)

bench: $(VENV)/.installed-dev ## Time divcap beside plain implementations and Google's interpreter
	$(BIN)/python -m benchmarks $(ARGS)

# xdist would put the files with the fewest tests last, and some of those are the slowest.
test: $(VENV)/.installed-dev ## Run the tests
	$(BIN)/pytest -n auto --maxprocesses 4 --dist loadfile --no-loadscope-reorder $(ARGS)

lint: $(VENV)/.installed-dev ## Check the style, the types and the layers
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: $(VENV)/.installed-dev ## Format the code
	$(BIN)/ruff format .
	$(BIN)/ruff check --fix .
