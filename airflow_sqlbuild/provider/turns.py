"""Keeping two DAG runs from interleaving within one project's nodes.

Packages pass work from model to model in scratch tables, so a lock for each relation is not
enough, and `max_active_runs` covers neither backfills nor task groups. One row in the warehouse
names the run whose turn it is. Nobody has to give it back: the next run asks Airflow whether
that one still has work to do.
"""

import json
from typing import Any

from airflow_sqlbuild.provider.operators import SqlBuildOperator
from airflow_sqlbuild.provider.project import projects_of
from airflow_sqlbuild.warehouses.base import Warehouse
from airflow_sqlbuild.warehouses.relation import Relation
from airflow_sqlbuild.warehouses.sqltext import literal

_FINISHED = {"success", "failed", "skipped", "upstream_failed", "removed"}


def take_turn(
    warehouse: Warehouse, beside: Relation, task: SqlBuildOperator, ti: Any
) -> str | None:
    """Make it this run's turn, or return the name of the run to wait for."""
    table = beside.replace_path(identifier="_sqlbuild_runs")
    project = literal(task.bound_project.manifest.root.name)
    warehouse.ensure_table(table, "project text, dag_id text, run_id text, task_groups text")
    where = f"from {table} where project = {project}"
    if warehouse.query(f"select dag_id, run_id {where}") == [(ti.dag_id, ti.run_id)]:
        return None
    warehouse.lock(str(table))
    try:
        for dag_id, run_id, groups in warehouse.query(
            f"select dag_id, run_id, task_groups {where}"
        ):
            if (dag_id, run_id) == (ti.dag_id, ti.run_id):
                return None
            if _is_under_way(ti, dag_id, run_id, json.loads(groups)):
                return f"{run_id} of the DAG {dag_id}"
        row = ", ".join(map(literal, (ti.dag_id, ti.run_id, json.dumps(_task_groups(task)))))
        warehouse.execute(f"delete {where}; insert into {table} values ({project}, {row})")
        return None
    finally:
        warehouse.unlock(str(table))


def _task_groups(task: SqlBuildOperator) -> list[list[str]]:
    """Return the task ids of each of the DAG's groups that builds this project in this place."""
    own = task.bound_project
    return [
        [*dict.fromkeys(other.task_ids.values()), *other.hook_task_ids.values()]
        for other in projects_of(task.dag)
        if (other.manifest.root.name, other.target) == (own.manifest.root.name, own.target)
    ]


def _is_under_way(ti: Any, dag_id: str, run_id: str, groups: list[list[str]]) -> bool:
    if not ti.get_dr_count(dag_id, run_ids=[run_id], states=["running"]):
        return False
    states = ti.get_task_states(dag_id, run_ids=[run_id]).get(run_id, {})
    for task_ids in groups:
        seen = {states[task_id] for task_id in task_ids if task_id in states}
        if "running" not in seen and dag_id != ti.dag_id and ti.get_dag(dag_id).is_paused:
            continue  # it would keep everyone waiting for as long as it stays paused
        # Another DAG may be waiting for this one between two of its groups, so a group of
        # that DAG counts only once it has begun.
        if seen - _FINISHED and (dag_id == ti.dag_id or seen != {None}):
            return True
    return False
