"""A project as a DAG file declares it. All the tasks of a group share one of these."""

import os
from collections.abc import Callable, Mapping, Sequence
from datetime import timedelta
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, NotRequired, Self, TypedDict, cast

from airflow.sdk import DAG, BaseOperator, Context

from airflow_sqlbuild.engine.load import load_manifest
from airflow_sqlbuild.engine.plan import selected_nodes
from airflow_sqlbuild.errors import ProjectError, did_you_mean
from airflow_sqlbuild.manifest.inputs import Inputs
from airflow_sqlbuild.manifest.manifest import Manifest
from airflow_sqlbuild.manifest.nodes import BUILDABLE, IDLE, REFABLE, TESTS, Entry, Node
from airflow_sqlbuild.manifest.selection import Selection
from airflow_sqlbuild.manifest.values import as_list
from airflow_sqlbuild.provider import internals, naming
from airflow_sqlbuild.provider.targets import Target


class ProjectArguments(TypedDict):
    """What `SqlBuildDag` and `SqlBuildTaskGroup` both take. docs/airflow.md describes each."""

    project_dir: str | os.PathLike[str]
    target: Target
    select: NotRequired[str | Sequence[str] | None]
    exclude: NotRequired[str | Sequence[str] | None]
    selector: NotRequired[str | None]
    indirect_selection: NotRequired[Literal["eager", "cautious", "buildable", "empty"]]
    vars: NotRequired[Mapping[str, Any] | None]
    full_refresh: NotRequired[bool | str]
    tests: NotRequired[Literal["each", "per_model", "inline", "gate", "after_all", "none"]]
    reuse: NotRequired[bool]
    exclusive: NotRequired[bool]
    assets: NotRequired[bool]
    run_controls: NotRequired[bool]
    exposed_vars: NotRequired[Mapping[str, Any] | None]
    source_freshness: NotRequired[bool | timedelta]
    artifacts_path: NotRequired[str | os.PathLike[str] | None]
    operator_args: NotRequired[Mapping[str, Any] | None]
    on_warning_callback: NotRequired[Callable[[Context], object] | None]
    customize: NotRequired[Callable[[BaseOperator, Node], object] | None]


class BoundProject:
    def __init__(self, given: ProjectArguments, dag: DAG | None) -> None:
        self.given = given
        self.project_dir = Path(given["project_dir"]).resolve()
        self.target = given["target"]
        self.exposed_vars = dict(given.get("exposed_vars") or {})
        passed = (given.get("vars") or {}).items()
        is_late = {name: _is_templated(v) or name in self.exposed_vars for name, v in passed}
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
            read = {parent for key in self.selected for parent in entries[key].parents}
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
        return Inputs(
            self.project_dir,
            self.target.info(),
            dict(self.fixed_vars),
            frozenset([*self.late_vars, *self.exposed_vars]),
            {"FULL_REFRESH": full_refresh, "REUSE": self.given.get("reuse", False)},
        )

    def find(self, name: str, among: Mapping[str, Any] | None = None) -> Entry:
        """Find a node by its unique id or its name; `orders.v2` names a version."""
        entries = self.manifest.entries
        pool = [entries[key] for key in (entries if among is None else among)]
        found = [
            entry
            for entry in pool
            if name in (entry.unique_id, f"{entry.name}.v{entry.version}")
            or (entry.is_latest and name == _usual_name(entry))
        ]
        own = [entry for entry in found if entry.package_name == self.manifest.root.name]
        if len(own or found) == 1:
            return (own or found)[0]
        if found:
            ids = ", ".join(entry.unique_id for entry in found)
            raise ProjectError(f"several nodes are named {name!r}. Use one of: {ids}.")
        advice = did_you_mean(name, [entry.name for entry in pool], "Check the name and selection.")
        raise ProjectError(f"no node with a task is named {name!r}.{advice}")

    def __deepcopy__(self, memo: Any) -> Self:
        return self  # Airflow copies tasks freely, and this is large


def _usual_name(entry: Entry) -> str:
    return ".".join(entry.fqn[-2:]) if entry.resource_type == "source" else entry.name


def projects_of(dag: DAG) -> list[BoundProject]:
    return cast(list[BoundProject], vars(dag).setdefault("_sqlbuild_projects", []))


def _load_once(inputs: Inputs, dag: DAG | None) -> Manifest:
    """However many groups a DAG file makes of a project, its files are read once."""
    loaded = internals.dag_file_state(dag).setdefault((inputs.project_dir, inputs.key()), [])
    if not (manifest := next((m for m in loaded if inputs.still_gives(m.reads)), None)):
        loaded.append(manifest := load_manifest(inputs))
    return cast(Manifest, manifest)


def _is_templated(value: Any) -> bool:
    """Whether Airflow fills the value in: a Jinja template, or something like an XComArg."""
    if isinstance(value, dict):
        return any(map(_is_templated, value.values()))
    if isinstance(value, list | tuple):
        return any(map(_is_templated, value))
    if isinstance(value, str):
        return "{{" in value or "{%" in value
    return hasattr(value, "iter_references")
