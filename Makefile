PYTHON ?= python3
PORT ?= 8080
BIN := .venv/bin
# Without bytecode on disk, every Airflow process starts several times slower.
unexport PYTHONDONTWRITEBYTECODE

define environment
	$(PYTHON) -m venv --without-pip $(@D)
	$(BIN)/uv pip install --quiet --python $(@D) --compile-bytecode $(1)
	@touch $@
endef

.PHONY: demo ui test lint faults integration oldest-airflow benchmark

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

integration: .venv-integration/ready
	.venv-integration/bin/pytest tests/integration/test_deployments.py $(ARGS)

oldest-airflow: .venv-oldest/ready .venv-dbt/ready
	.venv-oldest/bin/pytest -n 2 --dist loadgroup -rs $(ARGS)

benchmark: .venv/ready .venv-dbt/ready
	$(BIN)/python -m dev.benchmark $(ARGS)

.venv/ready: pyproject.toml dev/constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check uv
	$(BIN)/uv pip install --quiet --python .venv --compile-bytecode -c dev/constraints.txt -e '.[dev]'
	@touch $@

.venv-integration/ready: pyproject.toml | .venv/ready
	$(call environment,-e '.[dev]' -r dev/integration.txt)

.venv-oldest/ready: pyproject.toml dev/oldest-airflow.txt | .venv/ready
	$(call environment,-e '.[dev]' -r dev/oldest-airflow.txt)

# dbt is only ever an oracle for tests, in an environment of its own.
.venv-dbt/ready: dev/dbt-oracle.txt | .venv/ready
	$(call environment,-r dev/dbt-oracle.txt)
