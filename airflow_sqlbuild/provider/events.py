"""Which of a task's asset events fire, and with what row counts."""

from contextlib import suppress
from typing import Any

from airflow.sdk import TriggerRule

from airflow_sqlbuild.engine.results import Result
from airflow_sqlbuild.errors import TransientError
from airflow_sqlbuild.provider import reporting
from airflow_sqlbuild.provider.task_run import TaskRun
from airflow_sqlbuild.templating.invocation import Invocation
from airflow_sqlbuild.templating.scope import Scope


def announce(run: TaskRun, invocation: Invocation, results: list[Result]) -> None:
    """Give each asset event its row count, and drop those of nodes that weren't built."""
    fails = any(result.failed for result in results)
    if fails and not run.project.given.get("reuse"):
        return
    task, own = run.task, {result.unique_id: reporting.value_of(result) for result in results}
    for key, asset in task.announced.items():
        built = own.get(key) if key in task.unique_ids else _built_earlier(run, invocation, key)
        if not built or built.get("status") != "success":
            task.outlets = [outlet for outlet in task.outlets if outlet is not asset]
        elif fails:
            from airflow_sqlbuild.engine.reuse import forget

            # A failed task emits nothing, and nor would a run that reused this build.
            with suppress(TransientError):
                forget(Scope(invocation, invocation.node(key), run.session))
        else:
            extra = {"unique_id": key, "rows_affected": built.get("rows_affected")}
            run.context["outlet_events"][asset].extra = extra


def _built_earlier(run: TaskRun, invocation: Invocation, key: str) -> Any:
    """Return what another task reported of a node. Asking is a call to the API server."""
    if key not in invocation.selected:
        return None
    if (
        not run.project.given.get("reuse")
        and _needs_success_of(run, key)
        and invocation.node(key).config["materialized"] == "view"
        and invocation.namespace.materialization("view").package_name == "dbt"
    ):
        return {"status": "success"}  # and a view has no row count
    return run.handover.pull(run.project.task_of(key))


def _needs_success_of(run: TaskRun, key: str) -> bool:
    """Say whether this task runs only if the node's own task has succeeded."""
    entries = run.project.manifest.entries
    return (
        run.project.tests != "after_all"
        and any(key in entries[test].parents for test in run.task.unique_ids)
        and run.task.trigger_rule == TriggerRule.ALL_SUCCESS
        and not entries[key].continues_on_error
    )
