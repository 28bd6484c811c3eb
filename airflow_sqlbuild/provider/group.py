"""A project as a task group."""

from collections.abc import Generator
from typing import Any

from airflow.sdk import BaseOperator, TaskGroup

from airflow_sqlbuild.errors import SqlBuildError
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
