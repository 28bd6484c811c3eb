"""Assets, backfills, run-time control and the rest, under a real scheduler."""

import json
from datetime import UTC, datetime

import pytest

from dev.local_airflow import Run, wait_for
from tests.provider.test_scheduler import on_duckdb, on_postgres, xcom_calls

pytestmark = pytest.mark.xdist_group("scheduler")

TESTED = {
    "seeds/s.csv": "id\n1\n2\n",
    "models/a.sql": "{{ config(materialized='table') }} select {{ var('id') }} as id from {{ ref('s') }}",
    "models/b.sql": "{{ config(materialized='table') }} select * from {{ ref('a') }}",
    "models/p.yml": "models: [{name: a, columns: [{name: id, data_tests: [unique, not_null]}]}]",
}
STALE_LOADS = (
    "create schema raw; create table raw.loads as select now() - interval '3 days' as loaded"
)
LOADS_SOURCE = "sources: [{name: raw, tables: [{name: loads, config: {loaded_at_field: loaded, freshness: {error_after: {count: 1, period: day}}}}]}]"


def events(deployment):
    found = deployment.airflow.api(f"assets/events?source_dag_id={deployment.name}")["asset_events"]
    return sorted(
        (event["uri"].rpartition("/")[2], event["extra"]["rows_affected"]) for event in found
    )


@on_postgres
@pytest.mark.parametrize("tests", ["each", "per_model", "gate"])
def test_asset_event_waits_for_the_tests_and_starts_the_next_dag(deployment, tests):
    deployment.deploy(
        TESTED,
        """
        shared = dict(PROJECT, exposed_vars={"id": "id"})
        SqlBuildDag(NAME, select="+a", **shared, **ARGS)
        SqlBuildDag(NAME + "_next", select="b", schedule=parent_assets(select="b", **shared), **shared)
        """,
        tests=tests,
    )
    assert deployment.trigger(conf={"id": "7"}).wait() == "failed"
    assert events(deployment) == [("s", 2)]
    published = deployment.warehouse.query("select to_regclass('analytics.a') is not null")
    assert published == [(tests != "gate",)]

    assert deployment.trigger().wait() == "success"
    assert events(deployment) == [("a", 2), ("s", 2), ("s", 2)]
    path = f"dags/{deployment.name}_next/dagRuns?state=success"
    wait_for(lambda: deployment.airflow.api(path)["dag_runs"], "the next DAG to run")
    assert deployment.warehouse.query("select id from analytics.b order by 1") == [(1,), (2,)]


@on_postgres
def test_a_views_event_needs_no_call_for_its_result(deployment):
    table = "{{ config(materialized='table') }} "
    tested = "{name: %s, columns: [{name: id, data_tests: [not_null]}]}"
    deployment.deploy(
        {
            "models/v.sql": "select 1 as id",
            "models/t.sql": table + "select 1 as id",
            "models/p.yml": f"models: [{tested % 'v'}, {tested % 't'}]",
        },
        tests="per_model",
    )
    assert deployment.trigger().wait() == "success"
    assert events(deployment) == [("t", 1), ("v", None)]
    assert [task for task, key in xcom_calls(deployment, "GET") if key == "return_value"] == [
        "t.run"
    ]

    assert deployment.trigger(conf={"select": "resource_type:test"}).wait() == "success"
    assert len(events(deployment)) == 2


@on_postgres
def test_events_fire_where_xcom_pushes_are_turned_off(deployment):
    arguments = {"vars": {"id": "id"}, "operator_args": {"do_xcom_push": False}}
    deployment.deploy(TESTED, tests="per_model", **arguments)
    assert deployment.trigger().wait() == "success"
    assert events(deployment) == [("a", 2), ("b", 2), ("s", 2)]


@on_postgres
def test_a_failed_view_emits_nothing_even_if_its_tests_run_and_pass(deployment):
    deployment.warehouse.query("create schema analytics; create view analytics.v as select 1 as id")
    deployment.deploy(
        {
            "models/v.sql": "select missing",
            "tests/passes.sql": "select * from {{ ref('v') }} where id = 2",
        },
        "SqlBuildDag(NAME, **PROJECT, tests='per_model').get_task('v.tests').trigger_rule = 'all_done'",
    )
    run = deployment.trigger()
    run.wait()
    assert run.states() == {"v.run": "failed", "v.tests": "success"}
    assert events(deployment) == []


