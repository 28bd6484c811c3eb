"""init, debug, clean, show, --conn-id, and what a run prints."""

import json
import os
import pty
import subprocess
import sys
from contextlib import chdir, suppress

import pytest

from airflow_sqlbuild.cli.main import run
from tests.support import COMMAND

NUMBERS = {
    "seeds/numbers.csv": "n\n" + "\n".join(map(str, range(1, 21))),
    "models/even.sql": "{{ config(materialized='ephemeral') }} select n from {{ ref('numbers') }} where n % 2 = 0",
    "models/halves.sql": "select n, n / 2 as half from {{ ref('even') }} order by n limit 8;",
}


def test_init_writes_a_project_that_builds_and_a_dag_that_loads(tmp_path, capsys):
    with chdir(tmp_path):
        assert run(["init", "cafe"]) == 0
        assert "airflow-sqlbuild build" in capsys.readouterr().out
        assert [run(["init", name]) for name in ("cafe", "../cafe")] == [2, 2]
    with chdir(tmp_path / "cafe"):
        assert [run([command]) for command in ("debug", "build")] == [0, 0]
        assert "PASS=6 " in capsys.readouterr().out
        script = "from cafe_dag import dag; assert 'customers.run' in dag.task_ids"
        subprocess.run([sys.executable, "-c", script], check=True)


def test_init_fills_the_current_folder_if_it_is_empty(tmp_path, capsys):
    for name in ("cafe/.git", "my-cafe"):
        (tmp_path / name).mkdir(parents=True)
    with chdir(tmp_path / "cafe"):
        assert run(["init", "."]) == 0
        assert "cd " not in capsys.readouterr().out
        assert (tmp_path / "cafe/cafe_dag.py").is_file()
        assert run(["init", "."]) == 2
        assert "not empty" in capsys.readouterr().out
    with chdir(tmp_path / "my-cafe"):
        assert run(["init", "."]) == 2
        assert "Rename this folder" in capsys.readouterr().out


def test_a_first_plan_and_the_count_of_reused_nodes(duckdb_project):
    project = duckdb_project
    project.write(NUMBERS)
    first = project.run("plan")
    assert "its first run builds it all" in first and "Downstream" not in first
    partial = project.run("plan -s numbers")
    assert "1 of 1 node would" in partial and "Downstream models: halves\n" in partial
    assert "PASS=2 WARN=0 ERROR=0 SKIP=0 NO-OP=0 TOTAL=2" in project.run("build --reuse")
    assert "PASS=0 WARN=0 ERROR=0 SKIP=0 NO-OP=0 REUSED=2 TOTAL=2" in project.run("build --reuse")
    assert "first run" not in project.run("plan")


def test_check_counts_nodes_by_kind(duckdb_project):
    duckdb_project.write(NUMBERS)
    assert duckdb_project.run("check").startswith("shop on duckdb: 2 models, 1 seed\n")


def test_debug_names_the_step_that_fails_and_no_password(postgres_project):
    assert "hunter2" not in postgres_project.run("debug")
    postgres_project.set_profile(dbname="missing")
    code, output = postgres_project.call("debug")
    assert code == 1 and "ERROR Connection: could not connect" in output
    assert "hunter2" not in output


def test_clean_deletes_its_targets_but_not_what_links_lead_to(duckdb_project, tmp_path):
    project = duckdb_project
    files = {"target/x": "", "dbt_packages/x": "", "../kept/x": "", "models/a.sql": ""}
    project.write({"dbt_project.yml": "clean-targets: [target, dbt_packages, link]", **files})
    for link in ("link", "dbt_packages/kit"):
        (project.folder / link).symlink_to(tmp_path / "kept")
    project.run("clean")
    assert sorted(os.listdir(project.folder)) == ["dbt_project.yml", "models"]
    assert (tmp_path / "kept/x").exists()


