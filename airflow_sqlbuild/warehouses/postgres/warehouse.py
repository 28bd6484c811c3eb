"""One connection to Postgres."""

import hashlib
import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from typing import Any

import psycopg
from psycopg.pq import TransactionStatus
from psycopg.rows import tuple_row

from airflow_sqlbuild.errors import ProjectError, TransientError, WarehouseError
from airflow_sqlbuild.logs import log
from airflow_sqlbuild.secrets import scrub
from airflow_sqlbuild.warehouses.base import Bindings, DropPolicy, Outcome, Warehouse
from airflow_sqlbuild.warehouses.column import Column
from airflow_sqlbuild.warehouses.postgres import PostgresColumn, catalog, signatures
from airflow_sqlbuild.warehouses.postgres.swap import Swap, attempt
from airflow_sqlbuild.warehouses.relation import Relation
from airflow_sqlbuild.warehouses.sqltext import literal, quote

# Connection, rollback, resource, lock, shutdown and I/O errors.
_TRANSIENT_STATES = ("08", "25P03", "40", "53", "55006", "55P03", "57", "58")
_CREATE_POLICY = re.compile(r'\bcreate\s+policy\s+(?:"((?:[^"]|"")+)"|(\w+))', re.I)


def connection_error(error: Exception, password: str | None, source: str) -> TransientError:
    cause = scrub(" ".join(str(error).split()), [password])
    return TransientError(f"could not connect to Postgres: {cause} Check {source}.")


