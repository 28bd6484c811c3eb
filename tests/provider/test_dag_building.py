"""The DAGs that the factory builds, with no scheduler and no connection."""

import re
import subprocess
import sys
from contextlib import nullcontext
from datetime import timedelta
from pathlib import Path
from unittest import mock

import pytest
from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.sdk import DAG

from airflow_sqlbuild import (
    DuckDBTarget,
    PostgresTarget,
    SqlBuildDag,
    SqlBuildFreshnessOperator,
    SqlBuildModelOperator,
    SqlBuildRunOperationOperator,
    SqlBuildSelectionOperator,
    SqlBuildTaskGroup,
    SqlBuildTestOperator,
    connect_groups,
    parent_assets,
)
from airflow_sqlbuild.errors import ProjectError, TransientError
from airflow_sqlbuild.provider import internals
from airflow_sqlbuild.provider.shaping import TEST_MODES
from airflow_sqlbuild.provider.unexposed import refuse_unexposed_vars
from tests.support import write_files

TARGET = PostgresTarget("absent", "analytics")
CHAIN = {
    "dbt_project.yml": "",
    "seeds/s.csv": "id\n1\n",
    "models/a.sql": "{{ config(tags='ends', docs={'node_color': 'gold'}) }} select * from {{ ref('s') }}",
    "models/e.sql": "{{ config(materialized='ephemeral') }} select * from {{ ref('a') }}",
    "models/b.sql": "select * from {{ ref('e') }} join {{ source('raw', 'people') }} using (id)",
    "models/late/c.sql": "{{ config(tags='ends') }} select * from {{ ref('b') }}",
    "models/side.sql": "select * from {{ ref('a') }}",
    "tests/both.sql": "select * from {{ ref('a') }} except select * from {{ ref('b') }}",
    "tests/alone.sql": "select 1 limit 0",
    "models/p.yml": """
sources: [{name: raw, tables: [{name: people, columns: [{name: id, data_tests: [unique]}]}]}]
models:
  - {name: a, description: See notes.md, columns: [{name: id, data_tests: [unique, not_null]}]}
unit_tests:
  - {name: fixed, model: side, given: [{input: ref('a'), rows: []}], expect: {rows: []}}
""",
}


@pytest.fixture
def build(tmp_path):
    def build(files=None, **arguments):
        write_files(tmp_path, CHAIN | (files or {}))
        return SqlBuildDag(
            "d", **{"project_dir": tmp_path, "target": TARGET, "assets": False} | arguments
        )

    return build


def waits(dag, name):
    """Name every node that must finish before this one."""
    above = dag[name].get_flat_relatives(upstream=True)
    entries = dag[name].bound_project.manifest.entries
    return {entries[key].name for task in above for key in task.unique_ids}


@pytest.mark.parametrize("tests", ["each", "per_model", "inline", "gate"])
def test_tests_block_what_dbt_build_blocks(build, tests):
    dag = build(tests=tests)
    for_a = {"s", "a", "unique_a_id", "not_null_a_id"}
    assert waits(dag, "b") == for_a | {"source_unique_raw_people_id"}
    assert waits(dag, "both") == waits(dag, "b") | {"b"}
    assert waits(dag, "c") == waits(dag, "both") | {"both"}
    assert waits(dag, "side") - {"fixed"} == for_a
    assert waits(dag, "alone") == set()
    side = dag["side"]
    assert "fixed" in waits(dag, "side") or side.unique_ids[0].endswith("fixed")


@pytest.mark.parametrize(
    ("tests", "tasks"),
    [("each", 11), ("per_model", 10), ("inline", 8), ("gate", 8), ("after_all", 6), ("none", 5)],
)
def test_each_test_runs_exactly_once(build, tests, tasks):
    dag = build(tests=tests)
    ids = [key for task in dag.tasks for key in task.unique_ids if "test." in key]
    assert (len(dag.tasks), len(ids), len(set(ids))) == (tasks, *[0 if tests == "none" else 6] * 2)


