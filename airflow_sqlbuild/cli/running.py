"""The commands that reach the warehouse. Each returns whether all went well."""

import json
import time
from collections.abc import Callable, Collection
from contextlib import ExitStack, closing
from functools import partial
from typing import Any

from airflow_sqlbuild.cli.console import Progress, answer, is_watched
from airflow_sqlbuild.cli.options import NOTHING_TO_DO
from airflow_sqlbuild.cli.workspace import Workspace
from airflow_sqlbuild.engine import hooks
from airflow_sqlbuild.engine.nodes import compile_only
from airflow_sqlbuild.engine.results import Result
from airflow_sqlbuild.engine.session import Session
from airflow_sqlbuild.engine.whole_run import WholeRun
from airflow_sqlbuild.logs import log
from airflow_sqlbuild.manifest.graph import run_order

Run = Callable[[str, Session], Result]

# The options that run_results.json records, and that `retry` takes over.
REPEATED = (
    *("vars", "target", "profile", "conn_id", "schema", "threads", "macro", "args"),
    *("full_refresh", "empty", "store_failures", "event_time_start", "event_time_end"),
    *("state", "defer", "defer_state", "favor_state", "warn_error", "fail_fast", "gate", "reuse"),
)
_COMPILED = ("model", "snapshot", "test", "analysis", "function", "operation")


def run_selection(workspace: Workspace, resource_types: Collection[str]) -> bool:
    return run_nodes(workspace, workspace.select(resource_types))


def run_nodes(workspace: Workspace, selected: list[str]) -> bool:
    manifest, invocation = workspace.manifest, workspace.invocation
    which = workspace.inputs.flags["WHICH"]
    invocation.selected = selected
    keys = [key for key in selected if not manifest.entries[key].is_ephemeral]
    if which == "freshness":
        keys = [key for key in keys if manifest.entries[key].has_freshness]
    order = run_order(manifest.entries, set(keys), tests_block=which in ("build", "run"))

    def runner(whole: WholeRun) -> Run:
        run = whole.runner(order, bool(workspace.options.get("gate")))
        if workspace.options.get("show"):
            from airflow_sqlbuild.cli.showing import run_and_show_seed

            return partial(run_and_show_seed, invocation, run)
        return run

    return _run(workspace, order, runner, with_hooks=True)


def compile_selection(workspace: Workspace) -> bool:
    return compile_nodes(workspace, workspace.select(_COMPILED))


def compile_nodes(workspace: Workspace, selected: list[str]) -> bool:
    invocation = workspace.invocation
    invocation.selected = selected
    entries = workspace.manifest.entries
    keys = [key for key in invocation.selected if entries[key].resource_type != "operation"]

    def compile_and_show(key: str, session: Session) -> Result:
        result = compile_only(invocation, key, session)
        if entries[key].name in workspace.options["select"] and result.compiled_code:
            answer_sql(workspace, entries[key].name, result.compiled_code)
        return result

    return _run(
        workspace, {key: set() for key in keys}, lambda _: compile_and_show, with_hooks=False
    )


def answer_sql(workspace: Workspace, name: str | None, sql: str) -> None:
    content = ({"node": name} if name else {}) | {"compiled": sql}
    answer(json.dumps(content, indent=2) if workspace.options.get("output") == "json" else sql)


def _run(
    workspace: Workspace,
    order: dict[str, set[str]],
    runner: Callable[[WholeRun], Run],
    with_hooks: bool,
) -> bool:
    began, manifest, profile = time.monotonic(), workspace.manifest, workspace.profile
    with_hooks = with_hooks and bool(order)
    if not order:
        cause = "Nothing to do: the selection holds no node that this command runs."
        workspace.warn([cause], NOTHING_TO_DO)
    hook_count = len(manifest.hooks("on-run-start") + manifest.hooks("on-run-end")) * with_hooks
    total = len(order) + hook_count
    progress = Progress(manifest.entries, total)
    results: list[Result] = []

    def report(result: Result) -> None:
        results.append(result)
        progress(result)
        workspace.artifacts.write_sql(result)

    with workspace.connected() as connect, ExitStack() as stack:
        whole = WholeRun(workspace.invocation, connect, report)
        run = runner(whole)
        if is_watched():
            from airflow_sqlbuild.cli.live import watching

            run = stack.enter_context(watching(manifest.entries, run, results, total))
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
        arguments |= {key: value for key in REPEATED if (value := workspace.options.get(key))}
        workspace.artifacts.write_results(
            results, seconds, arguments | {"vars": workspace.inputs.vars}
        )


def run_operation(workspace: Workspace, macro: str, arguments: dict[str, Any]) -> bool:
    workspace.options |= {"macro": macro, "args": arguments}
    with workspace.connected() as connect, closing(Session(connect)) as session:
        result = session.interruptibly(
            lambda: hooks.run_operation(workspace.invocation, macro, arguments, session)
        )
    _write_artifacts(workspace, [result], result.execution_time)
    if result.failed:
        log.error("%s", result.message)
    return not result.failed