class Postgres(Warehouse):
    def __init__(self, connection: psycopg.Connection[Any]) -> None:
        super().__init__()
        connection.autocommit = True
        self._connection = connection
        self._carried_policies: dict[str, str] = {}
        self._may_hold_locks = False
        self.database = connection.info.dbname
        # Makes the server end the query of a killed client. Some platforms can't, and refuse.
        with suppress(WarehouseError):
            self.execute("set client_connection_check_interval = 500")
        if connection.info.parameter_status("standard_conforming_strings") == "off":
            self.execute("set standard_conforming_strings = on")  # our quoting relies on it

    @property
    def in_transaction(self) -> bool:
        return self._connection.info.transaction_status != TransactionStatus.IDLE

    def _execute(self, sql: str, bindings: Bindings) -> Outcome:
        if self._carried_policies:
            self._make_way_for_policies(sql)
        try:
            with psycopg.ClientCursor(self._connection, row_factory=tuple_row) as cursor:
                cursor.execute(sql, bindings)
                while cursor.nextset():
                    pass
                outcome = Outcome(cursor.statusmessage or "OK", cursor.rowcount)
                if cursor.description is not None:
                    outcome.columns = [column.name for column in cursor.description]
                    outcome.rows = cursor.fetchall()
                return outcome
        except psycopg.Error as error:
            raise _translated(error, sql) from None

    def _make_way_for_policies(self, sql: str) -> None:
        """A post-hook that creates a policy expects a bare table, as dbt would leave it."""
        for quoted, bare in _CREATE_POLICY.findall(sql):
            name = quoted.replace('""', '"') or bare.lower()
            if table := self._carried_policies.pop(name, None):
                self.execute(f"drop policy if exists {quote(name)} on {table}")

    def _interrupt(self) -> None:
        with suppress(psycopg.Error):
            self._connection.cancel_safe(timeout=5)

    def rollback(self) -> None:
        with suppress(psycopg.Error):
            self._connection.rollback()

    def _disconnect(self) -> None:
        self._connection.close()

    def lock(self, name: str) -> None:
        key, self._may_hold_locks = _lock_key(name), True
        if not self.query(f"select pg_try_advisory_lock({key})")[0][0]:
            log.info("Waiting for another run of %s to finish.", name)
            self.execute(f"select pg_advisory_lock({key})")

    def unlock(self, name: str) -> None:
        self.execute(f"select pg_advisory_unlock({_lock_key(name)})")

    def unlock_all(self) -> None:
        if self._may_hold_locks:
            self.execute("select pg_advisory_unlock_all()")
        self._may_hold_locks = False

    def schemas(self, database: str | None) -> list[str]:
        return [name for (name,) in self.query("select nspname from pg_namespace")]

    def create_alone(self, sql: str) -> None:
        # Two statements, so that the second sees what the lock's last holder committed.
        self.execute(f"select pg_advisory_xact_lock({_lock_key(sql)}); {sql}")

    def _bookkeeping_table_sql(self, table: Relation, columns: str) -> str:
        return catalog.bookkeeping_table_sql(table, columns)

    def relations(self, wanted: Relation) -> list[Relation]:
        if wanted.database and wanted.database.strip('"').lower() != self.database.lower():
            raise ProjectError(
                f"{wanted} is not in the connection's database, {self.database!r}, and Postgres "
                "can't reach across databases. Change the 'database' setting or the connection."
            )
        found = self.query(catalog.relations_sql(wanted))
        return [
            Relation(self.database, schema, name, kind, wanted.quote_policy)
            for schema, name, kind in found
        ]

    def columns(self, relation: Relation) -> list[Column]:
        return [PostgresColumn(*row) for row in self.query(catalog.columns_sql(relation))]

    def describe(self, sql: str) -> list[Column]:
        probe = f"select * from (\n{sql}\n) as described where false limit 0"
        try:
            description = self._connection.execute(probe.encode(), prepare=False).description or []
        except psycopg.Error as error:
            raise _translated(error, probe) from None
        names = "select format_type(oid, null) from unnest(%s::oid[]) as types (oid)"
        types = self.query(names, [[column.type_code for column in description]])
        return [
            PostgresColumn(column.name, name.upper(), exact_type=name)
            for column, (name,) in zip(description, types, strict=True)
        ]

    def survives(self, relation: Relation, column: Column, other_type: str) -> bool:
        own = column.exact_type.replace("jsonb", "json").replace("json", "jsonb")  # has an `=`
        back = f"cast(cast({column.quoted} as {other_type}) as {own})"
        changed = []
        sql = f"select from {relation} where {back} is distinct from cast({column.quoted} as {own})"
        failure = attempt(self, lambda: changed.extend(self.query(f"{sql} limit 1")))
        return not failure and not changed

    def signature(self, table: Relation) -> str:
        return signatures.signature(self, table)

    def prepare_watching(self, beside: Relation) -> None:
        signatures.prepare_watching(self, beside)

    def watch(self, table: Relation) -> None:
        signatures.watch(self, table)

    def settings(self) -> list[Any]:
        status = self._connection.info.parameter_status
        return [status(name) for name in ("TimeZone", "DateStyle", "IntervalStyle")]

    def grants(self, relation: Relation) -> list[str]:
        ((oid,),) = self.query("select %s::regclass::oid", [str(relation)])
        return [statement for _, statement in self.query(catalog.GRANTS, {"oid": oid})]

    def view_query(self, view: Relation) -> str:
        # The first statement's locks keep another run from swapping what the second looks at.
        definition = f"select pg_get_viewdef({literal(str(view))}::regclass)"
        return str(self.query(f"select from {view} where false; {definition}")[0][0])

    def publish(self, stage: Relation, existing: Relation, policy: DropPolicy) -> None:
        self._carried_policies = Swap(self, existing, policy).replace_with(stage)

    def alter(self, table: Relation, change: Callable[[], object], policy: DropPolicy) -> None:
        Swap(self, table, policy).alter(change)

    def load(self, table: Relation, width: int, rows: Iterable[Sequence[str | None]]) -> None:
        try:
            with self._connection.cursor().copy(f"copy {table} from stdin".encode()) as copy:
                for row in rows:
                    copy.write_row(row)
        except psycopg.Error as error:
            translated = _translated(error, "")
            translated.message += f" ({error.diag.context})" if error.diag.context else ""
            raise translated from None


def _lock_key(name: str) -> int:
    return int.from_bytes(hashlib.sha256(f"sqlbuild {name}".encode()).digest()[:8]) >> 1


def _translated(error: psycopg.Error, sql: str) -> WarehouseError:
    found = error.diag
    parts = [found.message_primary or str(error), found.message_detail, found.message_hint]
    message = " ".join(f"{part.strip().rstrip('.')}." for part in parts if part)
    code = error.sqlstate or ""
    lost = not code and isinstance(error, psycopg.OperationalError | psycopg.InterfaceError)
    if lost or code.startswith(_TRANSIENT_STATES) or "tuple concurrently" in message:
        return TransientError(message, code)
    sql_line = None
    if found.statement_position and sql:
        sql_line = sql.split("\n")[sql.count("\n", 0, int(found.statement_position) - 1)]
    refusal = WarehouseError(message, code, sql_line)
    if code == "42501":
        ours = re.search(r"\b_sqlbuild_(commits|runs|builds)\b", message)
        wanted = f"select, insert and delete on {ours[0]}" if ours else "that privilege"
        refusal.remedy = f"Have its owner grant {wanted} to this role."
    return refusal
