"""One connection to DuckDB."""

import csv
import re
import tempfile
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import duckdb

from airflow_sqlbuild.errors import ProjectError, TransientError, WarehouseError
from airflow_sqlbuild.warehouses.base import Bindings, DropPolicy, Outcome, Warehouse
from airflow_sqlbuild.warehouses.column import Column
from airflow_sqlbuild.warehouses.duckdb import DuckDBColumn, dependents
from airflow_sqlbuild.warehouses.relation import Relation
from airflow_sqlbuild.warehouses.sqltext import literal, without_leading_comments

_TRANSIENT = (duckdb.InterruptException, duckdb.HTTPException, duckdb.OutOfMemoryException)
_CONFLICT = re.compile(r"write-write conflict|Conflict on|Could not set lock|No space left")
_PROCESS_STATE = re.compile(
    r"(attach|detach|load|set|reset|pragma|create\s+(or\s+replace\s+)?(temp\w*\s+)?secret)\b", re.I
)
_IN_MEMORY = re.compile(r"attach\b[^']*'(:memory:[^']*)?'", re.I)
_SETTINGS = (
    *("TimeZone", "Calendar", "default_collation", "default_order", "default_null_order"),
    *("integer_division", "ieee_floating_point_ops"),
)
# The file lock keeps other processes out, so only threads can race.
_creating = threading.Lock()