def test_after_all_comes_last_and_blocks_nothing(build):
    dag = build(tests="after_all")
    assert waits(dag, "c") == {"s", "a", "b"}
    assert waits(dag, "unique_a_id") == {"s", "a", "b", "c", "side"}


def test_order_survives_unselected_models(build):
    dag = build(select="tag:ends", tests="none")
    assert {task.unique_id: task.upstream_task_ids for task in dag.tasks} == {
        "model.shop.a": set(),
        "model.shop.c": {"a.run"},
    }
    assert build(select=["+path:models/late"], exclude=["+a"], tests="none").task_ids == [
        "b.run",
        "c.run",
    ]


@pytest.mark.parametrize(
    "arguments",
    [{"select": "sid"}, {"select": "a", "exclude": "a"}, {"select": "e", "tests": "none"}],
)
def test_selection_of_nothing_is_an_error(build, arguments):
    with pytest.raises(ProjectError, match=r"Did you mean 'side'|nothing to run"):
        build(**arguments)


def test_ids_depend_only_on_their_own_node(build):
    before = {task.unique_id: task.task_id for task in build().tasks}
    long = "x" * 200
    added = {
        "models/naïve 模型.sql": "select 1",
        "models/naive 模特.sql": "select 1",
        f"models/{long}.sql": "select 1 as id",
        "models/more.yml": f"""
models:
  - {{name: b, columns: [{{name: id, tests: [{{unique: {{name: same}}}}, {{not_null: {{name: same}}}}]}}]}}
  - {{name: {long}, columns: [{{name: {long}, tests: [unique]}}]}}
""",
    }
    after = {task.unique_id: task.task_id for task in build(added).tasks}
    assert before.items() <= after.items()
    assert len(after) == len(before) + 6
    assert all(re.fullmatch(r"[A-Za-z0-9_.-]{1,170}", task_id) for task_id in after.values())


def test_what_the_ui_shows(build):
    dag = build({"models/gone.yml": "models: [{name: gone}]"})
    task = dag["a"]
    assert (task.task_display_name, task.ui_color, task.doc_md) == ("a", "gold", "See notes.md\n")
    assert {each.task_display_name for each in task.task_group} == {
        "a",
        "unique_a_id",
        "not_null_a_id",
    }
    assert len({dag[name].ui_color for name in ("s", "b", "both")}) == 3
    assert "no model is named 'gone'" in dag.doc_md
    assert dag.max_active_runs == 1


def test_group_is_one_task_to_its_neighbours(tmp_path):
    write_files(tmp_path, CHAIN | {"dbt_project.yml": "on-run-end: select 1"})
    with DAG("d", default_args={"trigger_rule": "none_failed"}):
        group = SqlBuildTaskGroup(
            "g", project_dir=tmp_path, target=TARGET, operator_args={"retries": 3}
        )
        before, after = EmptyOperator(task_id="before"), EmptyOperator(task_id="after")
        before >> group >> after
    inside = {task.task_id for task in group}
    assert before.get_flat_relative_ids(upstream=False) == inside | {"after"}
    assert after.get_flat_relative_ids(upstream=True) == inside | {"before"}
    assert (group["s"].trigger_rule, group["a"].trigger_rule) == ("none_failed", "all_success")
    assert group["model.shop.a"].retries == 3
    with pytest.raises(KeyError, match="Did you mean 'side'"):
        group["sid"]
    with pytest.raises(KeyError, match="'e' is ephemeral, so it has no task"):
        group["e"]


def test_direct_edges_equal_airflows_own():
    def edges(connect):
        with DAG("d") as dag:
            a, b, c = (EmptyOperator(task_id=name) for name in "abc")
            connect([a, b], c)
        return [(task.upstream_task_ids, task.downstream_task_ids) for task in dag.tasks]

    assert edges(internals.connect) == edges(lambda parents, child: child.set_upstream(parents))


