"""Making sure that all of a run's tasks work on one DuckDB file, whichever workers they land on."""

from uuid import uuid4

from airflow_sqlbuild.errors import ProjectError
from airflow_sqlbuild.provider.handover import Handover
from airflow_sqlbuild.provider.node_settings import task_settings
from airflow_sqlbuild.provider.operators import SqlBuildOperator
from airflow_sqlbuild.provider.shaping import START
from airflow_sqlbuild.warehouses.base import Warehouse
from airflow_sqlbuild.warehouses.relation import Relation


def expected_ids(task: SqlBuildOperator, handover: Handover) -> set[str]:
    """Return the ids of the databases that the tasks before this one worked on."""
    project = task.bound_project
    if not task.target.is_local:
        return set()
    before = {
        project.task_of(parent.unique_id)
        for key in task.unique_ids
        for parent in project.inputs_of(key)
        if parent.unique_id in project.selected
        and task_settings(parent).get("conn_id", project.target.conn_id) == task.target.conn_id
    }
    if task.target == project.target and START in project.hook_task_ids:
        before.add(project.hook_task_ids[START])
    values = (handover.pull(task_id) for task_id in sorted(before - {task.task_id}))
    return {value["database_id"] for value in values if value and value.get("database_id")}


def database_id(warehouse: Warehouse, expected: set[str], may_write: bool) -> str | None:
    table = Relation(warehouse.database, "main", "_sqlbuild_identity")
    if may_write and not expected and not warehouse.relations(table):
        warehouse.execute(f"create table {table} as select '{uuid4()}' as id")
    found = warehouse.query(f"select id from {table}")[0][0] if warehouse.relations(table) else None
    if expected - {found}:
        raise ProjectError(
            "an earlier task of this run built in another DuckDB file than the one this worker has "
            "at that path. Put the file on a disk that all workers share, or send these tasks to "
            "one worker's queue."
        )
    return found
