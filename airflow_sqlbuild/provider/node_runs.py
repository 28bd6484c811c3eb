"""The tries of a group's tasks: nodes, project hooks, and asset events."""

from datetime import UTC, datetime, timedelta
from typing import Any

from airflow.sdk import ObjectStoragePath
from airflow.sdk.exceptions import AirflowSkipException

from airflow_sqlbuild.engine import hooks, notes
from airflow_sqlbuild.engine.in_order import run_in_order
from airflow_sqlbuild.engine.results import Result
from airflow_sqlbuild.logs import log
from airflow_sqlbuild.manifest.nodes import BUILDABLE
from airflow_sqlbuild.provider.ending import Ending, ended_tasks
from airflow_sqlbuild.provider.events import announce
from airflow_sqlbuild.provider.shaping import END, START
from airflow_sqlbuild.provider.task_run import TaskRun, reschedule
from airflow_sqlbuild.templating.invocation import Invocation
from airflow_sqlbuild.warehouses.journal import Attempt

_LONGEST_FRESHNESS_POLL = timedelta(minutes=1)


class NodeRun(TaskRun):
    def run(self) -> list[Result]:
        task, invocation = self.task, self.invocation()
        if task.unique_ids and not self.project.manifest.entries[task.unique_ids[0]].parents:
            for warning in self.project.warnings:  # in the first tasks' logs only
                log.warning("%s", warning)
        selected = set(invocation.selected)
        keys = [key for key in task.unique_ids if key in selected]
        builds = any(key.partition(".")[0] in BUILDABLE for key in keys)
        self.read_only = not builds and not self.project.given.get("reuse")
        results = self._run(invocation, keys) if keys else []
        if self.project.publisher in keys:
            from airflow_sqlbuild.provider.docs import publish

            publish(invocation, self.project, self.ti, self.session)
        self._wait_for_fresh_data(results)
        if END in self.project.hook_task_ids:
            self.handover.leave_for_the_end(invocation, results)
        announce(self, invocation, results)
        return results + [Result(key, "unselected") for key in task.unique_ids if key not in keys]

    def _run(self, invocation: Invocation, keys: list[str]) -> list[Result]:
        self.connect(invocation)
        arguments = self.session, self.attempt, self.journal, self.project.tests == "gate"
        results = self.in_project(lambda: run_in_order(invocation, keys, *arguments))
        if self.read_only and any(getattr(r.error, "code", "") == "read-only" for r in results):
            self.session.close()
            self.read_only = False  # this test writes after all, so it needs the file to itself
            return self._run(invocation, keys)
        return results

    def _wait_for_fresh_data(self, results: list[Result]) -> None:
        patience = self.project.given.get("source_freshness")
        is_stale = any(result.freshness and result.failed for result in results)
        if is_stale and isinstance(patience, timedelta):
            now = datetime.now(UTC)
            if now < (self.ti.get_first_reschedule_date(self.context) or now) + patience:
                log.info("Waiting for fresh data: it was %s.", results[0].message)
                reschedule(min(patience / 20, _LONGEST_FRESHNESS_POLL))


class HookRun(TaskRun):
    def run(self) -> list[Result]:
        is_start = self.ti.task_id == self.project.hook_task_ids.get(START)
        return self._start() if is_start else self._end()

    def _start(self) -> list[Result]:
        self.connect(invocation := self.invocation())
        self.in_project(lambda: hooks.create_schemas(invocation, self.session))
        results = self._hooks(invocation, START, {})
        has_state = self.session.has_process_state
        self.handover.push(results, notes=notes.exported(invocation), process_state=has_state)
        if has_state and not any(result.failed for result in results):
            # Find out now, once, whether the other tasks will be able to repeat it.
            self.session.close()
            self.restore_process_state(invocation)
            again = Attempt(self.attempt.key, is_first=False)
            self.journal.open(self.session(), self.bookkeeping(invocation), again)
        return results

    def _end(self) -> list[Result]:
        if not (states := ended_tasks(self.project, self.ti)):
            raise AirflowSkipException("None of the project's tasks ran.")
        self.connect(invocation := self.invocation())
        ending = Ending(self.project, invocation, self.handover, states)
        notes.install(invocation, ending.notes)
        values = hooks.end_values(invocation, ending.unique_ids, ending.result_of)
        own = self._hooks(invocation, END, values)
        if self.project.given.get("artifacts_path"):
            start = self.project.hook_task_ids.get(START)
            results = self.handover.results_of(start) if start else []
            results += map(ending.result_of, ending.unique_ids)
            write_artifacts(self, invocation, [*results, *own])
        return own

    def _hooks(self, invocation: Invocation, when: str, values: hooks.Values) -> list[Result]:
        self.journal.open(self.session(), self.bookkeeping(invocation), self.attempt)
        arguments = self.session, values, self.journal
        return self.in_project(lambda: hooks.run_project_hooks(invocation, when, *arguments))


def write_artifacts(run: TaskRun, invocation: Invocation, results: list[Result]) -> None:
    if not (place := run.project.given.get("artifacts_path")):
        return
    from airflow_sqlbuild.engine.artifacts import Artifacts

    root: Any = place if isinstance(place, ObjectStoragePath) else ObjectStoragePath(str(place))
    group = run.ti.task_id.removesuffix(END).removesuffix(".")
    folder = root.joinpath(run.ti.dag_id, run.ti.run_id, *filter(None, [group]))
    artifacts = Artifacts(invocation, folder, with_json=True)
    nodes = [result for result in results if not result.unique_id.startswith("source.")]
    artifacts.write_manifest(nodes)
    seconds = (datetime.now(UTC) - invocation.started_at).total_seconds()
    artifacts.write_results(nodes, seconds, {"which": "build"})
    log.info("Wrote manifest.json and run_results.json to %s.", folder)