def test_parsing_needs_the_database_only_if_the_project_reads_it(build, monkeypatch):
    build({"models/x.sql": "{% do adapter.get_relation(this.database, 'a', 'b') %} select 1"})
    reader = {"models/x.sql": "{{ config(alias='in_' ~ target.database) }} select 1"}
    with pytest.raises(ProjectError, match=r"models/x.sql:1: .* Pass database="):
        build(reader)

    def alias(dag):
        return dag["x"].bound_project.manifest.entries["model.shop.x"].alias

    assert (
        alias(build(reader, target=PostgresTarget("absent", "s", database="given"))) == "in_given"
    )
    monkeypatch.setenv("AIRFLOW_CONN_ABSENT", "postgres://127.0.0.1/looked_up")
    assert alias(build(reader)) == "in_looked_up"


@pytest.mark.parametrize(
    ("connection", "complaint"),
    [
        (None, "no Airflow connection"),
        ("duckdb:///tmp/file.duckdb", "in memory"),
        ('{"conn_type": "duckdb", "host": ":memory:"}', "in memory"),
        ("postgres://user:hunter2-pw@127.0.0.1/db", "of type 'postgres'"),
    ],
)
def test_duckdb_connection_must_name_a_file(monkeypatch, connection, complaint):
    if connection:
        monkeypatch.setenv("AIRFLOW_CONN_DUCKDB_DEFAULT", connection)
    with pytest.raises(ProjectError, match=complaint):
        DuckDBTarget("duckdb_default").connect(read_only=False)


def test_unreachable_postgres_is_retried_and_shows_no_password(monkeypatch, postgres):
    monkeypatch.setenv(
        "AIRFLOW_CONN_W", f"postgres://postgres:hunter2-pw@127.0.0.1:{postgres.port}/hunter2-pw"
    )
    with pytest.raises(TransientError, match="connection 'w'") as caught:
        PostgresTarget("w", "s").connect(read_only=False)
    assert "hunter2-pw" not in str(caught.value)


def test_standalone_operators(tmp_path):
    write_files(tmp_path, CHAIN)
    shared = {"project_dir": tmp_path, "target": TARGET}
    assert SqlBuildModelOperator(task_id="t", node="a", **shared).unique_id == "model.shop.a"
    assert SqlBuildTestOperator(task_id="t", node="both", **shared).unique_id == "test.shop.both"
    with pytest.raises(ProjectError, match="ephemeral"):
        SqlBuildModelOperator(task_id="t", node="e", **shared)


def test_a_standalone_node_takes_its_own_tests_when_asked(tmp_path):
    write_files(tmp_path, CHAIN)

    def names(node, **more):
        task = SqlBuildModelOperator(
            task_id="t", node=node, project_dir=tmp_path, target=TARGET, **more
        )
        return [task.bound_project.manifest.entries[key].name for key in task.unique_ids]

    assert names("a") == ["a"]
    assert names("a", tests="gate") == ["a", "unique_a_id", "not_null_a_id"]
    assert names("side", tests="inline") == ["fixed", "side"]


@pytest.mark.parametrize(
    ("operator", "arguments", "complaint"),
    [
        (SqlBuildModelOperator, {}, "needs node"),
        (SqlBuildModelOperator, {"node": "a", "source_freshness": True}, "take source_freshness"),
        (SqlBuildModelOperator, {"node": "a", "artifacts_path": "x"}, "take artifacts_path"),
        (SqlBuildModelOperator, {"node": "a", "select": "b"}, "take select"),
        (SqlBuildModelOperator, {"node": "a", "tests": "each"}, "single task"),
        (SqlBuildTestOperator, {"node": "both", "tests": "gate"}, "take tests"),
        (SqlBuildFreshnessOperator, {"node": "raw.people", "source_freshness": False}, "always"),
        (SqlBuildRunOperationOperator, {"macro_name": "m", "reuse": True}, "take reuse"),
        (SqlBuildSelectionOperator, {"node": "a"}, "take node"),
        (SqlBuildSelectionOperator, {"operator_args": {"retries": 1}}, "take operator_args"),
        (SqlBuildSelectionOperator, {"tests": "after_all"}, "single task"),
        (SqlBuildSelectionOperator, {"source_freshness": timedelta(1)}, "can't wait"),
    ],
)
def test_a_standalone_operator_refuses_what_it_would_ignore(
    tmp_path, operator, arguments, complaint
):
    write_files(tmp_path, CHAIN)
    with pytest.raises((TypeError, ProjectError), match=complaint):
        operator(task_id="t", project_dir=tmp_path, target=TARGET, **arguments)


