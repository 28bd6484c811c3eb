"""A run as its end task finds it. A task is asked for its results only if they are wanted."""

from functools import cache, cached_property, reduce
from typing import Any

from airflow_sqlbuild.engine.notes import Notes, merged
from airflow_sqlbuild.engine.results import Result, no_op
from airflow_sqlbuild.manifest.graph import run_order
from airflow_sqlbuild.provider import reporting
from airflow_sqlbuild.provider.handover import Handover
from airflow_sqlbuild.provider.project import BoundProject
from airflow_sqlbuild.provider.shaping import START
from airflow_sqlbuild.templating.invocation import Invocation


def ended_tasks(project: BoundProject, ti: Any) -> dict[str, str]:
    """Return the state of each of the project's tasks that has succeeded or failed."""
    states = ti.get_task_states(ti.dag_id, run_ids=[ti.run_id]).get(ti.run_id, {})
    own = [project.hook_task_ids.get(START, ""), *project.task_ids.values()]
    return {key: states[key] for key in own if states.get(key) in ("success", "failed")}


class Ending:
    def __init__(
        self,
        project: BoundProject,
        invocation: Invocation,
        handover: Handover,
        states: dict[str, str],
    ) -> None:
        self._project, self._handover, self._states = project, handover, states
        self._entries, selected = invocation.manifest.entries, set(invocation.selected)
        self._keys = [key for key in (*project.task_ids, *project.idle) if key in selected]
        # As in `dbt build`, a freshness check has no place among the results.
        self.unique_ids = [key for key in self._keys if not key.startswith("source.")]
        self._reported_by = cache(self._ask)

    def result_of(self, key: str) -> Result:
        if not (task_id := self._project.task_ids.get(key)):
            before = (self.result_of(k) for k in self._order[key] if k in self._project.task_ids)
            is_blocked = any(result.blocks(self._entries[result.unique_id]) for result in before)
            return Result(key, "skipped") if is_blocked else no_op(key)
        if task_id in self._states and (result := self._reported_by(task_id).get(key)):
            return result
        # A task that was killed reports nothing. One marked as a success has built nothing.
        if self._states.get(task_id) == "failed":
            return Result(key, "error", "The task failed without a result.")
        return Result(key, "skipped")

    def notes(self) -> Notes:
        """Return the notes as all the tasks together left them."""
        start = self._project.hook_task_ids.get(START)
        left = (self._handover.left_by(task_id) for task_id in self._states if task_id != start)
        changes = (each.get("notes", {}) for each in left)
        return reduce(merged, changes, self._handover.start_notes())

    def _ask(self, task_id: str) -> dict[str, Result]:
        """A task that saw no need for a handover has still returned the gist."""
        results = self._handover.results_of(task_id)
        results = results or reporting.results_in(self._handover.pull(task_id) or {})
        return {result.unique_id: result for result in results}

    @cached_property
    def _order(self) -> dict[str, set[str]]:
        return run_order(self._entries, set(self._keys))
