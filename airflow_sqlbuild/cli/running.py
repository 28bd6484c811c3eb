"""The commands that reach the warehouse. Each returns whether all went well."""

import time
from collections.abc import Callable, Collection
from contextlib import closing
from functools import partial
from typing import Any

from airflow_sqlbuild.cli.console import Progress
from airflow_sqlbuild.cli.workspace import Workspace
from airflow_sqlbuild.engine import hooks
from airflow_sqlbuild.engine.freshness import has_freshness
from airflow_sqlbuild.engine.nodes import compile_only, run_node
from airflow_sqlbuild.engine.results import Result
from airflow_sqlbuild.engine.session import Session
from airflow_sqlbuild.engine.whole_run import WholeRun
from airflow_sqlbuild.logs import log
from airflow_sqlbuild.manifest.graph import run_order

_COMPILED = ("model", "snapshot", "test", "analysis", "function", "operation")


def run_selection(workspace: Workspace, resource_types: Collection[str]) -> bool:
    manifest, invocation = workspace.manifest, workspace.invocation
    invocation.selected = workspace.select(resource_types)
    keys = [key for key in invocation.selected if not manifest.entries[key].is_ephemeral]
    if "source" in resource_types:
        keys = [key for key in keys if has_freshness(manifest.node(key))]
    order = run_order(manifest.entries, set(keys), tests_block="model" in resource_types)
    return _run(workspace, order, partial(run_node, invocation), with_hooks=True)


def compile_selection(workspace: Workspace) -> bool:
    invocation = workspace.invocation
    invocation.selected = workspace.select(_COMPILED)
    entries = workspace.manifest.entries
    keys = [key for key in invocation.selected if entries[key].resource_type != "operation"]

    def compile_and_show(key: str, session: Session) -> Result:
        result = compile_only(invocation, key, session)
        if entries[key].name in workspace.options["select"] and result.compiled_code:
            log.info("%s", result.compiled_code, extra={"always": True})
        return result

    return _run(workspace, {key: set() for key in keys}, compile_and_show, with_hooks=False)


def _run(
    workspace: Workspace,
    order: dict[str, set[str]],
    run: Callable[[str, Session], Result],
    with_hooks: bool,
) -> bool:
    began, manifest, profile = time.monotonic(), workspace.manifest, workspace.profile
    with_hooks = with_hooks and bool(order)
    if not order:
        workspace.warn(["Nothing to do: the selection holds no node that this command runs."])
    hook_count = len(manifest.hooks("on-run-start") + manifest.hooks("on-run-end")) * with_hooks
    progress = Progress(manifest.entries, len(order) + hook_count)
    results: list[Result] = []

    def report(result: Result) -> None:
        results.append(result)
        progress(result)
        workspace.artifacts.write_sql(result)

    with profile.dialect.open_profile(profile.output) as connect:
        whole = WholeRun(workspace.invocation, connect, report)
        whole.run(order, run, profile.threads, workspace.options["fail_fast"], with_hooks)
    _write_artifacts(workspace, results, time.monotonic() - began)
    progress.summarize(results, time.monotonic() - began)
    return not any(result.failed for result in results)


def _write_artifacts(workspace: Workspace, results: list[Result], seconds: float) -> None:
    flags = workspace.inputs.flags
    workspace.artifacts.write_manifest(results)
    if flags["WHICH"] == "freshness":
        workspace.artifacts.write_freshness(results, seconds)
    else:
        arguments = {key.lower(): value for key, value in flags.items()}
        workspace.artifacts.write_results(
            results, seconds, arguments | {"vars": workspace.inputs.vars}
        )


def run_operation(workspace: Workspace, macro: str, arguments: dict[str, Any]) -> bool:
    profile = workspace.profile
    with (
        profile.dialect.open_profile(profile.output) as connect,
        closing(Session(connect)) as session,
    ):
        result = session.interruptibly(
            lambda: hooks.run_operation(workspace.invocation, macro, arguments, session)
        )
    _write_artifacts(workspace, [result], result.execution_time)
    if result.failed:
        log.error("%s", result.message)
    return not result.failed
