"""The arguments that describe a project, and the mistakes that a DAG file can make in them."""

import os
from collections.abc import Callable, Mapping, Sequence
from datetime import timedelta
from typing import Any, Literal, NotRequired, TypedDict

from airflow.sdk import BaseOperator, Context

from airflow_sqlbuild.errors import ProjectError, did_you_mean
from airflow_sqlbuild.manifest.nodes import Node
from airflow_sqlbuild.manifest.selectors import INDIRECT_MODES
from airflow_sqlbuild.provider.shaping import TEST_MODES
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


_SELECTING = ("select", "exclude", "selector")
# Each argument's types, and how to ask for them.
_SHAPES: dict[str, tuple[Any, str]] = {
    "project_dir": (str | os.PathLike, "the path of the folder with dbt_project.yml"),
    "target": (Target, "a PostgresTarget or a DuckDBTarget"),
    **dict.fromkeys(("select", "exclude"), (str | list | tuple | None, "a string or a list")),
    "selector": (str | None, "the name of a selector"),
    "vars": (Mapping | None, "a dict, such as {'region': 'eu'}"),
    "exposed_vars": (Mapping | None, "a dict of names and defaults, such as {'region': 'eu'}"),
    "operator_args": (Mapping | None, "a dict, such as {'retries': 2}"),
    **dict.fromkeys(("reuse", "exclusive", "assets", "run_controls"), (bool, "True or False")),
    "source_freshness": (bool | timedelta, "True, False or a timedelta"),
    **dict.fromkeys(("customize", "on_warning_callback"), (Callable | None, "a function")),
}
_MODES = {"tests": TEST_MODES, "indirect_selection": INDIRECT_MODES}
_SET_BY_THE_GROUP = ("node", "task_id", "task_display_name", "task_group", "dag")


def check_arguments(given: Mapping[str, Any]) -> None:
    for name, value in given.items():
        if name in (*_SELECTING, "project_dir", "artifacts_path"):
            _refuse_template(name, value)
        if name in _SHAPES and not isinstance(value, _SHAPES[name][0]):
            raise ProjectError(f"{name} must be {_SHAPES[name][1]}, not {value!r}.")
        if name in _MODES and value not in _MODES[name]:
            advice = did_you_mean(value, _MODES[name], f"Use one of: {', '.join(_MODES[name])}.")
            raise ProjectError(f"{name}={value!r} is not a mode.{advice}")
    for name in ("conn_id", "schema", "name", "database"):
        _refuse_template(f"the target's {name}", getattr(given["target"], name))
    for name in given.get("operator_args") or ():
        if name in ProjectArguments.__annotations__:
            raise ProjectError(
                f"operator_args can't hold {name!r}, which belongs to the whole project. Pass "
                f"{name}=... to SqlBuildDag or SqlBuildTaskGroup itself."
            )
        if name in _SET_BY_THE_GROUP:
            raise ProjectError(
                f"operator_args can't hold {name!r}: each task has its own. Drop it."
            )


def _refuse_template(name: str, value: Any) -> None:
    if is_templated(value):
        advice = ""
        if name in _SELECTING:
            advice = " With run_controls=True, a run's conf can narrow it with select and exclude."
        raise ProjectError(
            f"{name} can't be an Airflow template; only vars and full_refresh can. "
            f"Give it a fixed value.{advice}"
        )


def is_templated(value: Any) -> bool:
    """Whether Airflow fills the value in: a Jinja template, or something like an XComArg."""
    if isinstance(value, dict):
        return any(map(is_templated, value.values()))
    if isinstance(value, list | tuple):
        return any(map(is_templated, value))
    if isinstance(value, str):
        return "{{" in value or "{%" in value
    return hasattr(value, "iter_references")
