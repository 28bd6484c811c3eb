"""What a task makes of its run's partition and conf, with no scheduler."""

from datetime import UTC
from types import SimpleNamespace

import pytest
from airflow.sdk import DAG, CronPartitionTimetable

from airflow_sqlbuild import SqlBuildRunOperationOperator, SqlBuildTaskGroup
from airflow_sqlbuild.errors import ProjectError
from airflow_sqlbuild.provider.controls import Controls
from airflow_sqlbuild.provider.partitions import partition_span
from airflow_sqlbuild.provider.project import projects_of
from airflow_sqlbuild.provider.unexposed import refuse_unexposed_vars
from tests.provider.test_dag_building import CHAIN, TARGET
from tests.support import write_files

BERLIN = CronPartitionTimetable("0 0 * * *", timezone="Europe/Berlin", key_format="%d.%m.%Y")


@pytest.mark.parametrize(
    ("key", "timetable", "span"),
    [
        ("03.01.2026", BERLIN, ["2026-01-02 23", "2026-01-03 23"]),
        ("25.10.2026", BERLIN, ["2026-10-24 22", "2026-10-25 23"]),
        ("2026", None, ["2026-01-01 00", "2027-01-01 00"]),
        ("2026-Q2", None, ["2026-04-01 00", "2026-07-01 00"]),
        ("2026-02", None, ["2026-02-01 00", "2026-03-01 00"]),
        ("2026-01-05 (W02)", None, ["2026-01-05 00", "2026-01-12 00"]),
        ("2026-01-03", None, ["2026-01-03 00", "2026-01-04 00"]),
        ("2026-01-03T10", None, ["2026-01-03 10", "2026-01-03 11"]),
        ("2026-01-03T10:00:00+01:00", None, ["2026-01-03 09", "2026-01-03 09"]),
        ("emea", None, []),
    ],
)
def test_a_partition_is_a_stretch_of_time(key, timetable, span):
    found = partition_span(SimpleNamespace(partition_key=key), timetable, UTC) or ()
    assert [f"{moment.astimezone(UTC):%Y-%m-%d %H}" for moment in found] == span


@pytest.fixture
def shop(tmp_path):
    fresh = "{loaded_at_field: at, freshness: {error_after: {count: 1, period: day}}}"
    files = {
        "models/loads.yml": "sources: [{name: other, tables: [{name: loads, config: %s}]}]" % fresh,
        "models/passed.sql": "{{ config(materialized='ephemeral') }} select * from {{ source('other', 'loads') }}",
        "models/fresh.sql": "select {{ var('day', 1) }} from {{ ref('passed') }}",
    }
    write_files(tmp_path, CHAIN | files)
    return {"project_dir": tmp_path, "target": TARGET, "run_controls": True}


def chosen(dag, **conf):
    (project,) = projects_of(dag)
    selected = project.selected
    keys = Controls.of_run(project, dag, conf).narrowed(
        project, project.manifest, selected, selected
    )
    return {project.manifest.entries[key].name for key in keys}


def test_a_runs_selection_follows_the_groups_settings(shop):
    with DAG("d", params={"exclude": "unique_a_id"}) as dag:
        SqlBuildTaskGroup(indirect_selection="cautious", source_freshness=True, **shop)
    assert chosen(dag, select="a") == {"a", "not_null_a_id"}
    assert chosen(dag, select="fresh") == {"fresh", "loads"}


def test_one_conf_serves_several_groups(shop):
    with DAG("d", params={"z": 5}) as dag:
        SqlBuildTaskGroup("g", select="a", exposed_vars={"x": 1, "y": 1}, **shop)
        SqlBuildTaskGroup("h", select="b", exposed_vars={"y": 2, "z": 2}, **shop)
    seen = [
        project.inputs(False).vars | Controls.of_run(project, dag, {"vars": {"x": 3}}).vars
        for project in projects_of(dag)
    ]
    assert seen == [{"x": 3, "y": 1}, {"y": 2, "z": 5}]


def test_a_key_that_an_operation_reads_is_not_refused(shop):
    with DAG("d") as dag:
        SqlBuildTaskGroup(**shop)
    (project,) = projects_of(dag)
    with pytest.raises(ProjectError, match="doesn't expose"):
        refuse_unexposed_vars(project, dag, {"day": 2})
    del shop["run_controls"]
    arguments = {"day": "{{ dag_run.conf.day }}"}
    SqlBuildRunOperationOperator(task_id="op", macro_name="m", args=arguments, dag=dag, **shop)
    refuse_unexposed_vars(project, dag, {"day": 2})
