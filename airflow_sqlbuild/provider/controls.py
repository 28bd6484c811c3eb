"""What a trigger form or a run's conf may change. Its values are data, and are never rendered."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from airflow.sdk import DAG, Param

from airflow_sqlbuild.engine.plan import selected_nodes
from airflow_sqlbuild.errors import ProjectError
from airflow_sqlbuild.logs import log
from airflow_sqlbuild.manifest.manifest import Manifest
from airflow_sqlbuild.manifest.methods import RESOURCE_TYPES
from airflow_sqlbuild.manifest.selection import Selection
from airflow_sqlbuild.manifest.values import as_list
from airflow_sqlbuild.provider.project import BoundProject, default_of, projects_of

_TRUTH = dict.fromkeys(("true", "1", "yes"), True) | dict.fromkeys(
    ("false", "0", "no", "none", ""), False
)
_SELECTORS = ["null", "string", "array"]
_CONTROLS: dict[str, dict[str, Any]] = {
    "select": {"type": _SELECTORS, "description": "Run only these nodes, as in dbt's --select."},
    "exclude": {"type": _SELECTORS, "description": "Leave these out, as in dbt's --exclude."},
    "full_refresh": {"default": False, "type": "boolean", "description": "Rebuild from nothing."},
}


def add_params(dag: DAG, project: BoundProject) -> None:
    """Call after making the tasks: Airflow copies a DAG's params into each task made later."""
    if taken := sorted(project.exposed_vars.keys() & {*_CONTROLS, "vars"}):
        raise ProjectError(f"the var {taken[0]!r} can't be exposed, as a control has its name.")
    controls = _CONTROLS if project.given.get("run_controls") else {}
    params = {name: Param(**{"default": None} | settings) for name, settings in controls.items()}
    for name, param in (params | project.exposed_vars).items():
        if name not in dag.params:
            dag.params[name] = param


def as_bool(value: Any) -> bool:
    if (truth := _TRUTH.get(str(value).strip().lower())) is None:
        raise ProjectError(f"full_refresh must come to true or false, not {value!r}.")
    return truth


@dataclass
class Controls:
    selection: Selection | None = None
    full_refresh: bool = False
    vars: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def of_run(cls, project: BoundProject, dag: DAG, conf: Mapping[str, Any]) -> "Controls":
        controls, exposed = cls(), project.exposed_vars
        # One conf serves all of the DAG's groups.
        ours = [
            pair for each in [project, *projects_of(dag)] for pair in each.exposed_defaults.items()
        ]
        allowed = dict(ours)
        # The DAG's `params` stand in for a conf, apart from our own copies of the defaults.
        known = (name for name in (*_CONTROLS, *exposed) if name in dag.params)
        params = ((name, default_of(dag.params.get_param(name))) for name in known)
        conf = {name: value for name, value in params if (name, value) not in ours} | dict(conf)
        nested = conf.get("vars") if project.given.get("run_controls") or exposed else None
        if not isinstance(nested := nested or {}, dict) or nested.keys() - allowed.keys():
            names = ", ".join(allowed) or "none"
            raise ProjectError(f"a run may set only the vars in exposed_vars ({names}).")
        values = {name: nested.get(name, conf.get(name)) for name in exposed}
        controls.vars = {name: value for name, value in values.items() if value is not None}
        if project.given.get("run_controls"):
            controls.full_refresh = as_bool(conf.get("full_refresh"))
            select, exclude = (
                " ".join(map(str, as_list(conf.get(k)))).split() for k in ("select", "exclude")
            )
            if select or exclude:
                controls.selection = Selection(select, exclude, None, project.selection.indirect)
        return controls

    def narrowed(
        self,
        project: BoundProject,
        manifest: Manifest,
        selected: list[str],
        everywhere: Iterable[str],
    ) -> list[str]:
        """`everywhere` is what all of the DAG's groups build, of which this may be just one."""
        if self.selection is None:
            return selected
        keys, unmatched = selected_nodes(manifest, self.selection, RESOURCE_TYPES)
        for warning in unmatched:
            log.warning("%s", warning)
        # A source's freshness is checked for whichever nodes read it.
        read = (entry for key in keys for entry in project.inputs_of(key))
        chosen = {*keys, *(entry.unique_id for entry in read if entry.resource_type == "source")}
        if not any(key in chosen for key in everywhere):
            raise ProjectError("this run's select and exclude match none of the DAG's tasks.")
        return [key for key in selected if key in chosen]
