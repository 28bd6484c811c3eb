"""What a DAG's recent runs left in the metadata database."""

import re
from collections.abc import Collection, Iterator
from functools import cached_property, lru_cache
from typing import Any

import msgspec
from airflow.models.dagrun import DagRun
from airflow.models.renderedtifields import RenderedTaskInstanceFields
from airflow.models.taskinstance import TaskInstance
from airflow.models.xcom import XComModel
from airflow.utils.session import create_session
from sqlalchemy import select
from sqlalchemy.orm import Session

from airflow_sqlbuild.provider import docs
from airflow_sqlbuild.site.bundle import Item
from airflow_sqlbuild.site.content import Compiled

RUNS = 30
# Past this many tasks, reading a whole run beats naming each.
_FEW = 200
_HEADING = re.compile(r"^-- ((?:model|snapshot|function|test|unit_test)\.\S+\.\S+)\n", re.MULTILINE)
_CUT = "Truncated. You can change this behaviour"


class Records:
    def __init__(self, session: Session, dag_id: str) -> None:
        self._session, self._dag_id = session, dag_id

    @cached_property
    def _run_ids(self) -> list[str]:
        """Newest first."""
        started = (DagRun.dag_id == self._dag_id, DagRun.start_date.is_not(None))
        query = select(DagRun.run_id).where(*started).order_by(DagRun.start_date.desc())
        return list(self._session.scalars(query.limit(RUNS)))

    @cached_property
    def items(self) -> list[Item]:
        """The nodes of all the DAG's projects, as each was last published."""
        merged: dict[str, Item] = {}
        for pointer in self._pointers():
            try:
                published = _published(self._dag_id, pointer)
            except LookupError:  # its run has been deleted, so the next one stores it again
                continue
            for item in published:
                if item.id not in merged or not merged[item.id].task_id:
                    merged[item.id] = item
        return list(merged.values())

    def _pointers(self) -> list[docs.Pointer]:
        found: dict[int, docs.Pointer] = {}
        count = 0
        for run_id in self._run_ids:
            for value in _xcoms(self._session, self._dag_id, run_id, docs.KEY).values():
                pointer = msgspec.convert(value, docs.Pointer)
                if pointer.position < (count := count or pointer.count):
                    found.setdefault(pointer.position, pointer)
            if found and len(found) == count:
                break
        return [found[position] for position in sorted(found)]

    def latest(self) -> dict[str, dict[str, Any]]:
        """Each node's outcome in the last run that reached it."""
        found: dict[str, dict[str, Any]] = {}
        for run_id in self._run_ids:
            if waiting := [item for item in self.items if item.task_id and item.id not in found]:
                found |= self._outcomes(run_id, waiting)
        return found

    def history(self, item: Item) -> list[dict[str, Any]]:
        """One node's outcomes, oldest first."""
        run_ids = reversed(self._run_ids) if item.task_id else ()
        return [outcome for run_id in run_ids for _, outcome in self._outcomes(run_id, [item])]

    def _outcomes(self, run_id: str, items: list[Item]) -> Iterator[tuple[str, dict[str, Any]]]:
        task_ids = {item.task_id for item in items} if len(items) < _FEW else None
        ti = TaskInstance
        query = select(ti.task_id, ti.state, ti.start_date, ti.duration).where(
            ti.dag_id == self._dag_id, ti.run_id == run_id, ti.state.is_not(None)
        )
        query = query.where(ti.task_id.in_(task_ids)) if task_ids else query
        tasks = {row.task_id: row for row in self._session.execute(query)}
        values = _xcoms(self._session, self._dag_id, run_id, "return_value", task_ids)
        results = {
            (task_id, result.get("unique_id")): result
            for task_id, value in values.items()
            for result in (value, *value.get("results", ()))
        }
        for item in items:
            result = results.get((item.task_id, item.id), {})
            if (task := tasks.get(item.task_id)) and result.get("status") != "unselected":
                yield item.id, _outcome(run_id, task, result)

    def compiled(self, item: Item) -> Compiled:
        """The SQL that the node last ran, from its task's rendered fields."""
        if not item.task_id:
            return Compiled(gap="No task of this DAG compiles this node by itself.")
        ti = TaskInstance
        query = (
            select(RenderedTaskInstanceFields.rendered_fields)
            .select_from(ti)
            .join(ti.rendered_task_instance_fields)
            .where(ti.dag_id == self._dag_id, ti.task_id == item.task_id)
            .where(ti.run_id.in_(self._run_ids), ti.start_date.is_not(None))
            .order_by(ti.start_date.desc())
        )
        for fields in self._session.scalars(query):
            if text := fields.get("compiled_sql"):
                return own_sql(text, item.id)
        return Compiled(gap="No recent run has compiled this node.")


def own_sql(text: str, unique_id: str) -> Compiled:
    """Pick one node's SQL out of a task's, which Airflow may have cut short."""
    if is_cut := text.startswith(_CUT):
        text = text.partition("]max_templated_field_length. ")[2].lstrip("'\"")
    _, *headed = _HEADING.split(text)
    parts = dict(zip(headed[::2], headed[1::2], strict=True)) or {unique_id: text}
    code = parts.get(unique_id, "").strip()
    if is_cut and unique_id not in list(parts)[:-1]:
        gap = "Airflow kept only the start of this SQL. Raise [core] max_templated_field_length."
        return Compiled(code, gap)
    return Compiled(code, "" if code else "The last run did not compile this node.")


def _outcome(run_id: str, task: Any, result: dict[str, Any]) -> dict[str, Any]:
    # A task may hold several nodes, so its state speaks only for one without a result.
    result = result if task.state in ("success", "failed") else {}
    return {
        "run_id": run_id,
        "task_id": task.task_id,
        "started": task.start_date,
        "status": result.get("status") or task.state,
        "seconds": result.get("execution_time", task.duration),
        "rows": result.get("rows_affected"),
        "message": result.get("message"),
    }


def _xcoms(
    session: Session, dag_id: str, run_id: str, key: str, task_ids: Collection[str] | None = None
) -> dict[str, dict[str, Any]]:
    """Read values as plain JSON: deserializing would let a task run code in the API server."""
    query = XComModel.get_many(dag_ids=dag_id, run_id=run_id, key=key, task_ids=task_ids)
    rows = session.scalars(query).unique()
    return {row.task_id: row.value for row in rows if isinstance(row.value, dict)}


@lru_cache(maxsize=16)
def _published(dag_id: str, pointer: docs.Pointer) -> list[Item]:
    """The key is a digest of the content, so what is cached can't go stale."""
    with create_session(scoped=False) as session:
        return docs.unpacked(_xcoms(session, dag_id, pointer.run_id, pointer.key)[pointer.task_id])