def test_a_standalone_operator_adds_its_controls_to_the_trigger_form(tmp_path):
    write_files(tmp_path, CHAIN)
    with DAG("d") as dag:
        SqlBuildSelectionOperator(
            task_id="t",
            project_dir=tmp_path,
            target=TARGET,
            run_controls=True,
            exposed_vars={"day": 1},
        )
    assert set(dag.params) == {"select", "exclude", "full_refresh", "day"}


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ({"operator_args": {"vars": {"a": 1}}}, r"Pass vars=\.\.\. to SqlBuildDag"),
        ({"operator_args": {"full_refresh": True}}, r"Pass full_refresh=\.\.\. to SqlBuildDag"),
        ({"operator_args": {"task_id": "t"}}, "each task has its own"),
        ({"operator_args": "retries"}, "operator_args must be a dict"),
        ({"exposed_vars": ["day"]}, "exposed_vars must be a dict of names and defaults"),
        ({"vars": "day: 1"}, "vars must be a dict"),
        ({"select": "{{ params.models }}"}, "select can't be an Airflow template.*run_controls"),
        ({"exclude": ["a", "{{ ds }}"]}, "exclude can't be an Airflow template"),
        ({"artifacts_path": "out/{{ ds }}"}, "artifacts_path can't be an Airflow template"),
        ({"target": DuckDBTarget("c", "s_{{ ds }}")}, "schema can't be an Airflow template"),
        ({"target": "warehouse"}, "target must be a PostgresTarget"),
        ({"reuse": "false"}, "reuse must be True or False"),
        ({"tests": "gated"}, "Did you mean 'gate'"),
        ({"indirect_selection": "careful"}, "Use one of: .*cautious"),
    ],
)
def test_a_mistaken_argument_says_what_to_pass(build, arguments, complaint):
    with pytest.raises(ProjectError, match=complaint):
        build(**arguments)


@pytest.mark.parametrize(
    ("conf", "refused"),
    [
        *(
            ({name: 1}, name)
            for name in ("declared", "scoped", "in_sql", "in_macro", "fixed", "day")
        ),
        ({"vars": {"declared": 1}}, "declared"),
        *(({name: 1}, None) for name in ("ticket", "shop", "exposed", "own_param", "passed_on")),
    ],
)
def test_a_conf_may_not_set_a_var_to_no_effect(build, conf, refused):
    dag = build(
        {
            "dbt_project.yml": "vars: {declared: 1, own_param: 1, exposed: 1, shop: {scoped: 1}}",
            "models/x.sql": "select {{ var('in_sql', 1) }}",
            "macros/m.sql": '{% macro m() %}{{ var("in_macro") }}{% endmacro %}',
        },
        vars={"fixed": 1, "day": "{{ ds }}", "passed_on": "{{ dag_run.conf['passed_on'] }}"},
        exposed_vars={"exposed": 1},
        params={"own_param": 1},
    )
    with pytest.raises(ProjectError, match=f"sets {refused!r}") if refused else nullcontext():
        refuse_unexposed_vars(dag["x"].bound_project, dag, conf)


def test_provider_is_registered():
    from airflow.providers_manager import ProvidersManager

    assert "airflow-sqlbuild" in ProvidersManager().providers


def test_warm_dag_file_imports_no_parser_and_no_driver(build, tmp_path):
    build()
    script = f"""
import sys
from airflow_sqlbuild import *
SqlBuildDag("d", project_dir={str(tmp_path)!r}, target=PostgresTarget("absent", "analytics"))
print([name for name in sys.modules if name.startswith(("airflow_sqlbuild.parser", "airflow_sqlbuild.templating", "duckdb", "agate"))])
"""
    assert (
        subprocess.check_output([sys.executable, "-c", script], text=True).splitlines()[-1] == "[]"
    )