def test_reused_nodes_say_so_emit_nothing_and_rebuild_when_cleared(deployment):
    deployment.deploy(TESTED, vars={"id": "id"}, reuse=True, tests="per_model")
    assert deployment.trigger().wait() == "success"
    run = deployment.trigger()
    assert run.wait() == "success"
    assert all("REUSED" in run.log(task_id) for task_id in run.tasks())
    assert [name for name, _ in events(deployment)] == ["a", "b", "s"]
    run.clear("b.run")
    assert run.wait() == "success"
    assert [name for name, _ in events(deployment)] == ["a", "b", "b", "s"]


@on_duckdb
def test_a_run_chooses_its_nodes(deployment):
    counting = "{{ config(materialized='incremental') }} select 1 as n -- %s"
    deployment.deploy(
        {
            "models/a.sql": counting % "",
            "models/b.sql": counting % "{{ ref('a') }}",
            "models/c.sql": counting % "{{ ref('b') }}",
        }
    )

    def counts(**conf):
        assert deployment.trigger(conf=conf).wait() == "success"
        each = ", ".join(f"(select count(*) from analytics.{name})" for name in "abc")
        return deployment.warehouse.query(f"select {each}")[0]

    assert counts() == (1, 1, 1)
    assert counts(select="a c") == (2, 1, 2)
    assert counts(select=["b+"], exclude="b", full_refresh=True) == (2, 1, 1)
    assert [name for name, _ in events(deployment)] == ["a", "a", "b", "c", "c", "c"]
    run = deployment.trigger(conf={"select": "{{ 1 / 0 }}"})
    assert run.wait() == "failed"
    assert "matches no node" in run.log("a.run")


@on_duckdb
def test_a_runs_vars_cannot_change_the_graph_or_become_jinja(deployment):
    deployment.deploy(
        {
            "models/a.sql": "{{ config(post_hook='select ' ~ var('word')) }} select 1 as id",
            "models/extra.sql": "{{ config(enabled=var('word') == '2') }} select {{ var('hidden', 1) }} as id",
        },
        exposed_vars={"word": "1"},
    )
    refused = [
        ({"word": "2"}, "would enable extra"),
        ({"word": "{{ 6 * 7 }}"}, "holds Jinja"),
        ({"vars": {"other": 1}}, "only the vars in exposed_vars"),
        ({"hidden": 1}, "that the DAG doesn't expose"),
    ]
    for run, complaint in [(deployment.trigger(conf=conf), text) for conf, text in refused]:
        assert run.wait() == "failed"
        assert complaint in run.log("a.run")


@on_duckdb
def test_a_runs_var_reaches_the_yaml_that_reads_it(deployment):
    deployment.deploy(
        {
            "dbt_project.yml": "models: {+alias: \"a_{{ var('region') }}\"}",
            "models/s.yml": "sources: [{name: raw, schema: main, tables: [{name: t, identifier: \"{{ var('region') }}\"}]}]",
            "models/a.sql": "select * from {{ source('raw', 't') }}",
        },
        exposed_vars={"region": "eu"},
    )
    query = deployment.warehouse.query
    query("create table eu as select 1 as n; create table us as select 2 as n")
    for conf in ({"ticket": "unrelated"}, {"region": "us"}):
        assert deployment.trigger(conf=conf).wait() == "success"
    assert query("select eu.n, us.n from analytics.a_eu eu, analytics.a_us us") == [(1, 2)]
    assert len(list(deployment.folder.glob("target/sqlbuild/run-*"))) == 1


@on_postgres
@pytest.mark.parametrize(
    ("var", "template"),
    [("salt", "{{ var.value.%s | upper }}"), ("api_key", "{{ dag_run.conf['%s'] }}")],
)
def test_a_secret_that_yaml_reads_stays_out_of_the_cache(deployment, var, template):
    name = f"{deployment.name}_secret"
    deployment.airflow.api("variables", {"key": name, "value": "s3cr3t-salt"})
    deployment.deploy(
        {
            "dbt_project.yml": "models: {+meta: {salt: \"{{ var('%s') | upper }}\"}}" % var,
            "models/a.sql": "select '{{ config.get('meta').salt }}' as salt",
        },
        vars={var: template % name},
    )
    assert deployment.trigger(conf={name: "s3cr3t-salt"}).wait() == "success"
    assert deployment.warehouse.query("select salt from analytics.a") == [("S3CR3T-SALT",)]
    (of_the_dag,) = deployment.folder.glob("target/sqlbuild/*")
    assert not of_the_dag.name.startswith("run-")