class DuckDB(Warehouse):
    is_in_process = True

    def __init__(self, connection: duckdb.DuckDBPyConnection, database: str | None = None) -> None:
        super().__init__()
        self._connection = connection
        self._in_transaction = False
        self._restoring = False
        self.database = database or self.query("select current_database()")[0][0]

    @property
    def in_transaction(self) -> bool:
        return self._in_transaction

    def _execute(self, sql: str, bindings: Bindings) -> Outcome:
        outcome = Outcome("OK")
        with _translating():
            for statement in self._connection.extract_statements(sql):
                text = without_leading_comments(statement.query)
                if statement.type == duckdb.StatementType.TRANSACTION:
                    self._control_transaction(text)
                elif self._wanted(statement.type, text):
                    outcome = self._run(statement, bindings)
        return outcome

    def _control_transaction(self, text: str) -> None:
        """Hooks begin and commit freely. As on Postgres, a needless one does nothing."""
        opens = text.lower().startswith(("begin", "start"))
        if opens != self._in_transaction:
            self._in_transaction = opens
            self._connection.execute(text)

    def _wanted(self, kind: duckdb.StatementType, text: str) -> bool:
        if not _PROCESS_STATE.match(text):
            return not self._restoring or kind == duckdb.StatementType.SELECT
        self.has_process_state = True
        if self._restoring and _IN_MEMORY.match(text):
            raise ProjectError(
                "a start hook attaches an in-memory database, which separate tasks can't share. "
                "Attach a file instead."
            )
        return True

    def _run(self, statement: duckdb.Statement, bindings: Bindings) -> Outcome:
        result = self._connection.execute(statement, bindings)
        columns = [column[0] for column in result.description or []]
        rows = result.fetchall()
        counted = statement.type != duckdb.StatementType.SELECT and columns == ["Count"]
        return Outcome("OK", rows[0][0] if counted and rows else -1, columns, rows)

    @contextmanager
    def restoring_process_state(self) -> Iterator[None]:
        # On a connection of its own, as the hooks had, so that only what is global carries over.
        own = self._connection
        with own.cursor() as self._connection:
            self._restoring = True
            try:
                yield
            finally:
                self._connection, self._restoring, self._in_transaction = own, False, False

    def _interrupt(self) -> None:
        with suppress(duckdb.Error):
            self._connection.interrupt()

    def rollback(self) -> None:
        with suppress(duckdb.Error):
            self._control_transaction("rollback")

    def _disconnect(self) -> None:
        self._connection.close()

    def lock(self, name: str) -> None:
        """Nothing to do: whoever has the file open for writing has all of it."""

    unlock = lock

    def unlock_all(self) -> None:
        pass

    def schemas(self, database: str | None) -> list[str]:
        sql = "select schema_name from duckdb_schemas() where lower(database_name) = lower({})"
        return [name for (name,) in self.query(sql.format(literal(database or self.database)))]

    def create_alone(self, sql: str) -> None:
        with _creating:
            self.execute(sql)

    def relations(self, wanted: Relation) -> list[Relation]:
        database = wanted.database or (self.database if wanted.schema else "temp")
        given = {
            "table_catalog": database,
            "table_schema": wanted.schema,
            "table_name": wanted.name,
        }
        where = " and ".join(f"lower({k}) = lower({literal(v)})" for k, v in given.items() if v)
        found = self.query(
            "select table_catalog, table_schema, table_name, "
            "case table_type when 'VIEW' then 'view' else 'table' end "
            f"from information_schema.tables where {where}"
        )
        return [Relation(*row).incorporate(quote_policy=wanted.quote_policy) for row in found]

    def columns(self, relation: Relation) -> list[Column]:
        # Describing a missing relation would abort the transaction.
        if not relation.external and not self.relations(relation):
            return []
        return self.describe(f"select * from {relation.render()}")

    def describe(self, sql: str) -> list[Column]:
        rows = self.query(f"describe select * from (\n{sql}\n)")
        return [DuckDBColumn(name, kind, exact_type=kind) for name, kind, *_ in rows]

    def survives(self, relation: Relation, column: Column, other_type: str) -> bool:
        back = f"try_cast(try_cast({column.quoted} as {other_type}) as {column.exact_type})"
        sql = f"select 1 from {relation} where {back} is distinct from {column.quoted} limit 1"
        return not self.query(sql)

    def signature(self, table: Relation) -> str:
        # As text, since DuckDB's hash of several columns lets changes to two of them cancel out.
        total = "sum(md5_number_lower(cast(_sqlbuild_row as varchar)))"
        return repr(self.query(f"select count(*), {total} from {table} as _sqlbuild_row"))

    def settings(self) -> list[Any]:
        return self.query(f"select {', '.join(f'current_setting({n!r})' for n in _SETTINGS)}")

    def view_query(self, view: Relation) -> str:
        found = "select sql from duckdb_views() where [database_name, schema_name, view_name] = ?"
        return str(self.query(found, [list(view.path.values())])[0][0])

    def publish(self, stage: Relation, existing: Relation, policy: DropPolicy) -> None:
        old, new = (self._shape(relation) for relation in (existing, stage))
        with (
            dependents.views_checked(self, existing, policy, at_risk=not old <= new),
            dependents.foreign_keys_set_aside(self, existing, policy),
        ):
            self.execute(f"drop {existing.type} {existing}")
            dependents.rename(self, stage, existing)

    def _shape(self, relation: Relation) -> set[tuple[str, str]]:
        with dependents.tolerating_errors(self), suppress(WarehouseError):
            return {(c.name, c.exact_type) for c in self.describe(f"select * from {relation}")}
        return set()  # a view that no longer binds

    def alter(self, table: Relation, change: Callable[[], object], policy: DropPolicy) -> None:
        with (
            dependents.views_checked(self, table, policy, at_risk=True),
            dependents.indexes_set_aside(self, table),
        ):
            change()

    def load(self, table: Relation, width: int, rows: Iterable[Sequence[str | None]]) -> None:
        # DuckDB's own sniffer misreads files, so it gets one that we wrote, as strict text.
        with tempfile.NamedTemporaryFile("w", suffix=".csv", encoding="utf-8", newline="") as file:
            csv.writer(file, lineterminator="\n").writerows(rows)
            file.flush()
            columns = ", ".join(f"'c{index}': 'varchar'" for index in range(width))
            self.execute(
                f"insert into {table} select * from read_csv({literal(file.name)}, header=false, "
                f"auto_detect=false, delim=',', quote='\"', escape='\"', columns={{{columns}}}, "
                "new_line='\\n', max_line_size=64000000)"
            )

    def read(self, relation: Relation) -> Any:
        with _translating():
            return self._connection.sql(f"select * from {relation}")

    def write(self, model: Callable[[Any], Any], name: str) -> None:
        with _translating():
            self._connection.register(name, model(self._connection))


@contextmanager
def _translating() -> Iterator[None]:
    try:
        yield
    except duckdb.Error as error:
        message, _, position = str(error).partition("\n\nLINE ")
        message = " ".join(message.split())
        if isinstance(error, _TRANSIENT) or _CONFLICT.search(message):
            raise TransientError(message) from None
        sql_line = position.partition(": ")[2].partition("\n")[0] or None
        code = "read-only" if "read-only mode" in message else ""
        raise WarehouseError(message, code, sql_line) from None
