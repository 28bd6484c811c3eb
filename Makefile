PYTHON ?= python3
PORT ?= 8080
BIN := .venv/bin
# Without bytecode on disk, every Airflow process starts several times slower.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo ui test lint faults benchmark

demo: .venv/ready
	@$(BIN)/python -m dev.demo

ui: .venv/ready
	@$(BIN)/python -m dev.demo --ui $(PORT)

test: .venv/ready .venv-dbt/ready
	$(BIN)/pytest -n 2 --dist loadgroup -rs $(ARGS)

lint: .venv/ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

faults: .venv/ready
	$(BIN)/python -m tests.faults.run --faults 600 $(ARGS)

benchmark: .venv/ready .venv-dbt/ready
	$(BIN)/python -m dev.benchmark $(ARGS)

.venv/ready: pyproject.toml dev/constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check uv
	$(BIN)/uv pip install --quiet --python .venv --compile-bytecode -c dev/constraints.txt -e '.[dev]'
	@touch $@

# dbt is only ever an oracle for tests, in an environment of its own.
.venv-dbt/ready: dev/dbt-oracle.txt | .venv/ready
	$(PYTHON) -m venv --without-pip .venv-dbt
	$(BIN)/uv pip install --quiet --python .venv-dbt --compile-bytecode -r dev/dbt-oracle.txt
	@touch $@
