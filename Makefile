# The Python of .python-version if it is installed, and otherwise python3. That is run from /, since
# pyenv's python3 fails in a directory whose .python-version is not installed.
PRINT_EXECUTABLE := -c 'import sys; print(sys.executable)'
PYTHON ?= $(shell python$$(cat .python-version) $(PRINT_EXECUTABLE) 2>/dev/null || (cd / && python3 $(PRINT_EXECUTABLE)))
VENV := .venv
BIN := $(VENV)/bin
INSTALLED := $(VENV)/.installed

.PHONY: demo results test test-statistics quick bench gpu gpu-simulated miniature full-size lint docs digests install

demo: $(INSTALLED)
	$(BIN)/beyondtask run --configfile config/config.yaml $(FLAGS)
	@echo && cat results/demo/report/scoreboard.txt

results: $(INSTALLED)
	$(BIN)/beyondtask results

test: $(INSTALLED)
	$(BIN)/pytest -n 2 --dist loadfile --no-loadscope-reorder -m "not statistics"

test-statistics: $(INSTALLED)
	$(BIN)/pytest -n 2 -m statistics

quick: $(INSTALLED)
	$(BIN)/pytest -n 2 --dist loadfile -m "not slow and not statistics"

bench: $(INSTALLED)
	$(BIN)/python -m benchmarks
	$(BIN)/python -m benchmarks.budget

gpu: $(INSTALLED)
	$(BIN)/python -m benchmarks.gpu

gpu-simulated: $(INSTALLED)
	CUDA_VISIBLE_DEVICES= $(BIN)/pytest -n 2 -p tests.training.simulated_gpu -m "cuda and not real_card"

miniature: $(INSTALLED)
	$(BIN)/python -m tests.thesis.miniature results/miniature

full-size: $(INSTALLED)
	$(BIN)/python -m tests.thesis.full_size results/full-size

lint: $(INSTALLED)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/python -m beyondtask.store.shipped --check
	PATH="$(abspath $(BIN)):$$PATH" snakefmt --check Snakefile workflow/rules
	$(BIN)/snakemake --lint

docs: results
	$(BIN)/python -m beyondtask.reference.results
	$(BIN)/python -m beyondtask.reference.page
	$(BIN)/snakemake --rulegraph | $(BIN)/python -m beyondtask.reference.rules | dot -Tsvg >docs/rules.svg

digests: $(INSTALLED)
	$(BIN)/python -m beyondtask.store.shipped

install: $(INSTALLED)

$(INSTALLED): pyproject.toml envs/constraints.txt .python-version
	@"$(PYTHON)" envs/check_prerequisites.py
	@# An environment of another Python version cannot be upgraded in place.
	"$(PYTHON)" -m venv $$([ "$$($(BIN)/python -V 2>&1)" = "$$("$(PYTHON)" -V)" ] || echo --clear) $(VENV)
	$(BIN)/python -m pip install --constraint envs/constraints.txt --editable '.[dev]'
	touch $@
