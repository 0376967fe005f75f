PYTHON ?= python3
BIN := .venv/bin
# One thread a process: the work is spread over processes instead.
export OMP_NUM_THREADS := 1

.PHONY: setup demo test test-latest test-oldest test-databases lint docs

setup: .venv/.installed

.venv/.installed: requirements.txt pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --requirement requirements.txt
	$(BIN)/pip install --quiet --no-deps --no-build-isolation --editable .
	touch $@

demo: setup
	$(BIN)/python -m benchmarks.demo

test: setup
	$(BIN)/pytest --numprocesses 2 --quiet

# The newest Python on the PATH or in pyenv, with the newest of everything.
PYTHONS = $(wildcard $(addsuffix /python3.[1-9][0-9],$(subst :, ,$(PATH)) $(HOME)/.pyenv/versions/*/bin))
NEWEST_PYTHON ?= $(shell for python in $(PYTHONS); do \
	version=$$($$python -V 2>/dev/null) && echo "$$version $$python"; \
	done | sort -V | tail -1 | cut -d' ' -f3)

test-latest:
	$(NEWEST_PYTHON) -m venv --clear .venv-latest
	.venv-latest/bin/pip install --quiet ".[test]"
	.venv-latest/bin/pytest --numprocesses 2 --quiet

# Every lower bound in pyproject.toml, exactly. It needs Python 3.11.
test-oldest:
	$(PYTHON) -m venv --clear .venv-oldest
	.venv-oldest/bin/pip install --quiet ".[test]" \
		$$(sed -n '/^dependencies/,/^test/p' pyproject.toml | grep -o '[a-z_-]*>=[0-9.]*' | sed 's/>=/==/')
	.venv-oldest/bin/pytest --numprocesses 2 --quiet

# The servers come from conda-forge, unless SERVERS names a folder that has them.
SERVERS ?= .venv-databases/bin

.venv-databases/bin:
	micromamba create --yes --quiet --prefix $(CURDIR)/.venv-databases \
		--channel conda-forge postgresql mysql-server mysql-client

test-databases: setup $(SERVERS)
	$(BIN)/pip install --quiet psycopg2-binary pymysql
	tests/databases.sh $(SERVERS)

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: setup
	$(BIN)/mkdocs build --strict
