"""A project as a DAG file declares it. All the tasks of a group share one of these."""

import os
from collections.abc import Callable, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any, Self, cast

from airflow.sdk import DAG

from airflow_sqlbuild.engine.load import load_manifest
from airflow_sqlbuild.errors import ProjectError, did_you_mean
from airflow_sqlbuild.manifest.inputs import Inputs
from airflow_sqlbuild.manifest.manifest import Manifest
from airflow_sqlbuild.manifest.nodes import Entry
from airflow_sqlbuild.provider import internals
from airflow_sqlbuild.provider.targets import Target


class BoundProject:
    def __init__(
        self,
        project_dir: str | os.PathLike[str],
        target: Target,
        vars: Mapping[str, Any] | None,
        full_refresh: bool | str,
        dag: DAG | None,
        exclusive: bool,
    ) -> None:
        self.project_dir = Path(project_dir).resolve()
        self.target = target
        self.late_vars = {name: v for name, v in (vars or {}).items() if _is_templated(v)}
        self.fixed_vars = {name: v for name, v in (vars or {}).items() if not _is_templated(v)}
        self.full_refresh = full_refresh
        self.exclusive = exclusive
        self.manifest = _load_once(self.inputs(full_refresh is True), dag)
        # Filled in by the group, if there is one.
        self.warnings: list[str] = []
        self.selected: list[str] = []
        self.list_tasks: Callable[[], dict[str, str]] = dict
        self.hook_task_ids: dict[str, str] = {}
        if dag:
            projects_of(dag).append(self)

    @cached_property
    def task_ids(self) -> dict[str, str]:
        """The task of each node. Most tasks never need to know."""
        return self.list_tasks()

    def inputs(self, full_refresh: bool) -> Inputs:
        return Inputs(
            self.project_dir,
            self.target.info(),
            dict(self.fixed_vars),
            frozenset(self.late_vars),
            {"FULL_REFRESH": full_refresh},
        )

    def find(self, name: str, among: Mapping[str, Any] | None = None) -> Entry:
        """Find a node by its unique id or its name; `orders.v2` names a version."""
        entries = self.manifest.entries
        pool = [entries[key] for key in (entries if among is None else among)]
        found = [
            entry
            for entry in pool
            if name in (entry.unique_id, f"{entry.name}.v{entry.version}")
            or (name == entry.name and entry.is_latest and entry.resource_type != "source")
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
