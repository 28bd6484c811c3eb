"""Flags, exit codes, artifacts and signals."""

import json
import signal
import subprocess
import sys

import duckdb
import pytest

from dev.local_airflow import wait_for

ENDLESS = {
    "postgres": "select 2 as id from pg_sleep(600)",
    "duckdb": "select max(hash(a.range, b.range)) as id from range(9000000) a, range(9000000) b",
}


def test_exit_codes_and_artifacts(duckdb_project):
    project = duckdb_project
    project.write(
        {
            "models/x/a.sql": "select {{ 1 + 1 }} as id",
            "tests/t.sql": "select * from {{ ref('a') }}",
        }
    )
    assert project.call("run")[0] == 0
    assert (project.folder / "target/compiled/shop/models/x/a.sql").read_text() == "select 2 as id"
    assert "create view" in (project.folder / "target/run/shop/models/x/a.sql").read_text()
    assert project.artifact("manifest.json")["child_map"]["model.shop.a"] == ["test.shop.t"]
    assert project.call("test")[0] == 1
    assert project.artifact("run_results.json")["results"][0]["failures"] == 1
    assert project.call("run --target prod")[0] == 2
    assert project.call("run --no-such-flag")[0] == 2


def test_flags_go_anywhere_and_take_several_values(duckdb_project):
    project = duckdb_project
    project.write({f"models/{name}.sql": "select 1" for name in ("a", "b", "run")})
    assert project.run("--quiet --target dev ls -s run a --output name").split() == ["a", "run"]
    line = project.run("ls -s a --output json --output-keys name config.materialized")
    assert json.loads(line) == {"name": "a", "config.materialized": "view"}
    assert project.run("run", env={"DBT_QUIET": "true"}) == ""


def test_variables_have_dbts_spellings(duckdb_project):
    project = duckdb_project
    project.write({"models/a.sql": "select 1", "seeds/s.csv": "id\n1\n"})
    assert "no target 'x'" in project.fails("ls", {"DBT_ENGINE_TARGET": "x", "DBT_TARGET": "dev"})
    assert project.run("ls --output name", {"DBT_RESOURCE_TYPES": "seed test"}).split() == ["s"]
    assert project.run("ls --output name", {"DBT_EXCLUDE_RESOURCE_TYPES": "seed"}).split() == ["a"]


def test_json_logs_and_custom_metadata(duckdb_project):
    duckdb_project.write({"models/a.sql": "select missing"})
    output = duckdb_project.fails("run --log-format json", {"DBT_ENV_CUSTOM_ENV_job": "7"})
    lines = [json.loads(line)["info"] for line in output.splitlines()]
    assert ["missing" in line["msg"] for line in lines if line["level"] == "error"] == [True]
    assert duckdb_project.artifact("run_results.json")["metadata"]["env"] == {"job": "7"}


def test_compile_opens_no_warehouse_unless_the_project_asks(postgres_project):
    postgres_project.write({"models/a.sql": "select '{{ this }}'"})
    postgres_project.set_profile(port=1, dbname="db")
    assert """select '"db"."analytics"."a"'""" in postgres_project.run("compile -s a")
    assert "could not connect" in postgres_project.fails("run")


def test_command_imports_no_airflow(duckdb_project):
    duckdb_project.write({"models/a.sql": "select 1"})
    script = (
        "import sys; from airflow_sqlbuild.cli.main import run;"
        "assert run(['build', '--profiles-dir', '..']) == 0; assert 'airflow' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], cwd=duckdb_project.folder, check=True)


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_signal_leaves_the_old_table(project, stop):
    project.write({"models/a.sql": "{{ config(materialized='table') }} select 1 as id"})
    project.run("run")
    project.write(
        {"models/a.sql": "{{ config(materialized='table') }}" + ENDLESS[project.warehouse.name]}
    )
    with project.start("run --debug") as process:
        next(line for line in process.stdout if "create table" in line)
        process.send_signal(stop)
        try:
            process.communicate(timeout=60)
        finally:
            process.kill()
    assert process.returncode != 0
    if project.warehouse.name == "postgres":
        sleepers = "select 1 from pg_stat_activity where wait_event = 'PgSleep' and datname = current_database()"
        wait_for(lambda: not project.rows(sleepers), "the query to end", 10)
    assert project.rows("select id from analytics.a") == [(1,)]
    assert project.rows(
        "select count(*) from information_schema.tables where table_schema = 'analytics'"
    ) == [(1,)]


def test_duckdb_says_whom_it_waits_for(duckdb_project):
    duckdb_project.write({"models/a.sql": "select 1 as id"})
    holder = duckdb.connect(duckdb_project.warehouse.path)
    with duckdb_project.start("run") as process:
        assert "(PID " in process.stdout.readline()
        holder.close()
        try:
            process.communicate(timeout=60)
        finally:
            process.kill()
    assert process.returncode == 0


@pytest.mark.parametrize(
    "escape",
    [
        "adapter._node.warehouse.close()",
        "''.__class__.__mro__[1].__subclasses__()",
        "run_query('select 1').to_csv('escaped.csv')",
        "modules.re.compile.__globals__['sys'].exit()",
        "context._scope.warehouse.close()",
        "dbt.concat._scope.warehouse.close()",
        "ref._scope.invocation.inputs.read('env', 'HOME')",
    ],
)
def test_jinja_stays_in_the_sandbox(duckdb_project, escape):
    duckdb_project.write(
        {"models/a.sql": "select 1 {% if execute %}{{ " + escape + " }}{% endif %}"}
    )
    assert "is unsafe" in duckdb_project.fails("run")
