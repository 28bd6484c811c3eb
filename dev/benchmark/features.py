"""Each feature against dbt, on small and large inputs: as a command, and as a task's whole life."""

import shutil
from itertools import product
from pathlib import Path

from dev.benchmark import dags
from dev.benchmark.bench import OUR_BIN, Bench
from dev.benchmark.command_line import small_project
from dev.benchmark.in_airflow import airflow_with, dag_build, finished_run

NODES = ("append", "delete_insert", "merge", "microbatch", "snapshot", "unit_test")
SELECTORS = (
    *("+fct_19", "stg_0+", "@int_*", "tag:marts,path:models/marts/area_*", "fqn:staging"),
    *("config.materialized:incremental", "test_name:unique", "test_type:generic"),
    *("file:stg_0.sql", "package:synthetic", "resource_type:seed", "state:modified+"),
)
_WINDOW = "--event-time-start 2026-01-01 --event-time-end 2026-01-04"
# What packages do: dispatch, walk the graph, and ask the warehouse about columns.
_PACKAGE_LIKE = """
{% macro tidy(column) %}{{ return(adapter.dispatch('tidy')(column)) }}{% endmacro %}
{% macro default__tidy(column) %}{{ dbt.safe_cast(column.quoted, dbt.type_string()) }}{% endmacro %}
{% macro wide(relation) %}
  {% set models = graph.nodes.values() | selectattr('resource_type', 'eq', 'model') if execute %}
  select {{ (models or []) | list | length }} as models
  {% for column in adapter.get_columns_in_relation(relation) %}{% for n in range(20) %}
    , {{ dbt.hash(tidy(column)) }} as {{ column.name }}_{{ n }}
  {% endfor %}{% endfor %}
  from {{ relation }}
{% endmacro %}
"""


def feature_project(bench: Bench) -> Path:
    select = "select * from {{ source('raw', 'events') }}"
    keyed = "materialized='incremental', unique_key='id', incremental_strategy"
    batches = "event_time='seen', batch_size='day', begin='2026-01-01', lookback=2"
    files = {
        "models/append.sql": "{{ config(materialized='incremental') }}" + select,
        "models/delete_insert.sql": f"{{{{ config({keyed}='delete+insert') }}}} {select}",
        "models/merge.sql": f"{{{{ config({keyed}='merge') }}}} {select}",
        "models/microbatch.sql": f"{{{{ config({keyed}='microbatch', {batches}) }}}} {select}",
        "models/unit_test.sql": select,
        "models/p.yml": """
sources: [{name: raw, tables: [{name: events, config: {event_time: seen}}]}]
unit_tests:
  - name: same_rows
    model: unit_test
    given: [{input: "source('raw', 'events')", rows: [{id: 1}]}]
    expect: {rows: [{id: 1}]}
""",
        "snapshots/s.yml": """
snapshots:
  - name: snapshot
    relation: source('raw', 'events')
    config: {unique_key: id, strategy: check, check_cols: all}
""",
    }
    return small_project(bench, "features", files)


def events_sql(rows: int) -> str:
    return f"""create schema raw; create table raw.events as
        select n as id, n % 1000 as amount, md5(n::text) as note, date '2026-01-01' + n % 3 as seen
        from generate_series(1, {rows}) n"""


def _report(bench: Bench, work: str, command: float, in_airflow: float, dbt: float) -> None:
    bench.faster(f"{work}, command", command, "dbt", dbt, None)
    bench.faster(f"{work}, in Airflow", in_airflow, "dbt", dbt, None)


def features(bench: Bench) -> None:
    """Each kind of node on its second run, with a tenth of its rows changed."""
    project = feature_project(bench)
    with airflow_with(bench, OUR_BIN) as airflow:

        def second_run(engine: str, name: str, rows: int) -> float:
            bench.sql(f"drop schema if exists raw, analytics cascade; {events_sql(rows)}")
            bench.command("ours", project, arguments := f"build -s {name} {_WINDOW}")
            bench.sql("update raw.events set amount = -1 where id % 10 = 0; analyze")
            bench.sql("checkpoint")
            if engine != "airflow":
                return bench.command(engine, project, arguments).seconds
            source = dags.ours(dag_id := f"{name}_{rows}", project, "inline", select=name)
            run = finished_run(airflow, dag_id, source, logical_date="2026-01-03T12:00:00Z")
            return sum(task["duration"] for task in run.tasks().values())

        for rows, name in product((1000, 500_000), NODES):
            times = (second_run(engine, name, rows) for engine in ("ours", "airflow", "dbt"))
            _report(bench, f"{name}, {rows:,} rows", *times)
    bench.new_warehouses()


def macro_heavy(bench: Bench) -> None:
    bench.sql(events_sql(10))
    with airflow_with(bench, OUR_BIN) as airflow:
        for count in (10, 200):
            call = "{{ wide(source('raw', 'events')) }}"
            files = {f"models/m{n}.sql": call for n in range(count)} | {
                "macros/m.sql": _PACKAGE_LIKE,
                "models/p.yml": "sources: [{name: raw, tables: [{name: events}]}]",
            }
            project = small_project(bench, name := f"macros_{count}", files)
            ours, dbt = (
                bench.command(engine, project, "build").seconds for engine in bench.engines
            )
            run = finished_run(airflow, name, dags.one_task(name, project))
            _report(bench, f"{count} macro-heavy models", ours, run.tasks()["all"]["duration"], dbt)
    bench.new_warehouses()


def selectors(bench: Bench) -> None:
    """`ls` for each, and building a DAG of the selection. Only the worst ratio is shown."""
    for models in (20, 1000):
        project, timed = bench.project(models), {}
        bench.command("ours", project, "parse")
        bench.command("dbt", project, "parse")
        shutil.copytree(project / "target", project / "earlier", dirs_exist_ok=True)
        dag_build(bench, OUR_BIN, dags.ours("d", project, "per_model"))
        for selector in SELECTORS:
            select = selector.replace("fct_19", f"fct_{models - 1}")
            ours, dbt = (
                bench.command(engine, project, f"ls -s {select} --state earlier/{engine}").seconds
                for engine in bench.engines
            )
            source = dags.ours("d", project, "per_model", select=select)
            dag = None if "state:" in select else dag_build(bench, OUR_BIN, source).seconds
            timed[select] = ours, dag, dbt
        for index, how in enumerate(("`ls`", "DAG build")):
            ratios = {key: t[2] / t[index] for key, t in timed.items() if t[index]}
            worst = min(ratios, key=ratios.__getitem__)
            work = f"{how}, {models:,} models, worst of {len(ratios)} selectors (`{worst}`)"
            bench.faster(work, timed[worst][index], "dbt ls", timed[worst][2], None)
