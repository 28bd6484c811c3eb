"""One try of one task."""

import json
from collections.abc import Callable
from contextlib import chdir
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Any
from uuid import NAMESPACE_URL, uuid5

from airflow.sdk import Context
from airflow.sdk.exceptions import (
    AirflowException,
    AirflowFailException,
    AirflowRescheduleException,
    AirflowSkipException,
)

from airflow_sqlbuild.engine import hooks, notes
from airflow_sqlbuild.engine.load import load_manifest
from airflow_sqlbuild.engine.nodes import ensure_schema, is_worth_retrying, run_in_order
from airflow_sqlbuild.engine.results import Result
from airflow_sqlbuild.engine.session import Outcome, Session
from airflow_sqlbuild.engine.start import start_invocation
from airflow_sqlbuild.errors import ProjectError, SqlBuildError, TransientError
from airflow_sqlbuild.logs import log
from airflow_sqlbuild.manifest.nodes import BUILDABLE, TESTS
from airflow_sqlbuild.provider import handover, internals, reporting
from airflow_sqlbuild.provider.operators import SqlBuildHookOperator, SqlBuildOperator
from airflow_sqlbuild.provider.shaping import END, START
from airflow_sqlbuild.provider.turns import take_turn
from airflow_sqlbuild.secrets import scrub
from airflow_sqlbuild.templating.invocation import Invocation
from airflow_sqlbuild.templating.scope import Scope
from airflow_sqlbuild.warehouses.journal import Attempt, Journal
from airflow_sqlbuild.warehouses.relation import Relation

TURN_POLL = timedelta(seconds=10)
_TRUTH = {"true": True, "1": True, "yes": True} | dict.fromkeys(
    ("false", "0", "no", "none", ""), False
)


