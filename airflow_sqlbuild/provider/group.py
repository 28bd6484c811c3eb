"""A project as a task group."""

from collections import defaultdict
from collections.abc import Generator
from typing import Any

from airflow.sdk import BaseOperator, TaskGroup

from airflow_sqlbuild.errors import ProjectError, SqlBuildError
from airflow_sqlbuild.manifest.graph import run_order
from airflow_sqlbuild.manifest.nodes import TESTS
from airflow_sqlbuild.provider import internals
from airflow_sqlbuild.provider.factory import ProjectTasks, split_arguments


class SqlBuildTaskGroup(TaskGroup):
    """
    One task per model, seed, snapshot and test, which together behave like one task::

        with DAG("finance", schedule="@hourly"):
            marts = SqlBuildTaskGroup(
                group_id="marts",
                project_dir=Path(__file__).parent / "shop",
                target=DuckDBTarget(conn_id="lake", schema="main"),
                select=["tag:finance+"],
            )
            load_orders >> marts["stg_orders"]
            marts >> notify

    Takes the keys of ``ProjectArguments``, and any argument of ``TaskGroup``.
    """

    def __init__(self, group_id: str = "sqlbuild", **arguments: Any) -> None:
        own = split_arguments(arguments)
        super().__init__(group_id=group_id, **arguments)
        try:
            self._project_tasks = ProjectTasks(self, **own)
        except SqlBuildError as error:
            raise error.with_traceback(None) from None  # the mistake is not in our frames

    def __getitem__(self, label: str) -> Any:
        """Return a node's task, by the node's name or unique id."""
        return self._project_tasks.task_for(label)

    def get_roots(self) -> Generator[BaseOperator, None, None]:
        # Children of an `on_error: continue` root must still wait for what precedes the group.
        roots = {task.task_id: task for task in super().get_roots()}
        yield from (
            roots | {task.task_id: task for task in self._project_tasks.entrances()}
        ).values()


def connect_groups(*groups: SqlBuildTaskGroup) -> None:
    """
    Wire groups of one project to each other by the project's own edges, task to task::

        connect_groups(staging, marts)

    As within one group, a failing test blocks what is built on its node.
    """
    projects = [group._project_tasks.project for group in groups]
    if len({p.project_dir for p in projects}) > 1 or len({g.dag.dag_id for g in groups}) > 1:
        raise ProjectError("connect_groups needs groups of one project, in one DAG.")
    places = defaultdict(list)
    for project in projects:
        for key, task_id in project.task_ids.items():
            places[key].append((project, groups[0].dag.get_task(task_id)))
    entries = projects[0].manifest.entries
    blocking = {
        key
        for key, found in places.items()
        if entries[key].resource_type not in TESTS or any(p.tests != "after_all" for p, _ in found)
    }
    for key, parents in (run_order(entries, places, False) | run_order(entries, blocking)).items():
        for project, task in places[key]:
            outside = [parent for parent in parents if parent not in project.task_ids]
            internals.connect([other for parent in outside for _, other in places[parent]], task)
