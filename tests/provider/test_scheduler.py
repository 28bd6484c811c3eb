"""DAGs under a real scheduler."""

import json
import os
import re
import shutil
import signal

import pytest

from dev.local_airflow import wait_for
from tests.support import ROOT, texts

pytestmark = pytest.mark.xdist_group("scheduler")
on_postgres = pytest.mark.parametrize("warehouse", ["postgres"], indirect=True)
on_duckdb = pytest.mark.parametrize("warehouse", ["duckdb"], indirect=True)

QUICK_RETRY = "operator_args=dict(retries=1, retry_delay=timedelta(seconds=0))"
RETRYING_DAG = f"SqlBuildDag(NAME, **PROJECT, {QUICK_RETRY})"
SLEEPERS = (
    "select pid from pg_stat_activity where wait_event = 'PgSleep' and datname = current_database()"
)


def test_examples_run(deployment):
    airflow, kind = deployment.airflow, deployment.warehouse.name
    shutil.copytree(ROOT / "dags_examples", airflow.home / "dags/examples", dirs_exist_ok=True)
    deployment.connect(f"shop_{kind}")
    others = {"postgres": ["shop_gated"], "duckdb": ["shop_finance", "shop_reuse"]}[kind]
    dag_ids = [f"shop_{kind}", *others]
    for run in [airflow.trigger(dag_id) for dag_id in dag_ids]:
        assert run.wait() == "success", run.states()
        assert set(run.states().values()) == {"success"}
    schema = {"postgres": "analytics", "duckdb": "main"}[kind]
    revenue = "select sum(net_revenue), sum(gross_revenue) from {}.daily_revenue"
    assert texts(deployment.warehouse.query(revenue.format(schema))) == [["282", "338.4"]]
    if kind == "duckdb":
        assert texts(deployment.warehouse.query(revenue.format("finance"))) == [["282", "352.5"]]
        assert (again := airflow.trigger("shop_reuse")).wait() == "success"
        assert "REUSED model.shop.customers" in again.log("customers.run")
    else:
        assert texts(deployment.warehouse.query(revenue.format("gated"))) == [["282", "338.4"]]


@on_postgres
def test_lost_connection_retries_that_model_alone(deployment):
    deployment.warehouse.query("create sequence tries")
    cut_once = "case when nextval('tries') = 1 then pg_terminate_backend(pg_backend_pid()) end"
    deployment.deploy(
        {
            "models/a.sql": "select 1 as id",
            "models/b.sql": "{{ config(materialized='table') }} select id, %s from {{ ref('a') }}"
            % cut_once,
            "models/c.sql": "select id from {{ ref('b') }}",
        },
        RETRYING_DAG,
    )
    run = deployment.trigger()
    assert run.wait() == "success"
    assert {key: task["try_number"] for key, task in run.tasks().items()} == {
        "a.run": 1,
        "b.run": 2,
        "c.run": 1,
    }


@on_duckdb
def test_failures_block_explain_and_can_be_cleared(deployment):
    deployment.deploy(
        {
            "models/a.sql": "select 1 as id union all select 1",
            "models/b.sql": "select no_such_column\nfrom {{ ref('a') }}",
            "models/c.sql": "select * from {{ ref('b') }}",
            "models/p.yml": "models: [{name: a, columns: [{name: id, tests: [unique: {severity: warn}]}]}]",
        },
        f"""
        with DAG(NAME):
            SqlBuildTaskGroup("g", **PROJECT, {QUICK_RETRY}) >> EmptyOperator(task_id="after")
        """,
    )
    run = deployment.trigger()
    assert run.wait() == "failed"
    tasks = run.tasks()
    (test_id,) = (key for key in tasks if "unique" in key)
    assert {tasks[key]["state"] for key in ("g.c.run", "after")} == {"upstream_failed"}
    assert (tasks["g.b.run"]["state"], tasks["g.b.run"]["try_number"]) == ("failed", 1)
    assert "models/b.sql:1" in run.log("g.b.run")
    assert "Got 1 result" in run.log(test_id)
    assert "having count(*) > 1" in run.log(test_id)
    shown = deployment.airflow.api(f"{run.path}/taskInstances/g.b.run")["rendered_fields"]
    assert shown["compiled_sql"] == 'select no_such_column\nfrom "wh"."analytics"."a"'
    value = deployment.airflow.api(f"{run.path}/taskInstances/{test_id}/xcomEntries/return_value")
    assert (value["value"]["status"], value["value"]["failures"]) == ("warn", 1)

    deployment.write({"models/b.sql": "select id from {{ ref('a') }}"})
    run.clear("g.b.run")
    assert run.wait() == "success"
    assert run.tasks()["g.a.run"]["try_number"] == 1