def test_parse_command_prebuilds_the_cache_of_a_dag(tmp_path):
    output = "{type: postgres, host: 127.0.0.1, user: u, dbname: db, schema: analytics}"
    files = {
        "dbt_project.yml": "profile: shop",
        "profiles.yml": f"shop: {{outputs: {{prod: {output}}}}}",
        "models/a.sql": "select {{ var('day') }}, {{ var('region') }}, {{ var('size') }}",
    }
    write_files(tmp_path / "built", files)
    flags = ["--target", "prod", "--run-var", "region", "--run-var", "day", "--vars"]
    command = [Path(sys.executable).with_name("airflow-sqlbuild"), "parse", *flags]
    subprocess.run([*command, "{size: 3, region: eu}"], cwd=tmp_path / "built", check=True)
    with mock.patch("airflow_sqlbuild.parser.parse.parse_project") as parser:
        dag = SqlBuildDag(
            "d",
            project_dir=(tmp_path / "built").rename(tmp_path / "deployed"),
            target=PostgresTarget("absent", "analytics", name="prod"),
            vars={"size": 3, "day": "{{ ds }}"},
            exposed_vars={"region": "eu"},
        )
    assert dag.task_ids == ["a.run"]
    assert not parser.called


def uris(assets):
    return [asset.uri for asset in assets]


def test_assets_are_declared_when_the_dag_is_parsed(build):
    target = PostgresTarget("absent", "analytics", asset_uri="postgres://db.example.com:5432/shop")
    dag = build(target=target, assets=True)
    start = "postgres://db.example.com:5432/shop"
    producers = {uri: task.task_id for task in dag.tasks for uri in uris(task.outlets)}
    assert producers == {
        f"{start}/analytics/s": "s.seed",
        f"{start}/analytics/a": "a.ready",
        f"{start}/analytics/b": "test-both",
        f"{start}/analytics/c": "c.run",
        f"{start}/analytics/side": "side.run",
    }
    assert waits(dag, "a.ready") >= {"unique_a_id", "not_null_a_id", "both"}
    assert uris(dag["b"].inlets) == [f"{start}/raw/people"]
    assert not any(task.outlets or task.inlets for task in build(assets=False).tasks)


def test_outside_parents_as_assets(tmp_path):
    write_files(tmp_path, CHAIN)
    project = {"project_dir": tmp_path, "target": TARGET, "select": "b+"}
    assert uris(parent_assets(**project)) == ["x-sqlbuild://absent/analytics/a"]
    assert len(parent_assets(sources=True, **project)) == 2


def test_groups_are_wired_by_their_real_edges(tmp_path):
    write_files(tmp_path, CHAIN)
    shared = {"project_dir": tmp_path, "target": TARGET, "indirect_selection": "cautious"}
    with DAG("d"):
        early = SqlBuildTaskGroup("early", select="+a", tests="per_model", **shared)
        late = SqlBuildTaskGroup("late", select="b c", **shared)
        connect_groups(early, late)
    assert late["b"].upstream_task_ids == {"early.a.run", "early.a.tests"}
    assert late["c"].upstream_task_ids == {"late.b.run"}


def test_one_group_that_tests_last_leaves_the_others_tests_blocking(tmp_path):
    write_files(tmp_path, CHAIN)
    shared = {"project_dir": tmp_path, "target": TARGET, "indirect_selection": "cautious"}
    with DAG("d"):
        early = SqlBuildTaskGroup("early", select="+a", tests="per_model", **shared)
        late = SqlBuildTaskGroup("late", select="b c", tests="after_all", **shared)
        connect_groups(early, late)
    assert "early.a.tests" in late["b"].upstream_task_ids


def test_a_connection_in_default_args_is_for_other_operators(build):
    assert build(default_args={"conn_id": "other"})["a"].target == TARGET
    assert build(operator_args={"conn_id": "other"})["a"].target.conn_id == "other"


