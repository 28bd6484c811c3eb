"""Where a project builds: an Airflow connection and a schema."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, cast

from airflow.sdk import Connection
from airflow.sdk.exceptions import AirflowNotFoundException

from airflow_sqlbuild.errors import ProjectError
from airflow_sqlbuild.manifest.inputs import TargetInfo

if TYPE_CHECKING:
    from airflow_sqlbuild.warehouses.base import Connect, Warehouse


@dataclass(frozen=True)
class Target(ABC):
    """
    :param conn_id: The Airflow connection. Parsing a DAG doesn't need it to exist.
    :param schema: The schema to build into, which projects see as ``target.schema``.
    :param name: What projects see as ``target.name``.
    :param database: The database, if not the connection's own. Also ``target.database``.
    :param fields: Any other fields of ``target`` that the project reads, such as ``user``.
    :param asset_uri: What the URIs of assets start with. ``postgres://host:5432/database`` gives
        those that Cosmos emits. By default it is ``x-sqlbuild://<conn_id>``.
    """

    conn_id: str
    schema: str
    name: str = "default"
    database: str | None = None
    fields: Mapping[str, Any] = field(default_factory=dict)
    asset_uri: str | None = None

    type: ClassVar[str]
    connection_fields: ClassVar[tuple[str, ...]]
    # Whether two workers could each find a different database behind the same connection.
    is_local: ClassVar[bool] = False

    def info(self) -> TargetInfo:
        given = {"threads": 1, **self.fields} | (
            {"database": self.database} if self.database else {}
        )
        return TargetInfo(self.type, self.name, self.schema, given, self._look_up)

    def _look_up(self, key: str) -> Any:
        if key not in self.connection_fields:
            return None
        try:
            return self.describe(self.connection())[key]
        except Exception as error:  # secrets backends raise what they like
            argument = "database=..." if key == "database" else f"fields={{{key!r}: ...}}"
            cause = "it doesn't exist" if isinstance(error, ProjectError) else type(error).__name__
            raise ProjectError(
                f"the project reads target.{key}, and the connection {self.conn_id!r} can't tell "
                f"({cause}). Pass {argument} to {type(self).__name__}, or create the connection."
            ) from None

    def connection(self) -> Connection:
        try:
            return cast(Connection, Connection.get(self.conn_id))
        except AirflowNotFoundException:
            raise ProjectError(
                f"there is no Airflow connection {self.conn_id!r}. Create a {self.type} connection "
                f"with that id, or change the conn_id of {type(self).__name__}."
            ) from None

    @abstractmethod
    def describe(self, connection: Connection) -> dict[str, Any]:
        """Return the values of `connection_fields`."""

    @abstractmethod
    def opened(
        self, read_only: bool = False, must_exist: bool = False
    ) -> AbstractContextManager["Connect"]:
        """Yield a source of connections that any thread may call.

        `read_only` is a hint that nothing will be written. Without `must_exist`, a warehouse
        that lives in a file may be created.
        """

    def connect(self, read_only: bool, must_exist: bool = False) -> "Warehouse":
        """Open a single connection, which gives everything back when it closes."""
        with ExitStack() as stack:
            warehouse = stack.enter_context(self.opened(read_only, must_exist))()
            warehouse.closing.enter_context(stack.pop_all())
            return warehouse


@dataclass(frozen=True)
class PostgresTarget(Target):
    """Build in Postgres: ``PostgresTarget(conn_id="warehouse", schema="analytics")``."""

    type: ClassVar[str] = "postgres"
    connection_fields: ClassVar[tuple[str, ...]] = ("database", "host", "port", "user")

    def describe(self, connection: Connection) -> dict[str, Any]:
        return {
            "database": connection.schema or connection.extra_dejson["dbname"],
            "host": connection.host,
            "port": connection.port or 5432,
            "user": connection.login,
        }

    @contextmanager
    def opened(self, read_only: bool = False, must_exist: bool = False) -> Iterator["Connect"]:
        import psycopg
        from airflow.providers.postgres.hooks.postgres import PostgresHook

        from airflow_sqlbuild.warehouses.postgres.warehouse import Postgres, connection_error

        connection = self.connection()

        def connect() -> Postgres:
            hook = PostgresHook(self.conn_id, database=self.database, connection=connection)
            try:
                return Postgres(cast(Any, hook.get_conn()))
            except psycopg.Error as error:
                source = f"the Airflow connection {self.conn_id!r}"
                raise connection_error(error, connection.password, source) from None

        yield connect


@dataclass(frozen=True)
class DuckDBTarget(Target):
    """Build in a DuckDB file: ``DuckDBTarget(conn_id="lake", schema="main")``."""

    schema: str = "main"

    type: ClassVar[str] = "duckdb"
    connection_fields: ClassVar[tuple[str, ...]] = ("database", "path")
    is_local: ClassVar[bool] = True

    def describe(self, connection: Connection) -> dict[str, Any]:
        from airflow_sqlbuild.warehouses.duckdb import describe_path

        return describe_path(self._hook(connection).get_database())

    def _hook(self, connection: Connection, read_only: bool | None = None) -> Any:
        from airflow.providers.duckdb.hooks.duckdb import DuckDBHook

        # The hook would send another kind of connection's password to MotherDuck, as a token.
        if connection.conn_type not in (None, "", "duckdb", "generic"):
            raise ProjectError(
                f"the connection {self.conn_id!r} is of type {connection.conn_type!r}. Give "
                "DuckDBTarget a connection of type 'duckdb'."
            )
        hook = DuckDBHook(duckdb_conn_id=self.conn_id, read_only=read_only)
        hook.airflow_connection = connection
        return hook

    @contextmanager
    def opened(self, read_only: bool = False, must_exist: bool = False) -> Iterator["Connect"]:
        from airflow_sqlbuild.warehouses.duckdb.opening import in_turn, set_up
        from airflow_sqlbuild.warehouses.duckdb.warehouse import DuckDB

        connection = self.connection()
        path = self.describe(connection)["path"]
        if path.startswith(":memory:"):
            raise ProjectError(
                f"the connection {self.conn_id!r} would open DuckDB in memory, where each task's "
                "work is lost. Set its host to the path of a file, as in "
                '{"conn_type": "duckdb", "host": "/data/lake.duckdb"}; duckdb:///path sets no host.'
            )
        if must_exist and not path.startswith("md:") and not Path(path).is_file():
            raise ProjectError(
                f"an earlier task of this run built in {path}, but this worker has no such file. "
                "Put it on a disk that all workers share, or send these tasks to a single worker."
            )
        read_only = read_only and Path(path).is_file()
        with in_turn(path, read_only, self._hook(connection, read_only or None).get_conn) as root:
            set_up(DuckDB(root), connection.extra_dejson)
            yield lambda: DuckDB(root.cursor(), self.database)
