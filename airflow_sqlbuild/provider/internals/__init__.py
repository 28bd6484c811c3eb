"""What we rely on beyond Airflow's public interface. Each use has a test against the public way."""

import sys
from collections.abc import Iterable
from traceback import walk_stack
from typing import Any

from airflow.sdk import DAG, get_parsing_context
from airflow.sdk._shared.secrets_masker import redact


def connect(parents: Iterable[Any], child: Any) -> None:
    """Like `child.set_upstream(parents)`, which hashes the whole DAG for each edge."""
    for parent in parents:
        parent.downstream_task_ids.add(child.task_id)
        child.upstream_task_ids.add(parent.task_id)


def running_task(dag: DAG) -> str | None:
    """Return the task of this DAG that this process was started to run, if it was."""
    context = get_parsing_context()
    return context.task_id if context.dag_id == dag.dag_id else None


def dag_file_state(dag: DAG | None) -> dict[Any, Any]:
    """Return a place that lasts as long as this execution of the DAG file, or else as the DAG."""
    spaces = (frame.f_globals for frame, _ in walk_stack(sys._getframe()))
    own = (space for space in spaces if space.get("__name__", "").startswith("unusual_prefix_"))
    state: dict[Any, Any] = next(own, vars(dag) if dag else {}).setdefault("_sqlbuild_state", {})
    return state


def is_masked(values: dict[str, Any]) -> bool:
    """Say whether Airflow would mask any of these, for its name or for its value."""
    return bool(redact(values) != values or masked_texts(values))


def masked_texts(value: Any) -> list[str]:
    """Return the strings in a value that Airflow would mask in a log, whole or in part."""
    if isinstance(value, str):
        return [value] if redact(value) != value else []
    inner = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return [text for each in inner for text in masked_texts(each)]
