"""What follows a failure, under a real scheduler."""

import json

import pytest

from dev.local_airflow import wait_for
from tests.provider.test_production import events
from tests.provider.test_scheduler import on_postgres
from tests.support import Postgres

pytestmark = [pytest.mark.xdist_group("scheduler"), on_postgres]

SOURCES = {"models/s.yml": "sources: [{name: public, tables: [{name: good}, {name: bad}]}]"}
GOOD, BAD = (f"from {{{{ source('public', '{name}') }}}}" for name in ("good", "bad"))
TABLES = "create table good as select 1 as id, 1 as n; create table bad as select 0 as n"


def test_clearing_after_an_outage_still_catches_up(deployment):
    warehouse = deployment.warehouse
    model = """
        {{ config(materialized='incremental', incremental_strategy='microbatch', event_time='day', batch_size='day', begin='2026-01-01') }}
        select date '{{ model.batch.event_time_start if model.batch }}' as day"""
    deployment.deploy({"models/a.sql": model})
    assert deployment.trigger(logical_date="2026-01-01T00:00:00Z").wait() == "success"
    server, switch = Postgres(warehouse.port, "postgres"), "alter database %s allow_connections %s"
    server.query(switch % (warehouse.database, "false"))
    run = deployment.trigger(logical_date="2026-01-03T00:00:00Z")
    assert run.wait() == "failed"
    server.query(switch % (warehouse.database, "true"))
    run.clear("a.run")
    assert run.wait() == "success"
    assert warehouse.query("select count(*) from analytics.a") == [(3,)]


def test_clearing_picks_up_a_mended_source_and_doubles_nothing(deployment):
    query = deployment.warehouse.query
    query(TABLES)
    incremental = "{{ config(materialized='incremental', unique_key=%s) }} select * " + GOOD
    deployment.deploy(
        SOURCES
        | {
            "models/keyed.sql": incremental % "'id'",
            "models/appends.sql": incremental % "none",
            "tests/mended.sql": "select * from {{ ref('keyed') }} where n = 1",
        },
        "with DAG(NAME): SqlBuildSelectionOperator(task_id='all', **PROJECT)",
    )
    run = deployment.trigger()
    assert run.wait() == "failed"
    query("update good set n = 2")
    run.clear("all")
    assert run.wait() == "success"
    assert query("select k.n, a.n from analytics.keyed k, analytics.appends a") == [(2, 1)]


def test_a_build_in_a_failed_task_is_announced_by_the_next_run(deployment):
    query = deployment.warehouse.query
    query(TABLES)
    table = "{{ config(materialized='table') }} select 1 / n as n "
    deployment.deploy(
        SOURCES | {"models/a.sql": table + GOOD, "models/b.sql": table + BAD},
        "with DAG(NAME): SqlBuildSelectionOperator(task_id='all', reuse=True, **PROJECT)",
    )
    assert deployment.trigger().wait() == "failed"
    query("update bad set n = 1")
    assert deployment.trigger().wait() == "success"
    assert events(deployment) == [("a", 1), ("b", 1)]


def test_a_failed_model_emits_nothing_and_leaks_nothing(deployment, tmp_path):
    secret, name = "s3cr3t-salt", f"{deployment.name}_secret"
    deployment.airflow.api("variables", {"key": name, "value": secret})
    deployment.warehouse.query("create schema analytics; create table analytics.a (id int)")
    deployment.deploy(
        {
            "dbt_project.yml": "on-run-start: select 1",
            "models/a.sql": "{{ config(on_error='continue') }} select '{{ var('salt') }}'::int as id",
            "tests/passes.sql": "select * from {{ ref('a') }}",
        },
        vars={"salt": "{{ var.value.%s }}" % name},
        artifacts_path=str(tmp_path),
    )
    run = deployment.trigger()
    assert run.wait() == "failed"
    wait_for(lambda: run.states()["on-run-end"] == "success", "the artifacts")
    assert events(deployment) == []
    written = {path.name: path.read_text() for path in (tmp_path / deployment.name).rglob("*.json")}
    results = json.loads(written["run_results.json"])["results"]
    assert [result["status"] for result in results] == ["success", "error", "pass"]
    stored = deployment.airflow.api(f"{run.path}/taskInstances/a.run/xcomEntries/sqlbuild_handover")
    assert "invalid input" in str(stored)
    assert secret not in f"{written} {stored}"
