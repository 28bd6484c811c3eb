"""What tasks hand to each other through XCom, so that project hooks work as in one process.

Each push and pull is a call to the API server, which costs more than a small node. So a task
pushes only what the end hooks may need, and pulls only what a template asks for.
"""

import json
from functools import cache, reduce
from typing import Any

from airflow.sdk.exceptions import AirflowRuntimeError

from airflow_sqlbuild.engine import notes
from airflow_sqlbuild.engine.reach import end_hooks_may_read_results
from airflow_sqlbuild.engine.results import Result
from airflow_sqlbuild.errors import TransientError
from airflow_sqlbuild.provider.project import BoundProject
from airflow_sqlbuild.provider.shaping import START
from airflow_sqlbuild.secrets import scrub
from airflow_sqlbuild.templating.invocation import Invocation

KEY = "sqlbuild_handover"
States = dict[str, str | None]


class Handover:
    def __init__(self, project: BoundProject, ti: Any) -> None:
        self._project, self._ti = project, ti
        self.pull = cache(self._pull)

    def _pull(self, task_id: str, key: str = "return_value") -> Any:
        try:
            return self._ti.xcom_pull(task_ids=task_id, key=key)
        except AirflowRuntimeError as error:  # in a template it would pass for a lasting mistake
            raise TransientError(f"Airflow gave no result for {task_id}: {error}") from error

    def _left_by(self, task_id: str) -> dict[str, Any]:
        return dict(json.loads(self.pull(task_id, KEY) or "{}"))

    def push(self, results: list[Result], **fields: Any) -> None:
        fields["results"] = [r.summary() | {"compiled_code": r.compiled_code} for r in results]
        # As text, since a Postgres metadata database would reorder the keys of a mapping.
        self._ti.xcom_push(KEY, scrub(json.dumps(fields, default=str)))

    def from_start(self) -> dict[str, Any]:
        """Return what the start hooks left: `results`, `notes`, and any `process_state`."""
        start = self._project.hook_task_ids.get(START, self._ti.task_id)
        return {} if start == self._ti.task_id else self._left_by(start)

    def start_notes(self) -> notes.Notes:
        return dict(self.from_start().get("notes", {}))

    def start_results(self) -> list[Result]:
        return [Result(**fields) for fields in self.from_start().get("results", [])]

    def needs_every_result(self, invocation: Invocation) -> bool:
        has_artifacts = bool(self._project.given.get("artifacts_path"))
        return has_artifacts or end_hooks_may_read_results(invocation)

    def leave_for_the_end(self, invocation: Invocation, results: list[Result]) -> None:
        changed = {}
        if invocation.graph.has_fetched_notes:
            changed = notes.changes(self.start_notes(), notes.exported(invocation))
        if changed or any(r.failed for r in results) or self.needs_every_result(invocation):
            self.push(results, notes=changed)

    def states(self) -> States:
        ti, project = self._ti, self._project
        states = ti.get_task_states(ti.dag_id, run_ids=[ti.run_id]).get(ti.run_id, {})
        own = {*project.task_ids.values(), project.hook_task_ids.get(START)}
        return {task_id: state for task_id, state in states.items() if task_id in own}

    def results(self, states: States, in_full: bool) -> list[Result]:
        """Return a result for every node. Unless `in_full`, a task's success speaks for its own."""
        reported = {
            fields["unique_id"]: Result(**fields)
            for task_id in self._tasks_in(states, "failed", *(["success"] if in_full else []))
            for fields in self._left_by(task_id).get("results", [])
        }
        results = []
        for key, task_id in self._project.task_ids.items():
            # A task that was killed reports nothing. One marked as a success has built nothing.
            if states.get(task_id) == "failed":
                unreported = Result(key, "error", "The task failed without a result.")
            else:
                is_built = states.get(task_id) == "success" and not in_full
                unreported = Result(key, "success" if is_built else "skipped")
            results.append(reported.get(key, unreported))
        return results

    def all_notes(self, states: States) -> notes.Notes:
        """Return the notes as all the tasks together left them."""
        ended = self._tasks_in(states, "success", "failed")
        changes = (self._left_by(task_id).get("notes", {}) for task_id in ended)
        return reduce(notes.merged, changes, self.start_notes())

    def _tasks_in(self, states: States, *wanted: str) -> list[str]:
        task_ids = dict.fromkeys(self._project.task_ids.values())
        return [task_id for task_id in task_ids if states.get(task_id) in wanted]