def test_graph_and_assets_follow_an_exposed_default(build):
    model = "{{ config(alias='x_' ~ var('region'), enabled=var('on', false)) }} select 1"
    dag = build({"models/x.sql": model}, exposed_vars={"region": "eu", "on": True}, assets=True)
    assert uris(dag["x"].outlets) == ["x-sqlbuild://absent/analytics/x_eu"]


def test_a_table_read_without_ref_comes_first_if_dbt_would_start_it_first(build):
    files = {
        "models/first.sql": "select 1 as id -- from analytics.s",
        "models/last.sql": "select * from {{ ref('b') }}",
        "models/named.sql": "select * from {{ ref('side') }} join {{ target.schema }}.first using (id)",
        "models/sourced.sql": "select * from {{ ref('a') }}, {{ source('own', 'first') }}",
        "models/made.sql": "{% do api.Relation.create(schema='analytics', identifier='first') %} table {{ ref('a') }}",
        "models/asks.sql": "{% do run_query('select 1 from analytics.first') %} table {{ ref('a') }}",
        "models/twin/named.sql": "{{ config(enabled=false) }} select 1",
        "models/previous.sql": "select * from {{ source('own', 'last') }}",
        "models/own.yml": "sources: [{name: own, schema: analytics, tables: [{name: first}, {name: last}]}]",
    }
    dag = build(files, tests="none")
    assert waits(dag, "named") == {"s", "a", "side", "first"}
    assert waits(dag, "sourced") == waits(dag, "made") == waits(dag, "asks") == {"s", "a", "first"}
    assert waits(dag, "previous") == waits(dag, "first") == set()
    edited = build(files | {"models/first.sql": "select * from analytics.s"}, tests="none")
    assert waits(edited, "first") == {"s"}


def test_settings_from_meta_and_the_python_hook(build):
    meta = {
        "airflow": {"pool": "heavy", "timeout": 90, "connection": "big", "retries": 5},
        "cosmos": {"operator_kwargs": {"retries": 1, "owner": "money", "install_deps": True}},
    }

    def customize(task, node):
        task.queue = node.resource_type

    dag = build(
        {"dbt_project.yml": f"models: {{shop: {{a: {{+meta: {meta}}}}}}}"}, customize=customize
    )
    a, test = dag["a"], dag["unique_a_id"]
    assert (a.pool, a.execution_timeout.seconds, a.retries, a.owner) == ("heavy", 90, 5, "money")
    assert (a.target.conn_id, test.target.conn_id, dag["b"].target.conn_id) == (
        "big",
        "big",
        "absent",
    )
    assert (a.queue, test.queue, test.pool) == ("model", "test", "default_pool")
    with pytest.raises(ProjectError, match="Did you mean 'retries'"):
        build({"dbt_project.yml": "models: {+meta: {airflow: {retrys: 1}}}"})


def test_controls_are_params_of_the_dag_and_not_of_each_task(build):
    dag = build(exposed_vars={"day": "monday"})
    assert set(dag.params) == {"select", "exclude", "full_refresh", "day"}
    assert not any(task.params for task in dag.tasks)


def test_dag_version_follows_the_project_and_not_its_place(tmp_path):
    from airflow.models.serialized_dag import SerializedDagModel
    from airflow.serialization.serialized_objects import DagSerialization

    def version(folder, sql):
        write_files(tmp_path / folder, CHAIN | {"models/side.sql": sql})
        dag = SqlBuildDag("d", project_dir=tmp_path / folder, target=TARGET, customize=lambda *_: 0)
        return SerializedDagModel.hash(DagSerialization.to_dict(dag))

    assert (
        version("here", "select 1") == version("there", "select 1") != version("here", "select 2")
    )


@pytest.mark.filterwarnings("error:.*depend on each other in a cycle")
@pytest.mark.parametrize("tests", TEST_MODES)
def test_task_groups_form_no_cycle(build, tests):
    build(tests=tests, assets=True).check_cycle()