def test_committed_rows_are_written_once_until_a_success_is_cleared(deployment):
    query = deployment.warehouse.query
    late_hook = "after_commit('insert into finished select 1 from gate')"
    deployment.deploy(
        {
            "models/a.sql": "{{ config(materialized='incremental', post_hook=%s) }} select 1 as id"
            % late_hook
        }
    )
    counts = "select count(*), (select count(*) from finished) from analytics.a"
    query("create table finished (n int)")
    run = deployment.trigger()
    assert run.wait() == "failed"
    assert query(counts) == [(1, 0)]

    query("create table gate as select 1 as n")
    run.clear("a.run")
    assert run.wait() == "success"
    assert query(counts) == [(1, 1)]

    run.clear("a.run")
    assert run.wait() == "success"
    assert query(counts) == [(2, 2)]


@on_postgres
def test_worker_killed_after_the_commit(deployment):
    query = deployment.warehouse.query
    query("create sequence tries")
    late_hook = """after_commit("select pg_sleep(600) where nextval('tries') = 1")"""
    model = "{{ config(materialized='incremental', post_hook=%s) }} select 1 as id" % late_hook
    deployment.deploy({"models/a.sql": model}, RETRYING_DAG)
    run = deployment.trigger()
    wait_for(lambda: query(SLEEPERS), "the hook to start")
    os.kill(run.tasks()["a.run"]["pid"], signal.SIGKILL)
    assert run.wait() == "success"
    assert run.tasks()["a.run"]["try_number"] == 2
    assert query("select count(*) from analytics.a") == [(1,)]


ENDLESS = {
    "postgres": "select 2 as id from pg_sleep(600)",
    "duckdb": "select max(hash(a.range, b.range)) as id from range(9000000) a, range(9000000) b",
}


@pytest.mark.parametrize("how", ["timeout", "marked failed"])
def test_stopping_a_task_ends_its_query(deployment, how):
    warehouse = deployment.warehouse
    warehouse.query("create schema analytics; create table analytics.a as select 1 as id")
    seconds = 4 if how == "timeout" else 600
    deployment.deploy(
        {"models/a.sql": "{{ config(materialized='table') }}" + ENDLESS[warehouse.name]},
        f"SqlBuildDag(NAME, **PROJECT, default_args=dict(execution_timeout=timedelta(0, {seconds})))",
    )
    run = deployment.trigger()
    wait_for(lambda: "create table" in run.log("a.run"), "the query to start")
    if how == "marked failed":
        run.mark("a.run", "failed")
    assert run.wait() == "failed"
    expected = "AirflowTaskTimeout" if how == "timeout" else "ERROR model.shop.a"
    wait_for(lambda: expected in run.log("a.run"), "the task to end its query", 30)
    if warehouse.name == "postgres":
        assert not warehouse.query(SLEEPERS)
    else:
        wait_for(lambda: not os.path.exists(f"/proc/{run.tasks()['a.run']['pid']}"), "it to exit")
    assert warehouse.query("select id from analytics.a") == [(1,)]


HOOKED = {
    "dbt_project.yml": """
on-run-start:
  - create table if not exists audit (node text, said text)
  - "{% if execute %}{% do graph.setdefault('kept', {'seen': [], 'when': run_started_at}) %}{% endif %}"
on-run-end: |
  {% for r in results %} insert into audit values ('{{ r.node.name }}', '{{ r.status }}'); {% endfor %}
  {% if execute %}
  insert into audit values ('seen', '{{ graph.kept.seen | sort | join(" ") }}'),
    ('run', '{{ invocation_id }} {{ graph.kept.when.isoformat() }}')
  {% endif %}
""",
    "macros/m.sql": "{% macro note() %}{% if execute %}{% do graph.kept.seen.append(this.name) %}{% endif %}{% endmacro %}",
    "models/good.sql": "{{ note() }} select '{{ invocation_id }} {{ run_started_at.isoformat() }}' as run",
    "models/bad.sql": "{{ note() }} select no_such_column",
    "models/child.sql": "select * from {{ ref('bad') }}",
    "models/e.yml": """
exposures:
  - {name: on_good, type: dashboard, owner: {name: Finance}, depends_on: [ref('good')]}
  - {name: on_child, type: dashboard, owner: {name: Finance}, depends_on: [ref('child')]}
""",
}


