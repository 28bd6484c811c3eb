"""What tasks hand to each other through XCom, so that project hooks work as in one process."""

import json
from typing import Any

from airflow_sqlbuild.engine import notes
from airflow_sqlbuild.engine.results import Result
from airflow_sqlbuild.provider.project import BoundProject
from airflow_sqlbuild.provider.shaping import START
from airflow_sqlbuild.secrets import scrub

KEY = "sqlbuild_handover"


def push(ti: Any, results: list[Result], **fields: Any) -> None:
    fields["results"] = [r.summary() | {"compiled_code": r.compiled_code} for r in results]
    # As text, since a Postgres metadata database would reorder the keys of a mapping.
    ti.xcom_push(KEY, scrub(json.dumps(fields, default=str)))


def _pull(ti: Any, task_id: str) -> dict[str, Any]:
    return dict(json.loads(ti.xcom_pull(task_ids=task_id, key=KEY) or "{}"))


def from_start(project: BoundProject, ti: Any) -> dict[str, Any]:
    """Return what the start hooks left: `results`, `notes`, and any `process_state`."""
    if (start := project.hook_task_ids.get(START)) in (None, ti.task_id):
        return {}
    return _pull(ti, start)


def node_states(project: BoundProject, ti: Any) -> dict[str, str | None]:
    states = ti.get_task_states(ti.dag_id, run_ids=[ti.run_id]).get(ti.run_id, {})
    own = {*project.task_ids.values(), project.hook_task_ids.get(START)}
    return {task_id: state for task_id, state in states.items() if task_id in own}


def gather(
    project: BoundProject, ti: Any, states: dict[str, str | None], stored: notes.Notes
) -> tuple[list[Result], notes.Notes]:
    """Return a result for every node, and the notes as all the tasks together left them."""
    reported: dict[str, Result] = {}
    for task_id in dict.fromkeys(project.task_ids.values()):
        if states.get(task_id) in ("success", "failed"):
            handed = _pull(ti, task_id)
            reported |= {
                fields["unique_id"]: Result(**fields) for fields in handed.get("results", [])
            }
            stored = notes.merged(stored, handed.get("notes", {}))
    results = []
    for unique_id, task_id in project.task_ids.items():
        # A task that was killed reports nothing. One marked as a success has built nothing.
        died = Result(unique_id, "error", "The task failed without a result.")
        unreported = died if states.get(task_id) == "failed" else Result(unique_id, "skipped")
        results.append(reported.get(unique_id, unreported))
    return results, stored
