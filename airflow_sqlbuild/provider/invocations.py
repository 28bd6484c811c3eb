"""From a task and its DAG run to the invocation that all the run's tasks share."""

import json
import re
from datetime import UTC, datetime
from typing import Any
from uuid import NAMESPACE_URL, uuid5

from airflow.sdk import Context

from airflow_sqlbuild.engine.load import load_manifest
from airflow_sqlbuild.engine.start import (
    graph_would_change,
    refuse_nodes_enabled_by_the_run,
    start_invocation,
)
from airflow_sqlbuild.errors import ProjectError
from airflow_sqlbuild.manifest.inputs import Inputs, Interval
from airflow_sqlbuild.manifest.manifest import Manifest
from airflow_sqlbuild.provider import internals
from airflow_sqlbuild.provider.controls import Controls, as_bool
from airflow_sqlbuild.provider.operators import SqlBuildOperator
from airflow_sqlbuild.provider.partitions import partition_span
from airflow_sqlbuild.provider.project import projects_of
from airflow_sqlbuild.provider.unexposed import refuse_unexposed_vars
from airflow_sqlbuild.secrets import hide
from airflow_sqlbuild.templating.invocation import Invocation

_RUN_FIELDS = ("dag_id", "run_id", "partition_key")
# What comes from a Variable or a Connection may be a secret in a form that Airflow doesn't know.
_FROM_A_STORE = re.compile(r"\b(var|conn)\s*[.[]")


def invocation_for(task: SqlBuildOperator, context: Context) -> Invocation:
    project, run, ti = task.bound_project, context["dag_run"], context["ti"]
    controls = Controls.of_run(project, task.dag, run.conf or {})
    refuse_unexposed_vars(project, task.dag, run.conf or {})
    hide(internals.masked_texts([project.fixed_vars, task.vars, controls.vars]))
    inputs = project.inputs(as_bool(task.full_refresh) or controls.full_refresh)
    manifest = _current_manifest(task, inputs, {**task.vars, **controls.vars})
    inputs.flags["RERUN"] = ti.try_number > 1
    inputs.target.given.setdefault("profile_name", manifest.root.profile)
    identity = uuid5(NAMESPACE_URL, json.dumps([ti.dag_id, ti.run_id, manifest.root.name]))
    started_at = (run.start_date or datetime.now(UTC)).astimezone(UTC)
    invocation = start_invocation(inputs, manifest, str(identity), started_at)
    selected = [key for key in project.selected + project.idle if key in manifest.entries]
    everywhere = (key for each in [project, *projects_of(task.dag)] for key in each.selected)
    invocation.selected = controls.narrowed(project, manifest, selected, everywhere)
    _set_times(invocation, run, task.dag, is_rerun=bool(run.clear_number) and ti.try_number > 1)
    if inputs.late_vars:
        refuse_nodes_enabled_by_the_run(invocation)
    return invocation


def _current_manifest(task: SqlBuildOperator, inputs: Inputs, late: dict[str, Any]) -> Manifest:
    project = task.bound_project
    # A task's own process has only just read the project, in executing the DAG file.
    is_current = internals.running_task(task.dag) == task.task_id
    is_current = is_current and inputs.still_gives(
        [r for r in project.manifest.reads if r[0] == "flag"]
    )
    manifest = project.manifest if is_current else load_manifest(inputs)
    if inputs.set_late_vars(late) and manifest.needs_late_vars:
        is_secret = internals.is_masked(late) or _FROM_A_STORE.search(repr(project.late_vars))
        parsed, manifest = manifest, load_manifest(inputs, use_cache=not is_secret)
        if manifest.parents != parsed.parents:
            raise graph_would_change("add or remove nodes or edges")
    if gone := [key for key in task.unique_ids if key not in manifest.entries]:
        raise ProjectError(
            f"{gone[0]} is no longer in the project. Clear the task once Airflow has parsed the "
            "DAG again."
        )
    return manifest


def _set_times(invocation: Invocation, run: Any, dag: Any, is_rerun: bool) -> None:
    moment = run.logical_date or invocation.started_at
    start, end = run.data_interval_start, run.data_interval_end
    if not start or not end or start == end:
        start, end = partition_span(run, dag.timetable, dag.timezone) or (moment, moment)
    interval = invocation.interval = Interval(
        start.astimezone(UTC), end.astimezone(UTC), run.run_type == "backfill", is_rerun
    )
    invocation.airflow = {name: getattr(run, name, None) for name in _RUN_FIELDS} | {
        "logical_date": (run.logical_date or start).astimezone(UTC),
        "data_interval_start": interval.start,
        "data_interval_end": interval.end,
    }