class TaskRun:
    def __init__(self, task: SqlBuildOperator, context: Context) -> None:
        self._task, self._project = task, task.bound_project
        self._context = context
        self._ti: Any = context["ti"]
        self._read_only = all(key.partition(".")[0] in TESTS for key in task.unique_ids)
        self._session = Session(lambda: self._project.target.connect(self._read_only))
        self._journal = Journal()
        ti = self._ti
        key = json.dumps([ti.dag_id, ti.run_id, ti.task_id, ti.map_index])
        self._attempt = Attempt(key, is_first=ti.try_number <= 1)

    def cancel(self) -> None:
        self._session.cancel()

    def execute(self) -> Any:
        try:
            results = self._run()
            value = reporting.report(self._task, results)
            if failed := [result for result in results if result.failed]:
                self._ti.xcom_push("return_value", value)
                raise _failure(reporting.complaint(failed), any(map(is_worth_retrying, failed)))
        except BaseException as error:
            self._session.close()
            if isinstance(error, SqlBuildError):
                raise _failure(str(error), isinstance(error, TransientError)) from None
            raise
        self._close_once_settled()
        return value

    def _run(self) -> list[Result]:
        if not self._project.manifest.entries[self._task.unique_ids[0]].parents:
            for warning in self._project.warnings:  # in the first tasks' logs only
                log.warning("%s", warning)
        if not isinstance(self._task, SqlBuildHookOperator):
            return self._run_nodes()
        return (
            self._run_start()
            if self._ti.task_id == self._project.hook_task_ids.get(START)
            else self._run_end()
        )

    def _run_nodes(self) -> list[Result]:
        invocation, start = self._begin()
        keys = self._task.unique_ids
        work = partial(run_in_order, invocation, keys, self._session, self._attempt, self._journal)
        results = self._in_project(work)
        if self._read_only and any(getattr(r.error, "code", "") == "read-only" for r in results):
            self._session.close()
            self._read_only = False  # this test writes after all, so it needs the file to itself
            return self._run_nodes()
        if END in self._project.hook_task_ids:
            changed = notes.changes(start, notes.exported(invocation))
            fields = [r.summary() | {"compiled_code": r.compiled_code} for r in results]
            self._hand_over(results=fields, notes=changed)
        return results

    def _run_start(self) -> list[Result]:
        invocation, _ = self._begin()
        self._in_project(partial(hooks.create_schemas, invocation, self._session))
        results = self._run_hooks(invocation, START, [])
        has_state = self._session.has_process_state
        self._hand_over(notes=notes.exported(invocation), process_state=has_state)
        if has_state and not any(result.failed for result in results):
            # Find out now, once, whether the other tasks will be able to repeat it.
            self._session.close()
            self._restore_process_state(invocation)
            again = Attempt(self._attempt.key, is_first=False)
            self._journal.open(self._session(), self._bookkeeping(invocation), again)
        return results

    def _run_end(self) -> list[Result]:
        states = handover.node_states(self._project, self._ti)
        if {"success", "failed"}.isdisjoint(states.values()):
            raise AirflowSkipException("None of the project's tasks ran.")
        invocation, start = self._begin()
        results, stored = handover.gather(self._project, self._ti, states, start)
        notes.install(invocation, stored)
        known = [result for result in results if result.unique_id in invocation.manifest.entries]
        return self._run_hooks(invocation, END, known)

    def _run_hooks(self, invocation: Invocation, when: str, results: list[Result]) -> list[Result]:
        self._journal.open(self._session(), self._bookkeeping(invocation), self._attempt)
        run = hooks.run_project_hooks
        return self._in_project(
            partial(run, invocation, when, self._session, results, self._journal)
        )

    def _begin(self) -> tuple[Invocation, notes.Notes]:
        """Connect, wait for this run's turn, and take over from the start hooks."""
        invocation = self._invocation()
        start = handover.from_start(self._project, self._ti)
        invocation.inputs.target.given["database"] = self._session().database
        if start.get("process_state"):
            self._restore_process_state(invocation)
        notes.install(invocation, start.get("notes", {}))
        if self._project.exclusive and not self._read_only:
            beside = self._bookkeeping(invocation)
            if other := take_turn(self._session(), beside, self._task, self._ti):
                log.info("Waiting for the run %s, which is building this project.", other)
                later = datetime.now(UTC) + TURN_POLL
                raise AirflowRescheduleException(later)  # type: ignore[no-untyped-call]
        return invocation, start.get("notes", {})

    def _invocation(self) -> Invocation:
        project, task = self._project, self._task
        if (full_refresh := _TRUTH.get(str(task.full_refresh).strip().lower())) is None:
            raise ProjectError(
                f"full_refresh must come to true or false, not {task.full_refresh!r}."
            )
        inputs = project.inputs(full_refresh)
        is_current = internals.running_task(task.dag) == task.task_id
        is_current = is_current and full_refresh == (project.full_refresh is True)
        manifest = project.manifest if is_current else load_manifest(inputs)
        inputs.vars.update(task.vars)
        if manifest.needs_late_vars:
            manifest = load_manifest(inputs, use_cache=False)
        if gone := [key for key in task.unique_ids if key not in manifest.entries]:
            raise ProjectError(
                f"{gone[0]} is no longer in the project, or this run's vars disable it. Clear the "
                "task once Airflow has parsed the DAG again."
            )
        inputs.target.given.setdefault("profile_name", manifest.root.profile)
        run_id = uuid5(
            NAMESPACE_URL, json.dumps([self._ti.dag_id, self._ti.run_id, manifest.root.name])
        )
        started_at = (self._context["dag_run"].start_date or datetime.now(UTC)).astimezone(UTC)
        invocation = start_invocation(inputs, manifest, str(run_id), started_at)
        invocation.selected = [key for key in project.selected if key in manifest.entries]
        return invocation

    def _bookkeeping(self, invocation: Invocation) -> Relation:
        """Return the target's schema or, if the project builds nothing there, its first one."""
        entries = invocation.manifest.entries.values()
        built = {entry.schema: entry for entry in entries if entry.resource_type in BUILDABLE}
        schema = self._project.target.schema
        schema = schema if schema in built else min(built, default=schema)
        relation = Relation(invocation.database, schema, quote_policy=invocation.quoting)
        node = invocation.manifest.node(self._task.unique_ids[0])
        ensure_schema(Scope(invocation, node, self._session), relation)
        return relation

    def _restore_process_state(self, invocation: Invocation) -> None:
        """Replaying the hooks keeps any credentials in their SQL out of XCom."""
        with self._session().restoring_process_state():
            replay = partial(hooks.run_project_hooks, invocation, START, self._session)
            for result in self._in_project(replay):
                if result.error:
                    raise result.error

    def _in_project(self, work: Callable[[], Outcome]) -> Outcome:
        # Projects name files from their own folder, which is where dbt is run.
        with chdir(self._project.project_dir):
            return self._session.interruptibly(work)

    def _hand_over(self, **fields: Any) -> None:
        self._ti.xcom_push(handover.KEY, json.loads(scrub(json.dumps(fields, default=str))))

    def _close_once_settled(self) -> None:
        """The journal must outlive a worker that dies now, but not a success that Airflow has
        recorded. Until we know which it is, the connection keeps the next try waiting."""
        if self._journal.is_empty:
            self._session.close()
            return

        def settle(context: Context) -> None:
            ti = self._ti
            try:
                states = ti.get_task_states(ti.dag_id, task_ids=[ti.task_id], run_ids=[ti.run_id])
                key = ti.task_id if (ti.map_index or 0) < 0 else f"{ti.task_id}_{ti.map_index}"
                if states.get(ti.run_id, {}).get(key) not in ("running", "failed", "up_for_retry"):
                    self._journal.forget()
            finally:
                self._session.close()

        task = self._task
        task.on_success_callback = [settle, *task.on_success_callback]
        for name in ("on_failure_callback", "on_retry_callback", "on_skipped_callback"):
            setattr(task, name, [lambda context: self._session.close(), *getattr(task, name)])


def _failure(message: str, may_retry: bool) -> AirflowException:
    return AirflowException(message) if may_retry else AirflowFailException(message)
