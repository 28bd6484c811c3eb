"""The tries of tasks that do a command's worth of work: a macro, or a whole selection."""

from contextlib import chdir, closing
from typing import Any

from airflow_sqlbuild.engine import hooks
from airflow_sqlbuild.engine.results import Result
from airflow_sqlbuild.engine.session import Session
from airflow_sqlbuild.engine.whole_run import WholeRun
from airflow_sqlbuild.errors import TransientError
from airflow_sqlbuild.manifest.graph import run_order
from airflow_sqlbuild.provider.events import announce
from airflow_sqlbuild.provider.node_runs import write_artifacts
from airflow_sqlbuild.provider.settling import when_settled
from airflow_sqlbuild.provider.task_run import TaskRun
from airflow_sqlbuild.warehouses.journal import Journal


class OperationRun(TaskRun):
    def run(self) -> list[Result]:
        task: Any = self.task
        invocation = self.invocation()
        invocation.inputs.flags["WHICH"] = "run-operation"
        self.connect(invocation)
        arguments = task.macro_name, dict(task.args), self.session
        return [self.in_project(lambda: hooks.run_operation(invocation, *arguments))]


class SelectionRun(TaskRun):
    def run(self) -> list[Result]:
        task: Any = self.task
        self.connect(invocation := self.invocation())
        self.session.close()
        entries = invocation.manifest.entries
        results: list[Result] = []
        order = run_order(entries, {k for k in invocation.selected if not entries[k].is_ephemeral})
        with task.target.opened() as connect, chdir(self.project.project_dir):
            self._whole = WholeRun(invocation, connect, results.append)
            self._whole.failed_start_blocks = True  # as it does a group's tasks
            run = self._whole.runner(order, self.project.tests == "gate", self.attempt)
            self._whole.run(order, run, task.threads)
        write_artifacts(self, invocation, results)
        announce(self, invocation, results)
        return results

    def cancel(self) -> None:
        # SIGTERM's handler runs in the main thread, and this unwinds it, which ends the queries.
        if hasattr(self, "_whole") and self._whole.is_running:
            raise TransientError("the task was stopped.")
        super().cancel()

    def journals(self) -> list[Journal]:
        return self._whole.journals

    def settle(self) -> None:
        self.session.close()

        def forget() -> None:
            with closing(Session(lambda: self.task.target.connect(read_only=False))) as session:
                for journal in journals:
                    journal.forget(session())

        if journals := [journal for journal in self.journals() if not journal.is_empty]:
            when_settled(self.task, self.ti, forget, lambda: None)
