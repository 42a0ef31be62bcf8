# Needs only python3 and make: uv fetches the rest into .venv.

# pyenv's interpreters come last on the path, for machines where python3 is older than 3.12
# and uv cannot download a newer one.
PYENV_BINS := $(wildcard $(or $(PYENV_ROOT),$(HOME)/.pyenv)/versions/3.1[2-9]*/bin)
export PATH := $(PATH)$(subst $() :,:,$(foreach bin,$(PYENV_BINS),:$(bin)))

UV := $(or $(shell command -v uv),.tools/bin/uv)
BIN := .venv/bin

.PHONY: demo test lint bench sweeps peers site setup

demo: setup
	$(BIN)/jeffreys demo

test: lint
	$(BIN)/pytest -n 2 --dist loadfile

lint: setup
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

# These two need R and its peers, and rewrite the tables of docs/performance.md, which lists them.
MINUTES ?= 34

bench: peers
	$(BIN)/python -m benchmarks.run timing --minutes $(MINUTES)

sweeps: peers
	$(BIN)/python -m benchmarks.run accuracy

peers: | $(UV)
	$(UV) sync --locked --inexact --quiet --group benchmarks

site: setup
	$(BIN)/sphinx-build --quiet --fail-on-warning docs site
	@echo Open site/index.html

setup: | $(UV)
	$(UV) sync --locked --inexact --quiet

.tools/bin/uv:
	python3 -m pip install --quiet --target .tools uv
