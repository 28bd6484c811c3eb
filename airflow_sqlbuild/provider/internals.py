"""All that we rely on beyond Airflow's public interface. Each has a test against the public way."""

from collections.abc import Iterable

from airflow.sdk import DAG, BaseOperator, get_parsing_context


def connect(parents: Iterable[BaseOperator], child: BaseOperator) -> None:
    """Like `child.set_upstream(parents)`, which hashes the whole DAG for each edge."""
    for parent in parents:
        parent.downstream_task_ids.add(child.task_id)
        child.upstream_task_ids.add(parent.task_id)


def running_task(dag: DAG) -> str | None:
    """Return the task of this DAG that this process was started to run, if it was."""
    context = get_parsing_context()
    return context.task_id if context.dag_id == dag.dag_id else None
