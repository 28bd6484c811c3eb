"""The same projects through dbt-core, in its own environment, and through us."""

import json
import os
import shlex
import shutil
import subprocess
from pathlib import Path

import yaml

from tests.conftest import skip_unless_ci
from tests.support import ROOT, DuckDB, Postgres, Project, texts

HERE = Path(__file__).parent
FILES = yaml.safe_load((HERE / "project.yml").read_text("utf-8"))
ORACLE = Path(os.environ.get("DBT_ORACLE", ROOT / ".venv-dbt"))
COLUMNS = """
    select table_schema, table_name, table_type, column_name, data_type
    from information_schema.columns join information_schema.tables using (table_catalog, table_schema, table_name)
    where table_schema not in ('information_schema', 'pg_catalog') and table_name not like '\\_sqlbuild%'
    order by table_schema, table_name, ordinal_position"""
RAW = """
    create schema raw;
    create table raw.people as select * from (values
        (1, 'Oslo', timestamp '2020-01-01'), (2, 'Lima', timestamp '2020-01-01'), (3, null, timestamp '2020-01-02')
    ) as t (id, city, changed)"""
CHANGES = [
    "update raw.people set city = 'Bern', changed = '2020-02-01' where id = 1; delete from raw.people where id = 2",
    "insert into raw.people values (2, 'Lima', '2020-03-01'), (4, 'Pune', '2020-03-01')",
]
SELECTIONS = [
    *("", "-s +totals", "-s 1+totals", "-s people+1", "-s @people", "-s tag:core,marts"),
    *("-s marts.*", "-s shop.staging", "-s path:models/marts", "-s models/staging/people.sql"),
    *(
        "-s people.sql",
        "-s source:raw+",
        "-s source:raw.people",
        "-s package:kit",
        "-s +exposure:board",
    ),
    *(
        "-s config.materialized:incremental",
        "-s config.meta.owner:money",
        "-s config.severity:warn",
    ),
    *("-s test_type:singular", "-s test_type:generic", "-s test_type:unit", "-s test_name:unique"),
    *("-s resource_type:seed", "-s group:money", "-s access:public", "-s version:old", "-s dim.v1"),
    *("-s dim_v2", "-s +metric:spend", "-s semantic_model:sales+", "-s unit_test:sums_amounts"),
    *("-s +totals --exclude people", "-s tot* peo?le", "--exclude tag:core", "--selector nightly"),
    *("--selector careful", "-s totals --resource-type test", "--resource-type analysis"),
    *(f"-s totals --indirect-selection {mode}" for mode in ("cautious", "buildable", "empty")),
    "-s totals people --indirect-selection cautious",
]


def in_dbt(project, *commands):
    """Run commands in one dbt process, and return what each gave back."""
    if not (ORACLE / "bin/dbt").exists():
        skip_unless_ci("dbt's environment is missing. `make test` installs it.")
    arguments = [[*shlex.split(c), "--profiles-dir", str(project.home), "-q"] for c in commands]
    done = subprocess.run(
        [ORACLE / "bin/python", HERE / "drive_dbt.py", json.dumps(arguments)],
        cwd=project.folder,
        env={**os.environ, "DO_NOT_TRACK": "1"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return json.loads(done.stdout.splitlines()[-1])


def observed(project):
    facts = {}
    for key, node in project.artifact("manifest.json")["nodes"].items():
        config = {
            name: node["config"].get(name) for name in ("materialized", "severity", "enabled")
        }
        parents = sorted(node["depends_on"].get("nodes", []))
        facts[key] = [
            node["schema"],
            node["alias"],
            node["fqn"],
            sorted(node["tags"]),
            parents,
            config,
        ]
    for result in project.artifact("run_results.json")["results"]:
        facts["status", result["unique_id"]] = result["status"]
    for schema, table, kind, column, data_type in project.rows(COLUMNS):
        facts.setdefault((schema, table), [kind]).append((column, data_type))
    for schema, table in [key for key in facts if isinstance(key, tuple) and key[0] != "status"]:
        # What depends on the clock is compared by whether it is there.
        timed = table.startswith("by_") and table != "by_timestamp"
        names = [
            f"{name} is null"
            if timed and name.startswith("dbt_") and name != "dbt_is_deleted"
            else f'"{name}"'
            for name, _ in facts[schema, table][1:]
        ]
        rows = project.rows(f'select {", ".join(names)} from "{schema}"."{table}"')
        facts["rows", schema, table] = sorted(texts(rows), key=repr)
    return facts


def history(tmp_path, warehouse, engines):
    """Build three times over changing data, each time with the next engine."""
    home = tmp_path / "-".join(engines)
    home.mkdir()
    own = Postgres(warehouse.port) if warehouse.name == "postgres" else DuckDB(home / "wh.duckdb")
    project, seen = Project(home, own, FILES), []
    for engine, change in zip(engines, [RAW, *CHANGES], strict=True):
        own.query(change)
        shutil.rmtree(project.folder / "target", ignore_errors=True)
        in_dbt(project, "build") if engine == "dbt" else project.call("build")
        seen.append(observed(project))
    return seen


def test_graph_statuses_and_rows_match_and_tables_change_hands(tmp_path, warehouse):
    expected = history(tmp_path, warehouse, ["dbt"] * 3)
    statuses = {value for key, value in expected[0].items() if key[0] == "status"}
    assert statuses == {"success", "pass", "warn", "fail", "error", "skipped", "no-op"}
    for engines in (["ours"] * 3, ["dbt", "ours", "dbt"]):
        for ours, theirs in zip(history(tmp_path, warehouse, engines), expected, strict=True):
            differing = {key for key in ours | theirs if ours.get(key) != theirs.get(key)}
            assert {key: (ours.get(key), theirs.get(key)) for key in differing} == {}


def test_selections_match(tmp_path, duckdb_file):
    project = Project(tmp_path, duckdb_file, FILES)
    commands = [f"ls {selection}" for selection in SELECTIONS]
    expected = dict(zip(commands, map(sorted, in_dbt(project, *commands)), strict=True))
    assert all(expected.values())
    ours = {command: sorted(project.run(f"{command} -q").split()) for command in commands}
    assert {c: set(ours[c]) ^ set(expected[c]) for c in commands if ours[c] != expected[c]} == {}
