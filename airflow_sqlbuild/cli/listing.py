"""The commands that only read the project: `ls` and `check`."""

import json
from collections import Counter
from typing import Any

import click

from airflow_sqlbuild.cli.console import counted
from airflow_sqlbuild.cli.options import NO_MATCH
from airflow_sqlbuild.cli.workspace import Workspace
from airflow_sqlbuild.manifest.methods import RESOURCE_TYPES
from airflow_sqlbuild.manifest.nodes import Entry
from airflow_sqlbuild.manifest.selection import Selector
from airflow_sqlbuild.secrets import scrub

_JSON_KEYS = (
    *("name", "resource_type", "package_name", "original_file_path", "unique_id", "alias"),
    *("config", "tags", "depends_on", "source_name"),
)
_PREFIXED = ("source", "exposure", "metric", "semantic_model", "saved_query", "unit_test")


def list_nodes(workspace: Workspace) -> None:
    every = set(RESOURCE_TYPES) - {"operation"}
    types = workspace.resource_types(every - {"analysis"}, every)
    selector = Selector(workspace.manifest, workspace.selection)
    entries = [workspace.manifest.entries[key] for key in sorted(selector.nodes())]
    workspace.warn(selector.unmatched, NO_MATCH)
    lines = [_line(workspace, entry) for entry in entries if entry.resource_type in types]
    if lines:
        click.echo(scrub("\n".join(lines)))


def _line(workspace: Workspace, entry: Entry) -> str:
    output, is_source = workspace.options["output"], entry.resource_type == "source"
    name = ".".join(entry.fqn[-2:]) if is_source or entry.version else entry.name
    if output == "json":
        shape = workspace.invocation.shape(workspace.manifest.node(entry.unique_id))
        found = {key: _at(shape, key) for key in workspace.options["output_keys"] or _JSON_KEYS}
        return json.dumps({k: v for k, v in found.items() if v is not None}, default=str)
    if output == "selector" and entry.resource_type in _PREFIXED:
        return f"{entry.resource_type}:{entry.package_name}.{name}"
    return {"name": name, "path": entry.original_file_path}.get(output, ".".join(entry.fqn))


def _at(value: Any, dotted: str) -> Any:
    for key in dotted.split("."):
        value = value.get(key) if isinstance(value, dict) else None
    return value


def check(workspace: Workspace) -> bool:
    from airflow_sqlbuild.engine.compatibility import Findings

    findings = Findings(workspace.invocation, workspace.profile.output)
    counts = Counter(entry.resource_type for entry in workspace.manifest.entries.values())
    sizes = ", ".join(counted(n, kind.replace("_", " ")) for kind, n in counts.most_common())
    click.echo(f"{workspace.manifest.root.name} on {workspace.profile.dialect.name}: {sizes}")
    sections = {
        "Not supported, or would fail": findings.blockers,
        "Different from dbt, on purpose": findings.differences,
        "Worth a look": findings.warnings,
    }
    for heading, lines in sections.items():
        click.echo(f"\n{heading}: {'' if lines else 'nothing'}".rstrip())
        for line in lines:
            click.echo(scrub(f"  {line}"))
    return not findings.blockers
