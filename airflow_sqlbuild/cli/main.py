"""The `airflow-sqlbuild` command. It exits 1 if a node failed, and 2 if nothing could run."""

import gc
import signal
import sys
from functools import partial
from typing import Any

import click

from airflow_sqlbuild.cli import options
from airflow_sqlbuild.cli.console import counted
from airflow_sqlbuild.cli.docs import docs
from airflow_sqlbuild.cli.options import BY_TYPE, COMMON, EMPTY, EVENT_TIME, FULL_REFRESH, SELECTING
from airflow_sqlbuild.cli.workspace import Workspace
from airflow_sqlbuild.errors import SqlBuildError
from airflow_sqlbuild.logs import log
from airflow_sqlbuild.manifest.nodes import BUILDABLE, IDLE, TESTS
from airflow_sqlbuild.version import __version__

_PREVIEWING = (*SELECTING, options.INLINE, options.OUTPUT, FULL_REFRESH)


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, "--version", "-V")
def cli() -> None:
    """Run a dbt project, with no dbt installed."""


def _run(which: str, resource_types: frozenset[str], /, **given: Any) -> bool:
    from airflow_sqlbuild.cli.running import run_selection

    start, end = given.get("event_time_start"), given.get("event_time_end")
    if (start or end) and not (start and end and start < end):
        raise click.UsageError("Give both --event-time-start and a later --event-time-end.")
    return run_selection(Workspace(which, given), resource_types)


def _runner(name: str, summary: str, resource_types: Any, *more: click.Parameter) -> click.Command:
    callback = partial(_run, name, frozenset(resource_types))
    return click.Command(name, help=summary, callback=callback, params=[*SELECTING, *more, *COMMON])


for _command in (
    _runner(
        "build",
        "Run seeds, models, snapshots and tests, in order.",
        BUILDABLE | TESTS | IDLE,
        *(*BY_TYPE, FULL_REFRESH, EMPTY, options.STORE_FAILURES, *EVENT_TIME, options.SHOW),
        *(options.GATE, options.REUSE),
    ),
    _runner("run", "Build models.", {"model"}, FULL_REFRESH, EMPTY, *EVENT_TIME),
    _runner("seed", "Load seed files.", {"seed"}, FULL_REFRESH, options.SHOW),
    _runner("snapshot", "Update snapshots.", {"snapshot"}, EMPTY),
    _runner("test", "Run data tests and unit tests.", TESTS, *BY_TYPE, options.STORE_FAILURES),
):
    cli.add_command(_command)
_freshness = _runner("freshness", "Check how lately each source was loaded.", {"source"})
cli.add_command(click.Group("source", [_freshness], help="Work with sources."))
cli.add_command(docs)


@cli.command(params=list(COMMON))
@click.option("--run-var", multiple=True, help="A var that the DAG templates or exposes.")
def parse(**given: Any) -> None:
    """Parse the project into its cache, and write manifest.json."""
    workspace = Workspace("parse", given)
    workspace.artifacts.write_manifest([])
    log.info("Parsed %s.", counted(len(workspace.manifest.entries), "node"))


@cli.command("compile", params=[*_PREVIEWING, EMPTY, *COMMON])
def compile_(**given: Any) -> bool:
    """Write each node's SQL to target/compiled."""
    from airflow_sqlbuild.cli.running import compile_selection
    from airflow_sqlbuild.cli.showing import compile_inline

    return (compile_inline if given["inline"] else compile_selection)(Workspace("compile", given))


@cli.command(params=[*_PREVIEWING, *COMMON])
@click.option("--limit", type=int, default=5, help="How many rows to print; -1 for all.")
def show(**given: Any) -> bool:
    """Run a node's query, or --inline SQL, and print its first rows."""
    from airflow_sqlbuild.cli import showing

    if not (given["select"] or given["selector"] or given["inline"]):
        raise click.UsageError("Say what to show, with --select or --inline.")
    return showing.show(Workspace("show", given | {"indirect_selection": "empty"}))


@cli.command(params=[FULL_REFRESH, *COMMON])
def retry(**given: Any) -> bool:
    """Run again what failed or was skipped last time."""
    from airflow_sqlbuild.cli import retrying

    return retrying.retry(given)


@cli.command()
@click.argument("name", default="analytics")
@click.option("--skip-profile-setup", "-s", is_flag=True, hidden=True, expose_value=False)
def init(name: str) -> None:
    """Start a project, with a DuckDB profile and a DAG, in a new folder NAME, or here with `.`."""
    from airflow_sqlbuild.cli.starter import write_starter

    write_starter(name)


@cli.command(params=list(COMMON))
@click.option("--connection", is_flag=True, help="Test only the connection.")
def debug(**given: Any) -> bool:
    """Check the project, the profile and the connection."""
    from airflow_sqlbuild.cli.diagnosis import diagnose

    return diagnose(given)


@cli.command(params=list(COMMON))
def clean(**given: Any) -> None:
    """Delete the project's clean-targets."""
    from airflow_sqlbuild.cli import cleaning

    cleaning.clean(given)


@cli.command(params=list(COMMON))
@click.option("--upgrade", is_flag=True, help="Choose versions afresh, whatever is locked.")
@click.option("--lock", is_flag=True, help="Write package-lock.yml, and install nothing.")
def deps(**given: Any) -> None:
    """Install the packages of packages.yml."""
    from airflow_sqlbuild.cli.deps.installing import install

    install(given)


@cli.command("ls", params=[*SELECTING, *BY_TYPE, *COMMON])
@click.option(
    "--output", type=click.Choice(["selector", "name", "path", "json"]), default="selector"
)
@click.option("--output-keys", multiple=True, help="The fields of --output json.")
def ls(**given: Any) -> None:
    """List the selected nodes."""
    from airflow_sqlbuild.cli.listing import list_nodes

    list_nodes(Workspace("list", given))


cli.add_command(ls, "list")


@cli.command(params=[*SELECTING, FULL_REFRESH, *COMMON])
def plan(**given: Any) -> None:
    """Say what `build --reuse` would rebuild, and why."""
    from airflow_sqlbuild.cli.planning import show_plan

    show_plan(Workspace("build", given))


@cli.command("run-operation", params=list(COMMON))
@click.argument("macro")
@click.option("--args", callback=options.yaml_mapping, help="Its arguments, as a YAML mapping.")
def run_operation(macro: str, args: dict[str, Any], **given: Any) -> bool:
    """Call a macro."""
    from airflow_sqlbuild.cli import running

    return running.run_operation(Workspace("run-operation", given), macro, args)


@cli.command(params=list(COMMON))
def check(**given: Any) -> bool:
    """Say what in the project is unsupported, or treated differently from dbt."""
    from airflow_sqlbuild.cli import listing

    return listing.check(Workspace("parse", given, shows_warnings=False))


def run(arguments: list[str]) -> int:
    commands = {*cli.commands, *docs.commands, "freshness"}
    arguments = options.normalized(arguments, commands.__contains__)
    try:
        outcome = cli.main(arguments, "airflow-sqlbuild", standalone_mode=False)
    except click.ClickException as error:
        error.show()
    except click.Abort:
        click.echo("Interrupted. Running queries were cancelled.")
    except (SqlBuildError, OSError) as error:
        click.echo(f"Error: {error}")
    else:
        return int(outcome is False)
    return 2


def main() -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    gc.freeze()  # what has been imported is never garbage, so collections can pass it by
    gc.set_threshold(100_000)  # most of what a command makes lives until it ends
    code = run(sys.argv[1:])
    gc.freeze()  # nor is there any point in a last one
    sys.exit(code)
