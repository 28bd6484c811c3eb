"""The tasks. Building them must stay cheap, as every task's process builds the whole DAG."""

import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar

from airflow.sdk import BaseOperator, Context

from airflow_sqlbuild.errors import ProjectError
from airflow_sqlbuild.manifest.nodes import TESTS
from airflow_sqlbuild.provider.project import BoundProject
from airflow_sqlbuild.provider.targets import Target

if TYPE_CHECKING:
    from airflow_sqlbuild.provider.task_run import TaskRun


class SqlBuildOperator(BaseOperator):
    """
    Run one node of a dbt project, on its own or as part of a ``SqlBuildTaskGroup``::

        SqlBuildModelOperator(task_id="orders", node="orders", project_dir=SHOP, target=TARGET)

    :param node: The node's name or unique id.
    :param project_dir: The folder with dbt_project.yml.
    :param target: A ``PostgresTarget`` or a ``DuckDBTarget``.
    :param vars: The project's vars. Values may be Airflow templates.
    :param full_refresh: Rebuild from nothing. May be an Airflow template.
    """

    # The project's own SQL must never be in one of these when Airflow renders them.
    template_fields: Sequence[str] = ("compiled_sql", "vars", "full_refresh")
    template_fields_renderers: ClassVar[dict[str, str]] = {"compiled_sql": "sql", "vars": "json"}
    overwrite_rtif_after_execution = True
    resource_types: ClassVar[frozenset[str]] = frozenset()

    def __init__(
        self,
        *,
        node: str | None = None,
        project_dir: str | os.PathLike[str] | None = None,
        target: Target | None = None,
        vars: Mapping[str, Any] | None = None,
        full_refresh: bool | str = False,
        bound_project: BoundProject | None = None,
        unique_ids: Sequence[str] = (),
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        if bound_project is None:
            if node is None or project_dir is None or target is None:
                raise TypeError(f"{type(self).__name__} needs node, project_dir and target.")
            dag = self.get_dag()
            bound_project = BoundProject(project_dir, target, vars, full_refresh, dag, False)
            unique_ids = bound_project.selected = [self._find(bound_project, node)]
            bound_project.task_ids = {unique_ids[0]: self.task_id}
        self.bound_project = bound_project
        # In running order. There are several where tests share a task.
        self.unique_ids = list(unique_ids)
        built = [key for key in unique_ids if key.partition(".")[0] not in TESTS]
        self.unique_id = (built or self.unique_ids)[0] if len(built or unique_ids) == 1 else None
        self.vars = bound_project.late_vars
        self.full_refresh = bound_project.full_refresh
        self.compiled_sql = ""
        self._task_run: TaskRun | None = None

    def _find(self, project: BoundProject, node: str) -> str:
        entries = project.manifest.entries.items()
        fitting = {k: e for k, e in entries if e.resource_type in self.resource_types}
        if (entry := project.find(node, fitting)).is_ephemeral:
            raise ProjectError(f"{node} is ephemeral, so there is nothing to build.")
        return entry.unique_id

    def render_template_fields(self, context: Context, jinja_env: Any = None) -> None:
        super().render_template_fields(context, jinja_env)
        # The fields are stored after the run, once there is SQL to show. Storing them now as
        # well would cost each task another call to the API server.
        if self._lock_for_execution:
            self.template_fields = ()

    def execute(self, context: Context) -> Any:
        from airflow_sqlbuild.provider.task_run import TaskRun

        self.template_fields = type(self).template_fields
        self._task_run = TaskRun(self, context)
        return self._task_run.execute()

    def on_kill(self) -> None:
        if self._task_run:
            self._task_run.cancel()


class SqlBuildModelOperator(SqlBuildOperator):
    """Build one model."""

    resource_types = frozenset({"model"})
    custom_operator_name = "model"
    ui_color = "#a9cdf5"


class SqlBuildSeedOperator(SqlBuildOperator):
    """Load one seed."""

    resource_types = frozenset({"seed"})
    custom_operator_name = "seed"
    ui_color = "#b5e0b0"


class SqlBuildSnapshotOperator(SqlBuildOperator):
    """Update one snapshot."""

    resource_types = frozenset({"snapshot"})
    custom_operator_name = "snapshot"
    ui_color = "#d4bdf2"


class SqlBuildFunctionOperator(SqlBuildOperator):
    """Create one SQL function."""

    resource_types = frozenset({"function"})
    custom_operator_name = "function"
    ui_color = "#a6e1dc"


class SqlBuildTestOperator(SqlBuildOperator):
    """Run one data test or unit test."""

    resource_types = TESTS
    custom_operator_name = "test"
    ui_color = "#f7e3a1"


class SqlBuildHookOperator(SqlBuildOperator):
    """Run a project's `on-run-start` or `on-run-end` hooks. Only a group makes these."""

    custom_operator_name = "hooks"
    ui_color = "#d9dde3"


OPERATORS: dict[str, type[SqlBuildOperator]] = {
    kind: operator
    for operator in SqlBuildOperator.__subclasses__()
    for kind in operator.resource_types
}