@pytest.mark.parametrize("name", [".", "..", "../kept", "link/x", "sql", "sql/m/a.sql", "seeds"])
def test_clean_refuses(duckdb_project, tmp_path, name):
    project = duckdb_project
    settings = f"model-paths: [sql/m]\nclean-targets: [target, {name}]"
    files = dict.fromkeys(["target/x", "../kept/x", "sql/m/a.sql", "seeds/s.csv"], "")
    project.write({"dbt_project.yml": settings, **files})
    (project.folder / "link").symlink_to(tmp_path / "kept")
    assert f"dbt_project.yml:4: {name} " in project.fails("clean")
    assert all((project.folder / file).exists() for file in files)


def test_previews(project):
    project.write(NUMBERS)
    assert "| 10 |" in project.run("seed --show")
    assert project.run("show -q -s halves --limit 1").split("\n")[0] == "| n | half |"
    shown = json.loads(project.run("show -s halves --output json"))
    assert shown == {"node": "halves", "show": [{"n": 2 * i, "half": i} for i in range(1, 6)]}
    inline = """--inline "select * from {{ ref('even') }}" """
    assert len(json.loads(project.run(f"show {inline} --limit -1 --output json"))["show"]) == 10
    assert '"analytics"."numbers"' in project.run(f"compile {inline}")
    project.run("show --limit -1 --inline 'delete from analytics.numbers'")
    assert project.rows("select count(*) from analytics.numbers") == [(20,)]
    code, output = project.call("show --inline 'select nothing'")
    assert code == 1 and output.startswith("--inline:1: ")
    assert project.call("show")[0] == 2


def test_conn_id_takes_the_place_of_profiles(project):
    project.write(
        NUMBERS | {f"models/m{n}.sql": "select * from {{ ref('halves') }}" for n in range(4)}
    )
    (project.home / "profiles.yml").unlink()
    env = os.environ | {"AIRFLOW_CONN_WH": json.dumps(project.warehouse.connection_fields())}
    with project.start("build --conn-id wh --schema chosen --threads 4 -q", env=env) as process:
        assert process.communicate(timeout=120)[0] == ""
    assert project.rows("select count(*) from chosen.m3") == [(8,)]


def test_fail_fast_and_the_summary(duckdb_project):
    project = duckdb_project
    project.write({f"models/m{n}.sql": "select 1 as id" for n in range(4)})
    project.write(
        {"tests/a.sql": "{{ config(severity='warn') }} select 1", "tests/b.sql": "select 1"}
    )
    summary = project.fails("build --threads 1").partition("\n\n")[2]
    places = [summary.index(text) for text in ("FAIL test b", "WARN test a", "Slowest:", "Done in")]
    assert places == sorted(places) and "\x1b" not in summary
    project.write(
        {"models/m0.sql": "select nothing", "models/m1.sql": "select * from {{ ref('m2') }}"}
    )
    project.fails("run --fail-fast --threads 1")
    assert project.statuses()["m1"] == "skipped"


def test_warn_error_options(duckdb_project):
    duckdb_project.write({"models/a.sql": "select 1"})
    name = "NoNodesForSelectionCriteria"
    outcomes = {
        "{error: all}": 2,
        f"{{error: [{name}]}}": 2,
        f"{{include: all, exclude: [{name}]}}": 0,
        "{error: [NothingToDo]}": 0,
        "{error: [Unheard]}": 2,
    }
    command = "run -s a typo --warn-error-options"
    assert {text: duckdb_project.call(f"{command} '{text}'")[0] for text in outcomes} == outcomes
    assert "typo" not in duckdb_project.run(f"{command} '{{silence: [{name}]}}'")


def test_a_terminal_shows_what_is_running(postgres_project):
    postgres_project.write(
        {"models/slow.sql": "{{ config(materialized='table') }} select 1 as id from pg_sleep(1)"}
    )
    ours, theirs = pty.openpty()
    command, env = [COMMAND, "run", "--profiles-dir", ".."], os.environ | {"TERM": "xterm"}
    with subprocess.Popen(command, cwd=postgres_project.folder, stdout=theirs, env=env):
        os.close(theirs)
        screen = b""
        with suppress(OSError), open(ours, "rb", buffering=0) as terminal:
            while chunk := terminal.read(4096):
                screen += chunk
    assert b"table slow" in screen.partition(b"SUCCESS")[0] and b"PASS=1" in screen
