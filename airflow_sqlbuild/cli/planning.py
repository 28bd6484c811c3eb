"""`plan`: what a run with reuse would rebuild."""

from contextlib import closing

import click

from airflow_sqlbuild.cli.console import counted
from airflow_sqlbuild.cli.workspace import Workspace
from airflow_sqlbuild.engine.reuse.plan import planned
from airflow_sqlbuild.engine.session import Session
from airflow_sqlbuild.manifest.graph import reachable, run_order
from airflow_sqlbuild.manifest.nodes import REFABLE
from airflow_sqlbuild.secrets import scrub


def show_plan(workspace: Workspace) -> None:
    manifest = workspace.manifest
    entries = manifest.entries
    workspace.invocation.selected = workspace.select(REFABLE)
    keys = {key for key in workspace.invocation.selected if not entries[key].is_ephemeral}
    order = run_order(entries, keys, tests_block=False)
    rebuilt = []
    with workspace.connected() as connect, closing(Session(connect)) as session:
        for key, is_reused, reason in planned(workspace.invocation, order, session):
            verb = "reuse  " if is_reused else click.style("rebuild", "yellow")
            click.echo(scrub(f"{verb} {entries[key].name}: {reason}"))
            rebuilt += [] if is_reused else [key]
    click.echo(f"\n{len(rebuilt)} of {counted(len(order), 'node')} would be rebuilt.")
    if rebuilt and len(rebuilt) == len(order) and not workspace.options["full_refresh"]:
        click.echo("Only what `build --reuse` built can be reused, so its first run builds it all.")
    # What would be rebuilt is listed above.
    touched = set(reachable(manifest.children, rebuilt)).difference(rebuilt)
    touched = {key for key in touched if not entries[key].is_ephemeral}
    for kind in ("model", "exposure"):
        if names := sorted(
            entries[key].name for key in touched if entries[key].resource_type == kind
        ):
            click.echo(f"Downstream {kind}s: {', '.join(names)}")
