"""Forgetting a task's journal once, and only once, Airflow has recorded its success."""

from collections.abc import Callable
from typing import Any

from airflow.sdk import BaseOperator, Context

_NOT_A_SUCCESS = ("running", "failed", "up_for_retry")


def when_settled(
    task: BaseOperator, ti: Any, forget: Callable[[], None], close: Callable[[], None]
) -> None:
    """The journal must outlive a worker that dies now, or the retry would write the rows again."""

    def settle(context: Context) -> None:
        try:
            states = ti.get_task_states(ti.dag_id, task_ids=[ti.task_id], run_ids=[ti.run_id])
            key = ti.task_id if (ti.map_index or 0) < 0 else f"{ti.task_id}_{ti.map_index}"
            if states.get(ti.run_id, {}).get(key) not in _NOT_A_SUCCESS:
                forget()
        finally:
            close()

    task.on_success_callback = [settle, *task.on_success_callback]
    for name in ("on_failure_callback", "on_retry_callback", "on_skipped_callback"):
        setattr(task, name, [lambda context: close(), *getattr(task, name)])
