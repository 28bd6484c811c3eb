"""Setting up an invocation that runs nodes."""

import re
from datetime import datetime
from functools import partial

from airflow_sqlbuild.builtins import library
from airflow_sqlbuild.errors import ProjectError
from airflow_sqlbuild.manifest.config import HOOKS
from airflow_sqlbuild.manifest.inputs import Inputs
from airflow_sqlbuild.manifest.manifest import Manifest
from airflow_sqlbuild.manifest.nodes import Node
from airflow_sqlbuild.templating.invocation import Invocation
from airflow_sqlbuild.templating.namespace import Namespace


def start_invocation(
    inputs: Inputs, manifest: Manifest, id: str | None = None, started_at: datetime | None = None
) -> Invocation:
    invocation = Invocation(inputs, id, started_at)
    dialect = invocation.dialect
    invocation.manifest = manifest
    invocation.packages, invocation.root = manifest.packages, manifest.root
    invocation.namespace = Namespace(manifest.macros, library(dialect), manifest.root, dialect)
    invocation.node = partial(_current_node, invocation)
    return invocation


def _current_node(invocation: Invocation, unique_id: str) -> Node:
    """Render a node's config again if it reads the clock, or a var that only this run knows."""
    node = invocation.manifest.node(unique_id)
    if node.config_layers:
        from airflow_sqlbuild.parser.capturing import configure, render_code

        was_ephemeral = node.is_ephemeral
        configure(invocation, node, node.config_layers, render_code)
        if not node.config["enabled"] or node.is_ephemeral != was_ephemeral:
            how = f"disable {node.name}, or change whether it is ephemeral"
            raise graph_would_change(how).at(node.file)
        _refuse_templates_in_hooks(invocation, node)
    return node


def _refuse_templates_in_hooks(invocation: Invocation, node: Node) -> None:
    """Hooks are rendered again when they run, and a run's values must stay data."""
    hooks = [hook["sql"] for key in HOOKS for hook in node.config.get(key, [])]
    for name in invocation.inputs.late_vars:
        for opener in re.findall(r"\{[{%#].{0,12}", str(invocation.vars.get(name)), re.S):
            if any(opener.lower() in hook.lower() for hook in hooks):
                raise ProjectError(
                    f"the var {name!r} holds Jinja, which a hook would run. In the hook write "
                    f"{{{{ var('{name}') }}}} in quotes, rather than join the value to it.",
                    node.file,
                )


def refuse_nodes_enabled_by_the_run(invocation: Invocation) -> None:
    for node in invocation.manifest.extras.disabled:
        if node.config_layers:
            from airflow_sqlbuild.parser.capturing import configure, render_code

            configure(invocation, node, node.config_layers, render_code)
            if node.config["enabled"]:
                raise graph_would_change(f"enable {node.name}").at(node.file)


def graph_would_change(how: str) -> ProjectError:
    return ProjectError(
        f"this run's vars would {how}, but the graph is fixed when the DAG is parsed. Give those "
        "vars fixed values."
    )
