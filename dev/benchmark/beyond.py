"""Reuse against `dbt build`, and the gate against `inline`."""

from pathlib import Path

from dev.benchmark import dags
from dev.benchmark.bench import OUR_BIN, Bench, typical
from dev.benchmark.command_line import small_project
from dev.benchmark.in_airflow import airflow_with, finished_run, wall_time

SOURCES, ROWS = 10, 1_000_000
_SOURCE = """\
      - name: events_{n}
        config: {{loaded_at_field: loaded_at, meta: {{every_write_moves_loaded_at: true}}}}
"""
_TESTS = "  - {{name: {name}, columns: [{{name: id, data_tests: [unique, not_null]}}]}}\n"


def _project(bench: Bench) -> Path:
    """Over each source: a view, two tables of rows, and seven of totals."""
    files, tested = {}, []
    for n in range(SOURCES):
        files[f"models/stg_{n}.sql"] = f"select * from {{{{ source('raw', 'events_{n}') }}}}"
        tables = {
            f"rows_{n}": f"select *, amount * 1.2 as gross from {{{{ ref('stg_{n}') }}}}",
            f"large_{n}": f"select * from {{{{ ref('rows_{n}') }}}} where amount > 500",
        }
        for k in range(7):
            parent = ("stg", "rows", "large")[k % 3]
            tables[f"totals_{n}_{k}"] = (
                f"select account % {100 * (k + 1)} as id, count(*) as n, sum(amount) as amount "
                f"from {{{{ ref('{parent}_{n}') }}}} group by 1"
            )
        for name, sql in tables.items():
            files[f"models/{name}.sql"] = "{{ config(materialized='table') }}\n" + sql
        tested += tables
    sources = "".join(_SOURCE.format(n=n) for n in range(SOURCES))
    files["models/sources.yml"] = f"sources:\n  - name: raw\n    tables:\n{sources}"
    files["models/tests.yml"] = "models:\n" + "".join(_TESTS.format(name=name) for name in tested)
    return small_project(bench, "reuse", files)


def reuse_and_gate(bench: Bench) -> None:
    project = _project(bench)
    bench.new_warehouses()
    bench.sql("create schema raw")
    for n in range(SOURCES):
        bench.sql(f"""create table raw.events_{n} as
            select n as id, n % 5000 as account, n % 1000 as amount, now() as loaded_at
            from generate_series(1, {ROWS}) n""")
    bench.sql("vacuum analyze")

    def build(engine: str, flag: str = "") -> float:
        bench.sql("checkpoint")  # or a run pays for the writes of the one before
        return bench.command(engine, project, f"build {flag}").seconds

    def after_a_change() -> float:
        bench.sql("update raw.events_0 set amount = amount + 1, loaded_at = now() where id < 1000")
        return build("ours", "--reuse")

    build("ours")  # so that every timed run replaces tables that exist
    theirs = typical(lambda: build("dbt"))
    bench.faster("`reuse`, first run", build("ours", "--reuse"), "dbt", theirs, None)
    bench.faster("`reuse`, 1 source in 10 changed", typical(after_a_change), "dbt", theirs, 3)
    unchanged = typical(lambda: build("ours", "--reuse"))
    bench.faster("`reuse`, nothing changed", unchanged, "dbt", theirs, 20)
    with airflow_with(bench, OUR_BIN) as airflow:

        def dag_run(dag_id: str, tests: str, **more: object) -> float:
            bench.sql("checkpoint")
            source = dags.ours(dag_id, project, tests, **more)
            return wall_time(finished_run(airflow, dag_id, source))

        reused = dag_run("reuse", "inline", reuse=True)
        inline, gate = dag_run("inline", "inline"), dag_run("gate", "gate")
    bench.faster("`reuse` in Airflow, nothing changed", reused, "without it", inline, None)
    bench.within("`gate` in Airflow", gate, "`inline`", inline, 1.15)
    bench.sql(f"drop database {bench.database}", "postgres")
    bench.new_warehouses()
