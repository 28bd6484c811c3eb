"""The tasks. Building them must stay cheap, as every task's process builds the whole DAG."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import timedelta
from importlib import import_module
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, ClassVar

from airflow.sdk import Asset, BaseOperator, Context

from airflow_sqlbuild.errors import ProjectError
from airflow_sqlbuild.manifest.nodes import REFABLE, TESTS
from airflow_sqlbuild.provider.arguments import ProjectArguments
from airflow_sqlbuild.provider.assets import asset_for
from airflow_sqlbuild.provider.controls import add_params
from airflow_sqlbuild.provider.project import BoundProject

_PROJECT_KEYS = tuple(ProjectArguments.__annotations__)
_ALWAYS = frozenset({"project_dir", "target", "vars", "exposed_vars"})
_CHECKING = _ALWAYS | {"run_controls", "on_warning_callback"}
_BUILDING = _CHECKING | {"tests", "full_refresh", "reuse", "exclusive", "assets"}
_SELECTING = frozenset({"select", "exclude", "selector", "indirect_selection"})
# The other modes are about which further tasks to make.
_MODES_OF_ONE_TASK = ("inline", "gate", "none")

if TYPE_CHECKING:
    from airflow_sqlbuild.engine.results import Result
    from airflow_sqlbuild.provider.task_run import TaskRun


class SqlBuildOperator(BaseOperator):
    """
    Run one node of a dbt project, on its own or as part of a ``SqlBuildTaskGroup``::

        SqlBuildModelOperator(task_id="orders", node="orders", project_dir=SHOP, target=TARGET)

    :param node: The node's name or unique id.
    :param project_dir: The folder with dbt_project.yml.
    :param target: A ``PostgresTarget`` or a ``DuckDBTarget``.
    :param vars: The project's vars. Values may be Airflow templates.
    :param conn_id: A connection to use in place of the target's.

    Each subclass's ``takes`` lists the keys of ``ProjectArguments`` that it honours. It refuses
    the others.
    """

    # The project's own SQL must never be in one of these when Airflow renders them. They are part
    # of the DAG's hash, so `project_digest` makes an edit to the project a new DAG version.
    template_fields: Sequence[str] = ("compiled_sql", "vars", "full_refresh", "project_digest")
    template_fields_renderers: ClassVar[dict[str, str]] = {"compiled_sql": "sql", "vars": "json"}
    overwrite_rtif_after_execution = True
    resource_types: ClassVar[frozenset[str]] = frozenset()
    # The project arguments that it honours when it stands alone, and its own defaults for them.
    takes: ClassVar[frozenset[str]] = _ALWAYS
    defaults: ClassVar[Mapping[str, Any]] = {"exclusive": False, "tests": "none"}
    # The module and class that carry out one try. Only a task's own process imports them.
    run_class: ClassVar[tuple[str, str]] = ("node_runs", "NodeRun")

    # Defaults live here, as Airflow makes setting an attribute of a task slow.
    compiled_sql = ""
    announced: Mapping[str, Asset] = MappingProxyType({})
    results: Sequence["Result"] = ()
    _task_run: "TaskRun | None" = None

    def __init__(
        self,
        *,
        node: str | None = None,
        bound_project: BoundProject | None = None,
        unique_ids: Sequence[str] = (),
        **kwargs: Any,
    ) -> None:
        given: Any = {key: kwargs.pop(key) for key in _PROJECT_KEYS if key in kwargs}
        # Not a named argument, or it would take a `conn_id` meant for others from `default_args`.
        conn_id = kwargs.pop("conn_id", None)
        super().__init__(**kwargs)
        self.bound_project = project = bound_project or self._bind(given, node)
        self.target = replace(project.target, conn_id=conn_id) if conn_id else project.target
        # In running order. There are several where tests share a task.
        self.unique_ids = list(unique_ids if bound_project else project.task_ids)
        built = [key for key in self.unique_ids if key.partition(".")[0] not in TESTS]
        self.unique_id = (
            (built or self.unique_ids)[0] if len(built or self.unique_ids) == 1 else None
        )
        self.vars, self.full_refresh = project.late_vars, project.full_refresh
        self.project_digest = project.manifest.digest
        if not bound_project:
            if given.get("assets", True):
                self.declare_assets([key for key in built if key.partition(".")[0] in REFABLE])
            if dag := self.get_dag():
                add_params(dag, project)

    def _bind(self, given: Any, node: str | None) -> BoundProject:
        self._check(given, node)
        arguments: Any = {**self.defaults, **given}
        project = BoundProject(arguments, self.get_dag())
        project.selected = self._of_node(project, node) if node else self._selected(project)
        project.task_ids = dict.fromkeys(project.selected, self.task_id)
        return project

    def _check(self, given: Mapping[str, Any], node: str | None) -> None:
        name = type(self).__name__
        takes = self.takes | ({"node"} if self.resource_types else set())
        passed = {*given, *(["node"] if node else [])}
        if missing := sorted(takes & {"project_dir", "target", "node"} - passed):
            raise TypeError(f"{name} needs {' and '.join(missing)}.")
        if refused := sorted(passed - takes):
            raise TypeError(
                f"{name} doesn't take {', '.join(refused)}. Of the project's arguments it takes "
                f"{', '.join(sorted(takes))}. For the others, use SqlBuildTaskGroup."
            )
        if given.get("tests", "none") not in _MODES_OF_ONE_TASK:
            raise ProjectError(
                f"{name} is a single task, so it can't take tests={given['tests']!r}. Use one of "
                f"{', '.join(_MODES_OF_ONE_TASK)}, or use SqlBuildTaskGroup."
            )

    def _of_node(self, project: BoundProject, node: str) -> list[str]:
        entries = project.manifest.entries.items()
        fitting = {k: e for k, e in entries if e.resource_type in self.resource_types}
        key = project.find(node, fitting).unique_id
        return [key] if project.tests == "none" else project.with_own_tests(key)

    def _selected(self, project: BoundProject) -> list[str]:
        return []

    def declare_assets(self, announced: Sequence[str]) -> None:
        project, entries = self.bound_project, self.bound_project.manifest.entries
        if announced:
            self.announced = {key: asset_for(project.target, entries[key]) for key in announced}
            self.outlets = [*self.outlets, *self.announced.values()]
        built = (key for key in self.unique_ids if entries[key].resource_type in REFABLE)
        read = {e.unique_id: e for key in built for e in project.inputs_of(key)}
        sources = [
            asset_for(project.target, e) for e in read.values() if e.resource_type == "source"
        ]
        if sources:
            self.inlets = [*self.inlets, *sources]

    def render_template_fields(self, context: Context, jinja_env: Any = None) -> None:
        if self._lock_for_execution:
            self.template_fields = self._worth_showing(self.template_fields)
        super().render_template_fields(context, jinja_env)
        # The fields are stored after the run, once there is SQL to show. Storing them now as
        # well would cost each task another call to the API server.
        if self._lock_for_execution:
            self.template_fields = ()

    def _worth_showing(self, fields: Sequence[str]) -> list[str]:
        """Airflow takes a millisecond to render or store a field, even an empty one."""
        is_set = {"vars": self.vars != {}, "full_refresh": self.full_refresh is not False}
        return [name for name in fields if name != "project_digest" and is_set.get(name, True)]

    def execute(self, context: Context) -> Any:
        module, name = self.run_class
        self.template_fields = self._worth_showing(type(self).template_fields)
        self._task_run = run = getattr(import_module(f"{__package__}.{module}"), name)(
            self, context
        )
        return run.execute()

    def get_openlineage_facets_on_complete(self, task_instance: Any) -> Any:
        from airflow_sqlbuild.provider.openlineage import lineage_of

        return lineage_of(self)

    def on_kill(self) -> None:
        if self._task_run:
            self._task_run.cancel()


class SqlBuildModelOperator(SqlBuildOperator):
    """Build one model."""

    resource_types = frozenset({"model"})
    takes = _BUILDING
    custom_operator_name = "model"
    ui_color = "#a9cdf5"


class SqlBuildSeedOperator(SqlBuildOperator):
    """Load one seed."""

    resource_types = frozenset({"seed"})
    takes = _BUILDING
    custom_operator_name = "seed"
    ui_color = "#b5e0b0"


class SqlBuildSnapshotOperator(SqlBuildOperator):
    """Update one snapshot."""

    resource_types = frozenset({"snapshot"})
    takes = _BUILDING - {"full_refresh"}  # which never drops a snapshot's history
    custom_operator_name = "snapshot"
    ui_color = "#d4bdf2"


class SqlBuildFunctionOperator(SqlBuildOperator):
    """Create one SQL function."""

    resource_types = frozenset({"function"})
    takes = _ALWAYS | {"run_controls", "exclusive"}
    custom_operator_name = "function"
    ui_color = "#a6e1dc"


class SqlBuildTestOperator(SqlBuildOperator):
    """Run one data test or unit test."""

    resource_types = TESTS
    takes = _CHECKING | {"reuse"}
    custom_operator_name = "test"
    ui_color = "#f7e3a1"


class SqlBuildHookOperator(SqlBuildOperator):
    """Run a project's `on-run-start` or `on-run-end` hooks. Only a group makes these."""

    custom_operator_name = "hooks"
    ui_color = "#d9dde3"
    run_class = ("node_runs", "HookRun")


