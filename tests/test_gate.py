"""A Postgres reader during a gated build."""

import pytest

from dev.local_airflow import wait_for

TESTING = (
    "select 1 from pg_stat_activity where wait_event = 'advisory' and datname = current_database()"
)


@pytest.mark.parametrize("kind", ["table", "view", "incremental", "materialized_view"])
def test_reader_is_not_blocked_and_never_sees_a_bad_row(postgres_project, kind):
    project = postgres_project
    config = f"materialized='{kind}', unique_key='id', on_schema_change='append_new_columns'"
    model = "{{ config(%s) }} select 1 as id, {{ var('columns') }}" % config
    held_test = "select * from {{ ref('a') }}, pg_advisory_xact_lock(7) where n < 0"
    project.write({"models/a.sql": model, "tests/held.sql": held_test})
    project.run("build --gate --vars '{columns: 1 as n}'")
    with project.warehouse.connect() as reader:
        reader.execute("set lock_timeout = '5s'; select pg_advisory_lock(7)")

        def read():
            assert reader.execute("select n from analytics.a").fetchall() == [(1,)]

        with project.start("""build --gate --vars '{columns: "-1 as n, 2 as added"}'""") as build:
            wait_for(lambda: read() or project.rows(TESTING), "the test to start", every=0.01)
            read()
            reader.execute("select pg_advisory_unlock(7)")
            while build.poll() is None:
                read()
        assert build.returncode == 1
        read()


def test_retry_gates_on_the_tests_that_passed_too(duckdb_project):
    project = duckdb_project
    tests = "models: [{name: a, columns: [{name: id, data_tests: [unique, not_null]}]}]"
    model = "{{ config(materialized='table') }} select * from (values %s) rows(id)"
    project.write({"models/a.sql": model % "(1), (1)", "models/a.yml": tests})
    assert "unique_a_id" in project.fails("build --gate")
    project.write({"models/a.sql": model % "(1), (null)"})
    assert "not_null_a_id" in project.fails("retry")
    assert project.rows("select 1 from information_schema.tables where table_name = 'a'") == []
