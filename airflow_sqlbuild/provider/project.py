"""A project as a DAG file declares it. All the tasks of a group share one of these."""

from collections.abc import Callable, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any, Self, cast

from airflow.sdk import DAG, Param

from airflow_sqlbuild.engine.load import load_manifest
from airflow_sqlbuild.engine.plan import selected_nodes
from airflow_sqlbuild.errors import ProjectError, did_you_mean
from airflow_sqlbuild.manifest.inputs import Inputs
from airflow_sqlbuild.manifest.manifest import Manifest
from airflow_sqlbuild.manifest.nodes import BUILDABLE, IDLE, REFABLE, TESTS, Entry
from airflow_sqlbuild.manifest.selection import Selection
from airflow_sqlbuild.manifest.values import as_list
from airflow_sqlbuild.provider import internals, naming
from airflow_sqlbuild.provider.arguments import ProjectArguments, check_arguments, is_templated


class BoundProject:
    def __init__(self, given: ProjectArguments, dag: DAG | None) -> None:
        check_arguments(given)
        self.given = given
        self.project_dir = Path(given["project_dir"]).resolve()
        self.target = given["target"]
        self.exposed_vars = dict(given.get("exposed_vars") or {})
        self.exposed_defaults = {
            name: default_of(value) for name, value in self.exposed_vars.items()
        }
        passed = (given.get("vars") or {}).items()
        is_late = {name: is_templated(v) or name in self.exposed_vars for name, v in passed}
        self.late_vars = {name: value for name, value in passed if is_late[name]}
        self.fixed_vars = {name: value for name, value in passed if not is_late[name]}
        self.full_refresh = given.get("full_refresh", False)
        self.tests = given.get("tests", "each")
        self.manifest = _load_once(self.inputs(self.full_refresh is True), dag)
        # Filled in by the group or the operator that this belongs to.
        self.warnings: list[str] = []
        self.selected: list[str] = []
        # Selected exposures, which get no task but do get a result.
        self.idle: list[str] = []
        self.list_tasks: Callable[[], dict[str, str]] = dict
        self.prefix = ""
        self.hook_task_ids: dict[str, str] = {}
        # The node whose task tells the Lineage tab about the project. Only groups have one.
        self.publisher: str | None = None
        if dag:
            projects_of(dag).append(self)

    @property
    def selection(self) -> Selection:
        given, usual = self.given, self.manifest.root.flags.get("indirect_selection", "eager")
        chosen = as_list(given.get("select")), as_list(given.get("exclude")), given.get("selector")
        return Selection(*chosen, given.get("indirect_selection") or usual)

    def select(self) -> None:
        """Settle which nodes run."""
        entries = self.manifest.entries
        kinds = BUILDABLE if self.tests == "none" else BUILDABLE | TESTS
        chosen, unmatched = selected_nodes(self.manifest, self.selection, kinds | IDLE)
        self.selected = [key for key in chosen if entries[key].resource_type in kinds]
        self.idle = [key for key in chosen if entries[key].resource_type in IDLE]
        if all(entries[key].is_ephemeral for key in self.selected):
            raise ProjectError(
                f"select={self.given.get('select')!r} and exclude={self.given.get('exclude')!r} "
                "leave nothing to run. Try them with `airflow-sqlbuild ls`."
            )
        if self.given.get("source_freshness"):
            read = {entry.unique_id for key in self.selected for entry in self.inputs_of(key)}
            self.selected += sorted(key for key in read if entries[key].has_freshness)
        self.warnings = [*self.manifest.warnings, *unmatched]

    def inputs_of(self, unique_id: str) -> list[Entry]:
        """Return the relations that a node reads, looking through ephemeral models."""
        found: dict[str, Entry] = {}
        for key in self.manifest.entries[unique_id].parents:
            parent = self.manifest.entries[key]
            read = self.inputs_of(key) if parent.is_ephemeral else [parent]
            found |= {e.unique_id: e for e in read if e.resource_type in (*REFABLE, "source")}
        return list(found.values())

    def a_root(self) -> str:
        """Return a selected node that reads no other, and so runs whatever else fails."""
        selected, entries = set(self.selected), self.manifest.entries
        running = [key for key in reversed(self.selected) if not entries[key].is_ephemeral]
        roots = (k for k in running if selected.isdisjoint(e.unique_id for e in self.inputs_of(k)))
        return next(roots)

    @cached_property
    def task_ids(self) -> dict[str, str]:
        """The task of each node. Most tasks never need to know."""
        return self.list_tasks()

    def task_of(self, unique_id: str) -> str:
        """Return a built node's task id, without working out everyone else's."""
        entry = self.manifest.entries[unique_id]
        return self.prefix + naming.node_id(entry, self.manifest.root.name)

    def inputs(self, full_refresh: bool) -> Inputs:
        # The graph and the assets are those of a run that sets nothing.
        defaults = {
            name: value
            for name, value in self.exposed_defaults.items()
            if value is not None and name not in self.late_vars
        }
        return Inputs(
            self.project_dir,
            self.target.info(),
            self.fixed_vars | defaults,
            frozenset([*self.late_vars, *self.exposed_vars]),
            {"FULL_REFRESH": full_refresh, "REUSE": self.given.get("reuse", False)},
        )

    def find(self, name: str, among: Mapping[str, Any]) -> Entry:
        """Find a node that has a task, by its unique id or its name."""
        entries = self.manifest.entries
        pool = [entries[key] for key in among if not entries[key].is_ephemeral]
        found = [entry for entry in pool if _is_named(entry, name)]
        own = [entry for entry in found if entry.package_name == self.manifest.root.name]
        if len(own or found) == 1:
            return (own or found)[0]
        if found:
            ids = ", ".join(entry.unique_id for entry in found)
            raise ProjectError(f"several nodes are named {name!r}. Use one of: {ids}.")
        if any(entry.is_ephemeral and _is_named(entry, name) for entry in entries.values()):
            raise ProjectError(
                f"{name!r} is ephemeral, so it has no task. Name a model that reads it."
            )
        advice = did_you_mean(name, [entry.name for entry in pool], "Check the name and selection.")
        raise ProjectError(f"no node with a task is named {name!r}.{advice}")

    def with_own_tests(self, unique_id: str) -> list[str]:
        """Return a node and the tests that read nothing else, in running order."""
        own = [e for e in self.manifest.entries.values() if e.parents == [unique_id]]
        before, after = (
            [e.unique_id for e in own if e.resource_type == kind and not e.is_blank]
            for kind in ("unit_test", "test")
        )
        return [*before, unique_id, *after]

    def __deepcopy__(self, memo: Any) -> Self:
        return self  # Airflow copies tasks freely, and this is large


def default_of(value: Any) -> Any:
    """Not `Param.resolve`, whose validation would cost every task some milliseconds."""
    if isinstance(value, Param):
        return value.value if value.has_value else None
    return value


def _is_named(entry: Entry, name: str) -> bool:
    """`orders.v2` names a version, and `raw.orders` a source."""
    usual = ".".join(entry.fqn[-2:]) if entry.resource_type == "source" else entry.name
    exact = entry.unique_id, f"{entry.name}.v{entry.version}"
    return name in exact or (entry.is_latest and name == usual)


def projects_of(dag: DAG) -> list[BoundProject]:
    return cast(list[BoundProject], vars(dag).setdefault("_sqlbuild_projects", []))


def _load_once(inputs: Inputs, dag: DAG | None) -> Manifest:
    """However many groups a DAG file makes of a project, its files are read once."""
    loaded = internals.dag_file_state(dag).setdefault((inputs.project_dir, inputs.key()), [])
    if not (manifest := next((m for m in loaded if inputs.still_gives(m.reads)), None)):
        loaded.append(manifest := load_manifest(inputs))
    return cast(Manifest, manifest)
