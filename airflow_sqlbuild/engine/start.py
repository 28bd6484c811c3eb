"""Setting up an invocation that runs nodes."""

from datetime import datetime
from functools import partial

from airflow_sqlbuild.builtins import library
from airflow_sqlbuild.errors import ProjectError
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
            raise ProjectError(
                f"this run's vars would disable {node.name} or change whether it is ephemeral, "
                "but the graph is fixed when the DAG is parsed. Give those vars fixed values.",
                node.file,
            )
    return node
