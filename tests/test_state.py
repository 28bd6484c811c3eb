"""Slim CI: selecting by an earlier run's artifacts, deferring to it, and retrying it."""

import json

import pytest

from tests.differential.test_against_dbt import FILES, in_dbt
from tests.support import Project

CHAIN = {
    "models/a.sql": "{{ config(materialized='table') }} select '{{ target.schema }}' as origin",
    "models/b.sql": "select * from {{ ref('a') }}",
    "models/c.sql": "select * from {{ ref('b') }}",
}
ASPECTS = ("body", "configs", "relation", "persisted_descriptions", "macros", "contract")
PROPERTIES = """
models:
  - {name: noted, description: %s, config: {persist_docs: {relation: true}}}
  - {name: moved, description: %s}
  - name: promised
    config: {contract: {enforced: true}}
    columns: [{name: id, data_type: %s}]
"""


def test_changes_against_dbts_manifest_are_those_that_dbt_finds(tmp_path, duckdb_file):
    by_target = "\n    by_target: {+materialized: \"{{ 'table' if target.schema == 'ci' else 'view' }}\", +schema: '{{ target.schema }}'}"
    settings = FILES["dbt_project.yml"].replace("+tags: all", "+tags: all" + by_target)
    files = {
        f"models/{n}.sql": "select 1 as id" for n in ("noted", "moved", "promised", "by_target/x")
    }
    files |= {"dbt_project.yml": settings, "models/more.yml": PROPERTIES % ("a", "a", "int")}
    project = Project(tmp_path, duckdb_file, FILES | files)
    in_dbt(project, "parse --target-path theirs")
    project.run("parse --target-path ours")
    project.set_profile(schema="ci")
    for state in ("theirs", "ours"):
        assert project.run(f"ls -q -s state:modified --state {state}") == ""
    marts = FILES["models/marts/marts.yml"]
    for old, new in [("total: 5", "total: 6"), ("dashboard", "ml"), ("agg: sum", "agg: max"), ("Spend", "Paid")]:  # fmt: skip
        marts = marts.replace(old, new)
    project.write(
        {
            "dbt_project.yml": settings.replace("+schema: kit", "+schema: other").replace("owner: money", "owner: cash").replace("failures: true", "failures: false"),
            "models/added.sql": "select 1",
            "models/days.sql": "select date '2021-01-01' as date_day",
            "models/more.yml": PROPERTIES % ("b", "b", "text"),
            "models/marts/marts.yml": marts,
            "models/staging/staging.yml": FILES["models/staging/staging.yml"].replace("- name: raw", "- name: raw\n    schema: landed"),
            "macros/m.sql": FILES["macros/m.sql"].replace("}}!", "}}?"),
            "seeds/spans.csv": "a,b\n1,2\n",
        }
    )  # fmt: skip
    values = ["new", "unmodified", *(f"modified.{each}" for each in ASPECTS)]
    commands = [f"ls -s state:{value} --indirect-selection empty --state " for value in values]
    expected = in_dbt(project, *(command + "theirs" for command in commands))
    for state in ("theirs", "ours"):
        found = [set(project.run(f"{command}{state} -q").split()) for command in commands]
        differing = {v: a ^ set(b) for v, a, b in zip(values, found, expected, strict=True)}
        assert {value: names for value, names in differing.items() if names} == {}
    assert all(expected)
    assert project.run("ls -q -s state:modified --exclude state:old --state ours") == "shop.added\n"


def test_a_macro_that_only_runs_under_execute_counts(duckdb_project):
    project = duckdb_project
    macros = (
        "{%% macro outer() %%}{{ inner() }}{%% endmacro %%}{%% macro inner() %%}%d{%% endmacro %%}"
    )
    late = "select {% if execute %}{{ outer() }}{% endif %}"
    project.write({**CHAIN, "macros/m.sql": macros % 1, "models/late.sql": late})
    project.run("parse --target-path prod")
    project.write({"macros/m.sql": macros % 2})
    assert project.run("ls -s state:modified --state prod").split() == ["shop.late"]


def test_defer_reads_what_is_missing_from_the_earlier_target(project):
    project.write(CHAIN)
    project.run("run --target-path prod")
    project.set_profile(schema="ci")
    slim = "build -s state:modified+ --defer --state prod"
    assert "Nothing to do" in project.run(slim)
    project.write({"models/b.sql": "select *, 1 as added from {{ ref('a') }}"})
    project.run(slim)
    assert project.statuses() == {"b": "success", "c": "success"}
    assert project.rows("select * from ci.c") == [("analytics", 1)]
    project.run("run -s a")
    project.run(slim)
    assert project.rows("select * from ci.c") == [("ci", 1)]
    project.run("run -s b+", {"DBT_DEFER": "1", "DBT_FAVOR_STATE": "1", "DBT_DEFER_STATE": "prod"})
    assert project.rows("select * from ci.c") == [("analytics", 1)]
    assert project.rows("select * from analytics.c") == [("analytics",)]


def test_retry_and_result_take_up_what_failed(duckdb_project):
    project = duckdb_project
    project.write({**CHAIN, "models/b.sql": "select nothing from {{ ref('a') }}"})
    assert project.call("build --vars '{n: 7}'")[0] == 1
    assert project.run("ls -s result:error+ --state target").split() == ["shop.b", "shop.c"]
    assert project.call("retry")[0] == 1
    project.write({"models/b.sql": "select {{ var('n') }} as n from {{ ref('a') }}"})
    project.run("retry")
    assert project.statuses() == {"b": "success", "c": "success"}
    assert project.rows("select n from analytics.c") == [(7,)]
    assert "Nothing to retry" in project.run("retry")


def test_retry_repeats_an_operation(duckdb_project):
    project = duckdb_project
    macro = "{% macro peek(table) %}{{ print(run_query('from ' ~ table)[0][0]) }}{% endmacro %}"
    project.write({"macros/m.sql": macro})
    project.fails("run-operation peek --args '{table: t}'")
    project.rows("create table t as select 42")
    assert project.run("retry") == "42\n"


def test_fresher_sources(duckdb_project):
    project = duckdb_project
    config = {
        "loaded_at_field": "loaded",
        "freshness": {"warn_after": {"count": 1, "period": "day"}},
    }
    source = {"name": "main", "config": config, "tables": [{"name": "x"}, {"name": "y"}]}
    project.write({"models/s.yml": json.dumps({"sources": [source]})})
    project.rows("create table x as select date '2020-01-01' as loaded; create table y as from x")
    project.run("source freshness --target-path before")
    project.rows("insert into y values ('2020-01-02')")
    project.run("source freshness")
    assert project.run("ls -s source_status:fresher --state before") == "source:shop.main.y\n"


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("ls -s state:modified", "pass --state"),
        ("run --defer", "Pass --state"),
        ("ls -s state:modifed --state bad", "Did you mean 'modified'?"),
        ("ls -s state:new --state nowhere", "there is no manifest.json in"),
        ("ls -s state:new --state bad", "this is not a manifest.json"),
        ("retry", "there is no run_results.json in"),
    ],
)
def test_mistakes(duckdb_project, command, message):
    duckdb_project.write({**CHAIN, "bad/manifest.json": "[]"})
    code, output = duckdb_project.call(command)
    assert code == 2 and message in output