class SqlBuildReadyOperator(SqlBuildOperator):
    """Emit a node's asset event after its several test tasks. Only a group makes these."""

    custom_operator_name = "asset"
    ui_color = "#d9dde3"


class SqlBuildFreshnessOperator(SqlBuildOperator):
    """Check one source's freshness. Its ``node`` is ``"source_name.table_name"``."""

    resource_types = frozenset({"source"})
    takes = _CHECKING | {"source_freshness"}
    custom_operator_name = "freshness"
    ui_color = "#f3c6d8"

    def _check(self, given: Mapping[str, Any], node: str | None) -> None:
        super()._check(given, node)
        if given.get("source_freshness") is False:
            raise ProjectError(
                f"{type(self).__name__} always checks, so source_freshness can't be False. Leave "
                "it out, or give a timedelta to wait that long for fresh data."
            )


class SqlBuildRunOperationOperator(SqlBuildOperator):
    """Call a macro, as ``run-operation`` does. ``args`` may hold Airflow templates."""

    template_fields = (*SqlBuildOperator.template_fields, "args")
    takes = _ALWAYS | {"exclusive"}
    custom_operator_name = "run-operation"
    run_class = ("whole_runs", "OperationRun")

    def __init__(
        self, *, macro_name: str, args: Mapping[str, Any] | None = None, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.macro_name, self.args = macro_name, dict(args or {})


class SqlBuildSelectionOperator(SqlBuildOperator):
    """Build and test a whole selection in one task, in threads, with the project's hooks."""

    custom_operator_name = "build"
    ui_color = "#a9cdf5"
    run_class = ("whole_runs", "SelectionRun")
    takes = _BUILDING | _SELECTING | {"source_freshness", "artifacts_path"}
    defaults: ClassVar[Mapping[str, Any]] = {"exclusive": True, "tests": "inline"}

    def __init__(self, *, threads: int = 4, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.threads = threads

    def _check(self, given: Mapping[str, Any], node: str | None) -> None:
        super()._check(given, node)
        if isinstance(given.get("source_freshness"), timedelta):
            raise ProjectError(
                f"{type(self).__name__} can't wait for fresh data. Pass source_freshness=True, or "
                "put a SqlBuildFreshnessOperator with that timedelta before it."
            )

    def _selected(self, project: BoundProject) -> list[str]:
        project.select()
        return [key for key in project.selected if not project.manifest.entries[key].is_ephemeral]


OPERATORS: dict[str, type[SqlBuildOperator]] = {
    kind: operator
    for operator in SqlBuildOperator.__subclasses__()
    for kind in operator.resource_types
}
