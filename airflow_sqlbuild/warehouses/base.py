"""What a warehouse must provide. Shared code asks for capabilities, never for names."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from airflow_sqlbuild.errors import ProjectError, TransientError
from airflow_sqlbuild.logs import log
from airflow_sqlbuild.warehouses.column import Column
from airflow_sqlbuild.warehouses.relation import Relation

Row = tuple[Any, ...]
Bindings = Sequence[Any] | dict[str, Any] | None
Connect = Callable[[], "Warehouse"]


@dataclass(frozen=True, kw_only=True)
class Dialect:
    """What is known of a warehouse before connecting to it."""

    name: str
    # A Jinja file with the SQL that this warehouse spells its own way.
    macros: Path
    column: type[Column]
    # From a profiles.yml output: the fields of `target`, and a source of connections.
    describe_profile: Callable[[dict[str, Any]], dict[str, Any]]
    open_profile: Callable[[dict[str, Any]], AbstractContextManager[Connect]]
    unsupported_profile_keys: tuple[str, ...] = ()
    # Materializations that dbt's adapter has its own versions of, which outrank `default` ones.
    own_materializations: tuple[str, ...] = ()
    max_name_bytes: int | None = None
    renames_indexed_tables: bool = True
    subqueries_need_aliases: bool = False
    ignores_case: bool = False
    shares_constraint_names: bool = False
    has_grants: bool = True
    has_index_methods: bool = False
    has_materialized_views: bool = False
    reaches_other_databases: bool = False
    reads_files: bool = False
    runs_python: bool = False


@dataclass
class Outcome:
    """What the last statement of a script did."""

    message: str
    rows_affected: int = -1
    columns: list[str] = field(default_factory=list)
    rows: list[Row] = field(default_factory=list)


@dataclass(frozen=True)
class DropPolicy:
    """What may happen to an object that can't survive a change to the relation beneath it."""

    is_ours: Callable[[str, str], bool]
    drop_others: bool

    def permit(self, schema: str, name: str, what: str, cause: str) -> None:
        if self.is_ours(schema, name):
            log.warning("Dropped %s, for its own node to rebuild: %s", what, cause)
        elif self.drop_others:
            log.warning("Dropped %s, as drop_dependents permits: %s", what, cause)
        else:
            raise ProjectError(
                f"{what} can't survive this change ({cause}), so nothing was changed. Update or "
                "drop it first, or permit dropping it with the config drop_dependents=true."
            )


class Warehouse(ABC):
    """One connection. Statements commit by themselves unless `begin` has been called."""

    database: str
    # Whether the database runs inside this process, where statements can set things up.
    is_in_process = False

    def __init__(self) -> None:
        self._cancelled = False
        # What else to release when the connection closes.
        self.closing = ExitStack()
        # While a gate's tests are still to decide, nothing may be committed.
        self.holds_commits = False
        self.project_statements = 0
        # Whether a statement has set up something that only this process can see.
        self.has_process_state = False

    def execute(self, sql: str, bindings: Bindings = None) -> Outcome:
        if self._cancelled:
            raise TransientError("the query was cancelled.")
        return self._execute(sql, bindings)

    def query(self, sql: str, bindings: Bindings = None) -> list[Row]:
        return self.execute(sql, bindings).rows

    def begin(self) -> None:
        if not self.in_transaction:
            self.execute("begin")

    def commit(self) -> None:
        if self.in_transaction and not self.holds_commits:
            self.execute("commit")

    def close(self) -> None:
        with self.closing:
            self._disconnect()

    def ensure_table(self, table: Relation, columns: str) -> None:
        """Create one of our bookkeeping tables, if it is missing."""
        if not self.relations(table):
            self.create_alone(self._bookkeeping_table_sql(table, columns))

    def _bookkeeping_table_sql(self, table: Relation, columns: str) -> str:
        return f"create table if not exists {table} ({columns})"

    def cancel(self) -> None:
        """End the running statement and refuse any more. Safe to call from another thread."""
        self._cancelled = True
        self._interrupt()

    @contextmanager
    def restoring_process_state(self) -> Iterator[None]:
        """Within this, skip statements that write, and run those that set up the process."""
        yield

    def prepare_watching(self, beside: Relation) -> None:  # noqa: B027
        """Make whatever `watch` needs in this relation's schema."""

    def watch(self, table: Relation) -> None:  # noqa: B027
        """In the transaction that wrote a table, spare its later signatures a scan if possible."""

    def grants(self, relation: Relation) -> list[str]:
        """Return statements that give a relation's privileges again. For materialized views."""
        raise NotImplementedError

    def read(self, relation: Relation) -> Any:
        """Return a relation as a Python model takes it. Needs `Dialect.runs_python`."""
        raise NotImplementedError

    def write(self, model: Callable[[Any], Any], name: str) -> None:
        """Call a Python model with a session, and expose its result as a temporary view."""
        raise NotImplementedError

    @property
    @abstractmethod
    def in_transaction(self) -> bool: ...

    @abstractmethod
    def _execute(self, sql: str, bindings: Bindings) -> Outcome: ...

    @abstractmethod
    def _interrupt(self) -> None: ...

    @abstractmethod
    def rollback(self) -> None:
        """Undo the open transaction, if any. Never raises."""

    @abstractmethod
    def _disconnect(self) -> None: ...

    @abstractmethod
    def lock(self, name: str) -> None:
        """Wait for sole use of a name, and keep it, across commits, until the connection closes."""

    @abstractmethod
    def unlock(self, name: str) -> None: ...

    @abstractmethod
    def unlock_all(self) -> None: ...

    @abstractmethod
    def schemas(self, database: str | None) -> list[str]: ...

    @abstractmethod
    def create_alone(self, sql: str) -> None:
        """Run a `create ... if not exists`, which fails if two connections do so at once."""

    @abstractmethod
    def relations(self, wanted: Relation) -> list[Relation]:
        """List a schema's relations with their types: all of them, or the one named."""

    @abstractmethod
    def columns(self, relation: Relation) -> list[Column]: ...

    @abstractmethod
    def describe(self, sql: str) -> list[Column]:
        """Return a query's columns without reading its rows."""

    @abstractmethod
    def survives(self, relation: Relation, column: Column, other_type: str) -> bool:
        """Whether each of a column's values comes back unchanged from another type."""

    @abstractmethod
    def signature(self, table: Relation) -> str:
        """Return something that any insert, update or delete of a table's rows would change."""

    @abstractmethod
    def settings(self) -> list[Any]:
        """Return the connection's settings that a query's result can depend on."""

    @abstractmethod
    def view_query(self, view: Relation) -> str: ...

    @abstractmethod
    def publish(self, stage: Relation, existing: Relation, policy: DropPolicy) -> None:
        """In the open transaction, put `stage` in the place of `existing`, keeping dependents."""

    @abstractmethod
    def alter(self, table: Relation, change: Callable[[], object], policy: DropPolicy) -> None:
        """In the open transaction, let `change` retype or drop columns, keeping dependents."""

    @abstractmethod
    def load(self, table: Relation, width: int, rows: Iterable[Sequence[str | None]]) -> None:
        """Append rows of text in bulk, in the order of the table's columns."""
