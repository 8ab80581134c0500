# `make demo`, `make test` and `make quick` each do their own set-up. That includes redis-server, if it is missing.
PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed
# Files go in their own order, since by their number of tests the long drills would come last and leave cores idle.
PYTEST := OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile --no-loadscope-reorder

.PHONY: install redis demo test quick lint

install: $(INSTALLED)

redis:
	@command -v redis-server >/dev/null || .ci/install-redis

demo: $(INSTALLED) redis
	$(BIN)/shunter demo

test: $(INSTALLED) redis
	$(PYTEST)

quick: $(INSTALLED) redis
	$(PYTEST) -m "not slow"

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(INSTALLED): pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Shunter needs Python 3.11 or later: make PYTHON=python3.12")'
	@echo "Installing Shunter and its pinned dependencies into .venv. This takes a few minutes, once."
	@[ "$$(uname)" != Linux ] || echo "To avoid several GB of CUDA, see the note on torch in README.md."
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@