@on_postgres
def test_microbatch_follows_the_run(deployment):
    query, airflow = deployment.warehouse.query, deployment.airflow
    query(
        "create schema raw; create sequence raw.builds;"
        "create table raw.hits as select date '2026-01-01' + n as day from generate_series(0, 5) n"
    )
    deployment.deploy(
        {
            "models/s.yml": "sources: [{name: raw, tables: [{name: hits, config: {event_time: day}}]}]",
            "models/a.sql": """
                {{ config(materialized='incremental', incremental_strategy='microbatch', event_time='day', batch_size='day', begin='2026-01-01') }}
                select day, {{ airflow.data_interval_start.day }} as by_day, nextval('raw.builds') as build
                from {{ source('raw', 'hits') }}""",
        },
        """
        from airflow.timetables.interval import CronDataIntervalTimetable
        daily = CronDataIntervalTimetable("@daily", "UTC")
        SqlBuildDag(NAME, schedule=daily, start_date=datetime(2026, 1, 1), end_date=datetime(2026, 1, 6), **PROJECT)
        """,
    )

    def run_for(day):
        start, end = (datetime(2026, 1, d, tzinfo=UTC).isoformat() for d in (day, day + 1))
        run = deployment.trigger(
            logical_date=start, data_interval_start=start, data_interval_end=end
        )
        assert run.wait() == "success"
        return run

    def rows():
        return query("select extract(day from day)::int, by_day, build from analytics.a order by 1")

    run_for(3)
    assert rows() == [(1, 3, 1), (2, 3, 2), (3, 3, 3)]
    fourth = run_for(4)
    assert rows() == [(1, 3, 1), (2, 3, 2), (3, 4, 4), (4, 4, 5)]
    fourth.clear("a.run")
    assert fourth.wait() == "success"
    assert rows()[2:] == [(3, 4, 4), (4, 4, 6)]

    day = "2026-01-02T00:00:00Z"
    airflow.api("backfills", {"dag_id": deployment.name, "from_date": day, "to_date": day})
    listed = f"dags/{deployment.name}/dagRuns?run_type=backfill"
    (backfill,) = wait_for(lambda: airflow.api(listed)["dag_runs"], "the backfill")
    assert Run(airflow, deployment.name, backfill["dag_run_id"]).wait() == "success"
    assert rows() == [(1, 3, 1), (2, 2, 7), (3, 4, 4), (4, 4, 6)]


@on_postgres
def test_retry_resumes_at_the_failed_batch(deployment):
    query = deployment.warehouse.query
    query("create sequence builds; create table broken as select date '2026-01-02' as day")
    model = """
        {{ config(materialized='incremental', incremental_strategy='microbatch', event_time='day', batch_size='day', begin='2026-01-01') }}
        select day, nextval('builds') as build from (select date '{{ model.batch.event_time_start if model.batch }}' as day) as t
        where 1 / (select 1 - count(*) from broken where broken.day = t.day) = 1"""
    deployment.deploy({"models/a.sql": model})
    run = deployment.trigger(logical_date="2026-01-03T00:00:00Z")
    assert run.wait() == "failed"
    query("delete from broken")
    run.clear("a.run")
    assert run.wait() == "success"
    assert query("select build from analytics.a order by day") == [(1,), (3,), (2,)]


@on_postgres
def test_freshness_waits_then_callbacks_and_artifacts(deployment, tmp_path):
    query = deployment.warehouse.query
    query(STALE_LOADS)
    deployment.deploy(
        {
            "models/a.sql": "select 1 as id from {{ source('raw', 'loads') }}",
            "tests/warns.sql": "{{ config(severity='warn') }} select * from {{ ref('a') }}",
            "tests/fails.sql": "select id from {{ ref('a') }} limit 1",
            "models/p.yml": LOADS_SOURCE,
        },
        """
        import json, pathlib

        def note(context):
            for result in context["sqlbuild_results"]:
                pathlib.Path(ARGS["place"], result["name"]).write_text(json.dumps(result))

        SqlBuildDag(
            NAME, **PROJECT, source_freshness=timedelta(seconds=40), on_warning_callback=note,
            operator_args={"on_failure_callback": note}, artifacts_path="file://" + ARGS["place"],
        )
        """,
        place=str(tmp_path),
    )
    run = deployment.trigger()
    wait_for(
        lambda: run.states()["source-raw-loads.freshness"] == "up_for_reschedule", "it to wait"
    )
    assert run.states()["a.run"] is None
    query("insert into raw.loads values (now())")
    assert run.wait() == "failed"
    wait_for(lambda: run.states()["on-run-end"] == "success", "the artifacts")
    for name, status, count in (("warns", "warn", 2), ("fails", "fail", 1)):
        told = json.loads((tmp_path / name).read_text())
        assert (told["status"], told["failures"], '"analytics"."a"' in told["sql"]) == (
            status,
            count,
            True,
        )
    folder = tmp_path / deployment.name / run.run_id
    results = json.loads((folder / "run_results.json").read_text())["results"]
    assert sorted(result["status"] for result in results) == ["fail", "success", "warn"]
    assert "model.shop.a" in json.loads((folder / "manifest.json").read_text())["nodes"]


