"""One try of one task: what every kind of task does."""

import json
from collections.abc import Callable
from contextlib import chdir
from datetime import UTC, datetime, timedelta
from typing import Any, NoReturn

from airflow.sdk import Context
from airflow.sdk.exceptions import (
    AirflowException,
    AirflowFailException,
    AirflowRescheduleException,
)

from airflow_sqlbuild.engine import hooks, notes
from airflow_sqlbuild.engine.compiling import ensure_schema
from airflow_sqlbuild.engine.nodes import is_worth_retrying
from airflow_sqlbuild.engine.results import Result
from airflow_sqlbuild.engine.session import Outcome, Session
from airflow_sqlbuild.errors import SqlBuildError, TransientError
from airflow_sqlbuild.logs import log
from airflow_sqlbuild.manifest.nodes import BUILDABLE
from airflow_sqlbuild.provider import reporting, same_database
from airflow_sqlbuild.provider.handover import Handover
from airflow_sqlbuild.provider.invocations import invocation_for
from airflow_sqlbuild.provider.operators import SqlBuildOperator
from airflow_sqlbuild.provider.settling import when_settled
from airflow_sqlbuild.provider.shaping import END, START
from airflow_sqlbuild.provider.turns import take_turn
from airflow_sqlbuild.templating.invocation import Invocation
from airflow_sqlbuild.templating.scope import Scope
from airflow_sqlbuild.warehouses.journal import Attempt, Journal
from airflow_sqlbuild.warehouses.relation import Relation

TURN_POLL = timedelta(seconds=10)


class TaskRun:
    def __init__(self, task: SqlBuildOperator, context: Context) -> None:
        self.task, self.project, self.context = task, task.bound_project, context
        self.ti: Any = context["ti"]
        self.read_only = False
        self.session = Session(
            lambda: task.target.connect(self.read_only, bool(self._expected_ids))
        )
        self.journal = Journal()
        key = json.dumps([self.ti.dag_id, self.ti.run_id, self.ti.task_id, self.ti.map_index])
        self.attempt = Attempt(key, is_first=self.ti.try_number <= 1)
        self.handover = Handover(self.project, self.ti)
        self._expected_ids: set[str] = set()
        self._database_id: str | None = None

    def run(self) -> list[Result]:
        raise NotImplementedError

    def cancel(self) -> None:
        self.session.cancel()

    def execute(self) -> Any:
        try:
            results = self.run()
            value = reporting.report(self.task, self.context, results)
            value |= {"database_id": self._database_id} if self._database_id else {}
            failed = [result for result in results if result.failed]
            # Later tasks read this: for asset events, end hooks, and to find the same DuckDB file.
            is_read_later = not self.read_only or END in self.project.hook_task_ids
            if failed or (is_read_later and not self.task.do_xcom_push):
                self.ti.xcom_push("return_value", value)
            if failed:
                if not (may_retry := any(map(is_worth_retrying, failed))):
                    self._start_over_next_time()
                _fail(reporting.complaint(failed), may_retry)
        except BaseException as error:
            self.session.close()
            if isinstance(error, SqlBuildError):
                _fail(str(error), isinstance(error, TransientError))
            raise
        self.settle()
        return value

    def journals(self) -> list[Journal]:
        return [self.journal]

    def _start_over_next_time(self) -> None:
        """Whoever clears this task will have mended something, which a rebuild must pick up."""
        for journal in self.journals():
            if journal.may_start_over and not journal.is_empty:
                journal.forget(self.session())

    def settle(self) -> None:
        if self.journal.is_empty:
            self.session.close()
        else:  # the connection stays open until then, which keeps the next try waiting
            when_settled(self.task, self.ti, self.journal.forget, self.session.close)

    def invocation(self) -> Invocation:
        return invocation_for(self.task, self.context)

    def connect(self, invocation: Invocation) -> None:
        """Connect, take over from the start hooks, and wait for this run's turn."""
        self._expected_ids = same_database.expected_ids(self.task, self.handover)
        warehouse = self.session()
        invocation.inputs.target.given["database"] = warehouse.database
        if self.task.target.is_local:
            self._database_id = same_database.database_id(
                warehouse, self._expected_ids, not self.read_only
            )
        if warehouse.is_in_process and self.handover.from_start().get("process_state"):
            self.restore_process_state(invocation)
        notes.install(invocation, self.handover.start_notes)
        if self.read_only or not self.project.given.get("exclusive", True):
            return
        if other := take_turn(warehouse, self.bookkeeping(invocation), self.task, self.ti):
            log.info("Waiting for the run %s, which is building this project.", other)
            reschedule(TURN_POLL)

    def bookkeeping(self, invocation: Invocation) -> Relation:
        """Return the target's schema or, if the project builds nothing there, its first one."""
        entries = invocation.manifest.entries
        schema = self.project.target.schema
        if not any(e.schema == schema and e.resource_type in BUILDABLE for e in entries.values()):
            built = (entry for entry in entries.values() if entry.resource_type in BUILDABLE)
            schema = min((entry.schema for entry in built), default=schema)
        relation = Relation(invocation.database, schema, quote_policy=invocation.quoting)
        any_node = invocation.manifest.node(next(iter(self.task.unique_ids or entries)))
        ensure_schema(Scope(invocation, any_node, self.session), relation)
        return relation

    def restore_process_state(self, invocation: Invocation) -> None:
        """Replaying the hooks keeps any credentials in their SQL out of XCom."""
        with self.session().restoring_process_state():
            for result in self.in_project(
                lambda: hooks.run_project_hooks(invocation, START, self.session)
            ):
                if result.error:
                    raise result.error

    def in_project(self, work: Callable[[], Outcome]) -> Outcome:
        # Projects name files from their own folder, which is where dbt is run.
        with chdir(self.project.project_dir):
            return self.session.interruptibly(work)


def reschedule(delay: timedelta) -> NoReturn:
    raise AirflowRescheduleException(datetime.now(UTC) + delay)  # type: ignore[no-untyped-call]


def _fail(message: str, may_retry: bool) -> NoReturn:
    raise (AirflowException if may_retry else AirflowFailException)(message) from None
