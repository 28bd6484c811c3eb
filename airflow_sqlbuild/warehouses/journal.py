"""What a task has already committed, so that its retry does only what remains."""

from copy import copy
from dataclasses import dataclass

from airflow_sqlbuild.warehouses.base import Warehouse
from airflow_sqlbuild.warehouses.relation import Relation
from airflow_sqlbuild.warehouses.sqltext import literal


@dataclass(frozen=True)
class Attempt:
    # The same for every try of one task in one DAG run.
    key: str
    is_first: bool


class Journal:
    """Each step is written in the transaction that holds the step's own work.

    Without an attempt, as on the command line, there is no retry and nothing is written.
    """

    def __init__(self) -> None:
        self._warehouse: Warehouse | None = None
        self._done: set[str] = set()
        self._prefix = ""
        # Set once the node is built, if building it again would double nothing.
        self.may_start_over = False

    def open(self, warehouse: Warehouse, beside: Relation, attempt: Attempt) -> None:
        self._warehouse = warehouse
        self._table = beside.replace_path(identifier="_sqlbuild_commits")
        self._key = literal(attempt.key)
        warehouse.ensure_table(self._table, "attempt text, step text")
        steps = warehouse.query(f"select step from {self._table} where attempt = {self._key}")
        self._done = {step for (step,) in steps}
        if self._done and attempt.is_first:  # left by a deleted DAG run with the same id
            self.forget()

    @property
    def is_empty(self) -> bool:
        return not self._done

    def part(self, name: str) -> "Journal":
        """Return the journal of one batch, whose steps are its own."""
        part = copy(self)
        part._prefix = f"{name}/"
        return part

    def lasting(self, key: str) -> "Journal":
        """Return another journal in the same table, which is not forgotten with this one."""
        other = Journal()
        if self._warehouse:
            other.open(self._warehouse, self._table, Attempt(key, is_first=False))
        return other

    def parts(self) -> set[str]:
        return {step.partition("/")[0] for step in self._done if "/" in step}

    def has(self, step: str) -> bool:
        return self._prefix + step in self._done

    def record(self, step: str) -> None:
        if self._warehouse and not self.has(step):
            step = self._prefix + step
            self._warehouse.execute(
                f"insert into {self._table} values ({self._key}, {literal(step)})"
            )
            self._done.add(step)

    def forget(self, warehouse: Warehouse | None = None) -> None:
        """Call once success is on record elsewhere, so that running again means running anew."""
        if self._warehouse and self._done:
            (warehouse or self._warehouse).execute(
                f"delete from {self._table} where attempt = {self._key}"
            )
            self._done.clear()