def test_standalone_operators(deployment):
    query = deployment.warehouse.query
    deployment.deploy(
        {
            "macros/m.sql": "{% macro make(n) %}{% do run_query('create table made as select ' ~ n ~ ' as n') %}{% endmacro %}",
            "models/a.sql": "{{ config(materialized='incremental') }} select n from made",
            "models/b.sql": "{{ config(materialized='incremental') }} select * from {{ ref('a') }}",
            "models/c.sql": "select later.* from {{ ref('b') }}, later",
        },
        """
        with DAG(NAME):
            (
                SqlBuildRunOperationOperator(task_id="macro", macro_name="make", args={"n": "{{ 6 * 7 }}"}, **PROJECT)
                >> SqlBuildModelOperator(task_id="one", node="a", **PROJECT)
                >> SqlBuildSelectionOperator(task_id="rest", select="b+", **PROJECT)
            )
        """,
    )
    run = deployment.trigger()
    assert run.wait() == "failed"
    query("create table later as select 1 as n")
    for rows in ([(42,)], [(42,), (42,)]):
        run.clear("rest")
        assert run.wait() == "success"
        assert query("select n from analytics.b") == rows
        wait_for(lambda: "::endgroup::" in run.log("rest").splitlines()[-1], "the task to settle")


@on_duckdb
def test_a_standalone_model_is_gated(deployment):
    deployment.deploy(
        TESTED,
        """
        with DAG(NAME):
            seed = SqlBuildSeedOperator(task_id="s", node="s", exposed_vars={"id": "id"}, **PROJECT)
            seed >> SqlBuildModelOperator(task_id="a", node="a", tests="gate", exposed_vars={"id": "id"}, **PROJECT)
        """,
    )
    assert deployment.trigger().wait() == "success"
    run = deployment.trigger(conf={"id": "7"})
    assert run.wait() == "failed"
    assert "not published, as it fails unique_a_id" in run.log("a")
    assert deployment.warehouse.query("select id from analytics.a order by 1") == [(1,), (2,)]


@on_postgres
def test_a_selection_honours_freshness_reuse_and_artifacts(deployment, tmp_path):
    query = deployment.warehouse.query
    query(STALE_LOADS)
    deployment.deploy(
        {
            "models/a.sql": "{{ config(materialized='table') }} select * from {{ source('raw', 'loads') }}",
            "models/p.yml": LOADS_SOURCE,
        },
        "with DAG(NAME): SqlBuildSelectionOperator(task_id='all', **PROJECT, **ARGS)",
        source_freshness=True,
        reuse=True,
        artifacts_path=str(tmp_path),
    )
    assert deployment.trigger().wait() == "failed"
    assert query("select to_regclass('analytics.a')") == [(None,)]
    query("update raw.loads set loaded = now()")
    for _ in range(2):
        assert (run := deployment.trigger()).wait() == "success"
    assert events(deployment) == [("a", 1)]
    assert (tmp_path / deployment.name / run.run_id / "all/run_results.json").is_file()


@on_duckdb
def test_later_task_refuses_another_duckdb_file(deployment):
    warehouse = deployment.warehouse
    deployment.deploy(
        {"models/a.sql": "select 1 as id", "models/b.sql": "select 1 -- {{ ref('a') }}"}
    )
    run = deployment.trigger()
    assert run.wait() == "success"
    warehouse.path.unlink()
    for complaint in ("has no such file", "another DuckDB file"):
        run.clear("b.run")
        assert run.wait() == "failed"
        assert complaint in run.log("b.run")
        warehouse.query("create table if not exists stranger (n int)")