def test_end_hook_sees_everything_and_the_run_stays_red(deployment):
    deployment.deploy(HOOKED)
    run = deployment.trigger()
    assert run.wait() == "failed"
    assert run.states()["on-run-end"] == "success"
    ((identity,),) = deployment.warehouse.query("select run from analytics.good")
    assert sorted(deployment.warehouse.query("select * from audit")) == [
        ("bad", "error"),
        ("child", "skipped"),
        ("good", "success"),
        ("on_child", "skipped"),
        ("on_good", "no-op"),
        ("run", identity),
        ("seen", "bad good"),
    ]


def xcom_calls(deployment, method):
    """The task and the key of each XCom call that the API server has answered for this DAG."""
    served = (deployment.airflow.home / "api-server.log").read_text()
    path = rf"/execution/xcoms/{deployment.name}/[^/]+/([^/]+)/(\w+)"
    return sorted(re.findall(f"method={method} path={path}", served))


@on_postgres
def test_hooks_that_read_no_results_ask_few_tasks_for_theirs(deployment):
    note = "{% for s in schemas %} insert into audit values ('{{ s }}'); {% endfor %}"
    deployment.deploy(
        {
            "dbt_project.yml": f'on-run-start: create table audit (name text)\non-run-end: "{note}"',
            "macros/m.sql": "{% macro unused() %}{{ results }}{% endmacro %}",
            "models/good.sql": "select {{ graph.nodes | length if execute }} as n",
            "models/fine.sql": "select 1 as n",
            "models/bad.sql": "{{ config(schema='bad') }} select no_such_column",
            "models/untrue.sql": "{{ config(schema='untrue') }} select 1 as n",
            "tests/fails.sql": "select * from {{ ref('untrue') }}",
        },
        tests="inline",
    )
    run = deployment.trigger()
    assert run.wait() == "failed"
    wait_for(lambda: run.states()["on-run-end"] == "success", "the end hook")
    assert deployment.warehouse.query("table audit") == [("analytics",), ("analytics_untrue",)]
    pushed = [task for task, key in xcom_calls(deployment, "POST") if key == "sqlbuild_handover"]
    assert pushed == ["on-run-start"]
    # One success is enough to know of a schema.
    pulled = {task for task, key in xcom_calls(deployment, "GET") if "docs" not in key}
    assert len(pulled & {"good.run", "fine.run"}) == 1
    assert "on-run-start" not in pulled

    run.mark("bad.run", "success")
    run.clear("on-run-end")
    rows = "select count(*), count(distinct name) from audit"
    wait_for(lambda: deployment.warehouse.query(rows) != [(2, 2)], "the end hook again")
    assert deployment.warehouse.query(rows) == [(4, 2)]


@on_postgres
def test_a_hook_that_reaches_results_by_a_computed_name_gets_their_gist(deployment):
    deployment.warehouse.query("create table audit (name text, status text, rows text)")
    macro = """{% macro default__log_all() %}{% for r in results | default([]) %} insert into audit
        values ('{{ r.node.name }}', '{{ r.status }}', '{{ r.adapter_response.rows_affected }}');
        {% endfor %}{% endmacro %}"""
    deployment.deploy(
        {
            "dbt_project.yml": "on-run-end: \"{{ adapter.dispatch('lo' ~ 'g_all')() }}\"",
            "macros/m.sql": macro,
            "models/a.sql": "{{ config(materialized='table') }} select 1 as n",
            "tests/warns.sql": "{{ config(severity='warn') }} select * from {{ ref('a') }}",
        },
        operator_args={"do_xcom_push": False},
    )
    assert deployment.trigger().wait() == "success"
    found = deployment.warehouse.query("table audit")
    assert found == [("a", "success", "1"), ("warns", "warn", "")]


@on_duckdb
def test_skip_upstream_skips_the_whole_group(deployment):
    deployment.deploy(
        HOOKED | {"models/bad.sql": "{{ config(on_error='continue') }} select 1"},
        """
        with DAG(NAME):
            @task
            def before():
                raise AirflowSkipException

            before() >> SqlBuildTaskGroup("g", **PROJECT) >> EmptyOperator(task_id="after")
        """,
    )
    run = deployment.trigger()
    assert run.wait() == "success"
    assert set(run.states().values()) == {"skipped"}


