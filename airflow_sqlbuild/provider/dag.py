"""A project as a DAG."""

from typing import Any

from airflow.sdk import DAG

from airflow_sqlbuild.errors import SqlBuildError
from airflow_sqlbuild.provider.factory import ProjectTasks, split_arguments


class SqlBuildDag(DAG):
    """
    A DAG with one task per model, seed, snapshot and test::

        shop = SqlBuildDag(
            dag_id="shop",
            schedule="@daily",
            project_dir=Path(__file__).parent / "shop",
            target=PostgresTarget(conn_id="warehouse", schema="analytics"),
        )

    Takes the keys of ``ProjectArguments``, and any argument of ``DAG``.
    """

    def __init__(self, dag_id: str, **arguments: Any) -> None:
        own = split_arguments(arguments)
        own.setdefault("run_controls", True)
        arguments.setdefault("max_active_runs", 1)
        super().__init__(dag_id=dag_id, **arguments)
        # Entering the DAG also registers it, so that it need not be a module-level variable.
        try:
            with self:
                self._project_tasks = ProjectTasks(self.task_group, **own)
        except SqlBuildError as error:
            raise error.with_traceback(None) from None  # the mistake is not in our frames

    def __getitem__(self, node_id: str) -> Any:
        """Return a task by its id, or by its node's name or unique id."""
        return self.task_dict.get(node_id) or self._project_tasks.task_for(node_id)
