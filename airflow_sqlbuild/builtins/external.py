"""Models that are written to a file, with a view that reads it."""

import os
from pathlib import Path
from typing import Any
from uuid import uuid4

from airflow_sqlbuild.builtins.lifecycle import lifecycle
from airflow_sqlbuild.builtins.python_models import model_query
from airflow_sqlbuild.builtins.registry import macro, materialization
from airflow_sqlbuild.errors import ProjectError
from airflow_sqlbuild.manifest.nodes import Config
from airflow_sqlbuild.manifest.values import as_list
from airflow_sqlbuild.templating.scope import Scope
from airflow_sqlbuild.warehouses.relation import Relation
from airflow_sqlbuild.warehouses.sqltext import literal

_FORMATS = ("parquet", "csv", "json")


@materialization("external")
def external(node: Scope) -> None:
    with lifecycle(node, "view") as build:
        location = _location(node)
        options = _write_options(node, location)
        # One local file is written under another name first, so that a failure leaves the old one.
        is_one_file = "://" not in location and not _glob_depth(node.config)
        draft = f"{location}.{uuid4().hex[:8]}.part" if is_one_file else location
        try:
            node.execute_main(f"copy (\n{model_query(node)}\n) to {literal(draft)} ({options})")
            if is_one_file:
                os.replace(draft, location)
        finally:
            if is_one_file:
                Path(draft).unlink(missing_ok=True)
        build.replace(lambda stage: node.execute(f"create view {stage} as {_reading(node)}"))


@macro
def external_location(node: Scope, relation: Relation, config: Any) -> str:
    root = node.invocation.target.get("external_root", ".")
    suffix = "" if _glob_depth(node.config) else f".{config.get('format', 'parquet')}"
    return f"{root}/{relation.identifier}{suffix}"


@macro
def register_upstream_external_models(node: Scope) -> str:
    """Make the views again for a database that didn't keep them, such as one in memory."""
    if node.capture:
        return ""
    invocation, selected = node.invocation, set(node.invocation.selected)
    entries = invocation.manifest.entries
    for key in {parent for child in selected for parent in entries[child].parents} - selected:
        if entries[key].materialized == "external":
            model = Scope(invocation, invocation.manifest.node(key), node.connect)
            node.create_schema(model.this)
            node.execute(f"create view if not exists {model.this} as {_reading(model)}")
    return ""


def _location(node: Scope) -> str:
    given = node.config.get("location")
    return str(node.render(given) if given else node.external_location(node.this, node["config"]))


def _format(node: Scope, location: str) -> str:
    suffix = Path(location).suffix[1:].lower()
    chosen = node.config.get("format") or (node.config.get("options") or {}).get("format")
    chosen = str(chosen or (suffix if suffix in _FORMATS else "parquet")).lower()
    if chosen not in _FORMATS:
        raise ProjectError(f"the format {chosen!r} is not supported. Use {', '.join(_FORMATS)}.")
    return chosen


def _glob_depth(config: Config) -> int:
    options = config.get("options") or {}
    if columns := options.get("partition_by"):
        return len(",".join(as_list(columns)).split(",")) + 1
    return 1 if options.get("per_thread_output") else 0


def _write_options(node: Scope, location: str) -> str:
    options = {"format": _format(node, location)}
    if options["format"] == "csv":
        options |= {"header": "true", "delimiter": node.config.get("delimiter") or ","}
    for key, value in (node.config.get("options") or {}).items():
        options[key.lower()] = node.render(",".join(map(str, as_list(value))))
    if "partition_by" in options:
        options["partition_by"] = f"({options['partition_by'].strip('()')})"
    for key in options.keys() & {"delimiter", "quote", "escape", "null"}:
        options[key] = options[key] if options[key].startswith("'") else literal(options[key])
    return ", ".join(f"{key} {value}" for key, value in options.items())


def _reading(node: Scope) -> str:
    location = _location(node)
    kind = _format(node, location)
    if depth := _glob_depth(node.config):
        location += "/*" * depth + f".{kind}"
    arguments = [literal(location)]
    for key, value in (node.config.get(f"{kind}_read_options") or {}).items():
        arguments.append(f"{key}={literal(value) if isinstance(value, str) else value}")
    return f"select * from read_{kind}({', '.join(arguments)})"