@on_duckdb
def test_children_continue_after_an_error_when_asked(deployment):
    deployment.deploy(
        {
            "models/a.sql": "{{ config(on_error='continue') }} select no_such_column",
            "models/b.sql": "select 1 as id -- {{ ref('a') }}",
        }
    )
    run = deployment.trigger()
    assert run.wait() == "failed"
    assert (run.states()["a.run"], run.states()["b.run"]) == ("failed", "success")


@on_duckdb
def test_what_a_start_hook_attaches_reaches_every_task(deployment, tmp_path):
    other = json.dumps(f"attach '{tmp_path}/other.duckdb'; create table other.t as select 7 as n")
    deployment.deploy(
        {
            "dbt_project.yml": f"on-run-start: {other}",
            "models/a.sql": "{{ config(materialized='table') }} select n from other.t",
            "tests/reads_other.sql": "select * from other.t where n <> 7",
            "tests/writes.sql": "{% do run_query('create table made (n int)') %} select 1 limit 0",
        }
    )
    run = deployment.trigger()
    assert run.wait() == "success", run.states()
    assert deployment.warehouse.query("select n from analytics.a") == [(7,)]

    deployment.write({"dbt_project.yml": "on-run-start: attach ':memory:' as other"})
    run = deployment.trigger()
    assert run.wait() == "failed"
    assert "in-memory database" in run.log("on-run-start")


@on_postgres
def test_two_runs_of_a_group_do_not_interleave(deployment):
    deployment.warehouse.query("create table steps (n serial, run text)")
    model = "{{ config(pre_hook=\"insert into steps (run) values ('{{ invocation_id }}')\") }}"
    deployment.deploy(
        {
            "models/a.sql": model + "select 1 as id",
            "models/b.sql": model + "select * from {{ ref('a') }}",
        },
        """
        with DAG(NAME, max_active_runs=5):
            SqlBuildTaskGroup("one", select="a", **PROJECT) >> SqlBuildTaskGroup("two", select="b", **PROJECT)
        """,
    )
    runs = [deployment.trigger(), deployment.trigger()]
    assert [run.wait() for run in runs] == ["success", "success"]
    order = [run for (run,) in deployment.warehouse.query("select run from steps order by n")]
    assert order[0] == order[1] != order[2] == order[3]
    assert any("Waiting for the run" in run.log("one.a.run") for run in runs)


@on_duckdb
def test_vars_from_the_run_are_data_and_reach_config(deployment):
    deployment.deploy(
        {
            "models/a.sql": "{{ config(alias='a_' ~ var('day')) }} select '{{ var('word') }}' as word",
            "models/b.sql": "{{ config(materialized='table') }} select * from {{ ref('a') }}",
        },
        vars={"word": "{{ dag_run.conf.word }}", "day": "{{ dag_run.conf.day }}"},
    )
    assert deployment.trigger(conf={"word": "{{ 6 * 7 }}", "day": "mon"}).wait() == "success"
    both = "select * from analytics.a_mon union select * from analytics.b"
    assert deployment.warehouse.query(both) == [("{{ 6 * 7 }}",)]


@on_duckdb
def test_node_that_left_the_project_is_never_green(deployment):
    deployment.deploy({"models/a.sql": "select no_such_column", "models/b.sql": "select 1 as id"})
    run = deployment.trigger()
    assert run.wait() == "failed"
    deployment.write({"models/a.sql": "{{ config(materialized='ephemeral') }} select 1 as id"})
    run.clear("a.run")
    wait_for(
        lambda: run.states()["a.run"] in ("failed", "up_for_reschedule", "removed"), "a verdict"
    )


@on_duckdb
def test_mistakes_show_as_import_errors(deployment):
    deployment.deploy({"models/a.sql": "select *\nfrom {{ ref('b') }}", "models/c.sql": "{% if %}"})

    def error():
        listed = deployment.airflow.api("importErrors")["import_errors"]
        return next((e["stack_trace"] for e in listed if deployment.name in e["filename"]), None)

    text = wait_for(error, "the import error")
    assert "models/a.sql:2" in text
    assert "models/c.sql:1" in text
    assert "airflow_sqlbuild/parser" not in text
