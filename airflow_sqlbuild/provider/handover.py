"""What tasks hand to each other through XCom, so that project hooks work as in one process.

Each push and pull is a call to the API server, which costs more than a small node. So a task
pushes only what the end hooks may need, and pulls only what a template asks for.
"""

import json
from functools import cache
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


class Handover:
    def __init__(self, project: BoundProject, ti: Any) -> None:
        self._project, self._ti = project, ti
        self.pull = cache(self._pull)

    def _pull(self, task_id: str, key: str = "return_value") -> Any:
        try:
            return self._ti.xcom_pull(task_ids=task_id, key=key)
        except AirflowRuntimeError as error:  # in a template it would pass for a lasting mistake
            raise TransientError(f"Airflow gave no result for {task_id}: {error}") from error

    def left_by(self, task_id: str) -> dict[str, Any]:
        return dict(json.loads(self.pull(task_id, KEY) or "{}"))

    def push(self, results: list[Result], **fields: Any) -> None:
        fields["results"] = [r.summary() | {"compiled_code": r.compiled_code} for r in results]
        # As text, since a Postgres metadata database would reorder the keys of a mapping.
        self._ti.xcom_push(KEY, scrub(json.dumps(fields, default=str)))

    def from_start(self) -> dict[str, Any]:
        """Return what the start hooks left: `results`, `notes`, and any `process_state`."""
        start = self._project.hook_task_ids.get(START, self._ti.task_id)
        return {} if start == self._ti.task_id else self.left_by(start)

    def start_notes(self) -> notes.Notes:
        return dict(self.from_start().get("notes", {}))

    def results_of(self, task_id: str) -> list[Result]:
        return [Result(**fields) for fields in self.left_by(task_id).get("results", [])]

    def leave_for_the_end(self, invocation: Invocation, results: list[Result]) -> None:
        changed = {}
        if invocation.graph.has_fetched_notes:
            changed = notes.changes(self.start_notes(), notes.exported(invocation))
        has_artifacts = self._project.given.get("artifacts_path")
        if changed or has_artifacts or end_hooks_may_read_results(invocation):
            self.push(results, notes=changed)
