PYTHON ?= python3
# A requirement for pip, such as torch==2.13.0, to install before anything else asks for PyTorch.
TORCH ?=
BIN := .venv/bin
# `make demo QUESTION="..."` passes the question as text, whatever characters it holds.
override QUESTION := $(value QUESTION)
export QUESTION

.PHONY: demo demo-llamaindex demo-threshold demo-traffic test test-fast test-lowest lint docs

demo: .venv/demo
	$(BIN)/python examples/langchain_rag.py $${QUESTION:+"$$QUESTION"}

demo-llamaindex: .venv/demo
	$(BIN)/python examples/llamaindex_rag.py $${QUESTION:+"$$QUESTION"}

demo-threshold: .venv/demo
	$(BIN)/python examples/calibrate.py

demo-traffic: .venv/demo
	$(BIN)/python examples/traffic.py

test: .venv/dev
	$(BIN)/python -m pytest

test-fast: .venv/dev
	$(BIN)/python -m pytest -q -m "not model and not server and not slow"

# The tests of a built wheel, on the oldest versions that pyproject.toml allows, without PyTorch.
# What is left out needs a package that is not installed there, or, as Gemini's older client does,
# speaks gRPC, which the tests' server does not.
LOWEST := .venv/lowest
LOWEST_EXTRAS := $(addprefix --extra ,langchain llamaindex openai parquet report sql)
LOWEST_IGNORES := test_docs.py interface wire conformance/test_telemetry.py \
	core/monitoring/review/test_review_page.py core/probes/test_probes.py \
	langchain_adapter/test_standard_suites.py
test-lowest: .venv/dev
	$(BIN)/uv venv -q --clear --python $(BIN)/python $(LOWEST)
	$(BIN)/uv pip compile -q --python $(LOWEST) --resolution lowest-direct --no-deps \
		pyproject.toml $(LOWEST_EXTRAS) --group lowest -o $(LOWEST)/pins.txt
	$(BIN)/uv pip install -q --python $(LOWEST) --refresh-package uqconf -r $(LOWEST)/pins.txt .
	$(LOWEST)/bin/pytest -q --disable-warnings $(addprefix --ignore=tests/,$(LOWEST_IGNORES)) \
		-m "not model and not slow and not newest" -k "not gemini"

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# mkdocstrings lays out signatures with the ruff that it finds on the path.
docs: .venv/dev
	PATH="$(CURDIR)/$(BIN):$$PATH" NO_MKDOCS_2_WARNING=1 mkdocs build

.venv/base:
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --upgrade pip
	$(if $(TORCH),$(BIN)/python -m pip install $(TORCH))
	touch $@

.venv/demo: pyproject.toml .venv/base
	$(BIN)/python -m pip install --editable ".[demo]"
	touch $@

# spaCy's English pipeline is not on PyPI. It comes from conda-forge where micromamba is at hand.
.venv/dev: pyproject.toml .venv/base
	$(BIN)/python -m pip install --editable ".[dev]"
	if command -v micromamba > /dev/null; then \
		rm -rf .venv/spacy && \
		micromamba create -q -y -p "$(CURDIR)/.venv/spacy" -c conda-forge --no-deps spacy-model-en_core_web_sm && \
		cp -R .venv/spacy/en_core_web_sm* "$$($(BIN)/python -c 'import site; print(site.getsitepackages()[0])')"; \
	else \
		$(BIN)/python -m spacy download en_core_web_sm; \
	fi
	touch $@ .venv/demo
