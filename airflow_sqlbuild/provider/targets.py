"""Where a project builds: an Airflow connection and a schema."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, cast

from airflow.sdk import Connection
from airflow.sdk.exceptions import AirflowNotFoundException

from airflow_sqlbuild.errors import ProjectError
from airflow_sqlbuild.manifest.inputs import TargetInfo

if TYPE_CHECKING:
    from airflow_sqlbuild.warehouses.base import Warehouse


@dataclass(frozen=True)
class Target(ABC):
    """
    :param conn_id: The Airflow connection. Parsing a DAG doesn't need it to exist.
    :param schema: The schema to build into, which projects see as ``target.schema``.
    :param name: What projects see as ``target.name``.
    :param database: The database, if not the connection's own. Also ``target.database``.
    :param fields: Any other fields of ``target`` that the project reads, such as ``user``.
    """

    conn_id: str
    schema: str
    name: str = "default"
    database: str | None = None
    fields: Mapping[str, Any] = field(default_factory=dict)

    type: ClassVar[str]
    connection_fields: ClassVar[tuple[str, ...]]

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
    def connect(self, read_only: bool) -> "Warehouse":
        """Open a connection. `read_only` is a hint: the task expects not to write."""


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

    def connect(self, read_only: bool) -> "Warehouse":
        import psycopg
        from airflow.providers.postgres.hooks.postgres import PostgresHook

        from airflow_sqlbuild.warehouses.postgres.warehouse import Postgres, connection_error

        connection = self.connection()
        hook = PostgresHook(self.conn_id, database=self.database, connection=connection)
        try:
            opened: Any = hook.get_conn()
        except psycopg.Error as error:
            source = f"the Airflow connection {self.conn_id!r}"
            raise connection_error(error, connection.password, source) from None
        return Postgres(opened)


@dataclass(frozen=True)
class DuckDBTarget(Target):
    """Build in a DuckDB file: ``DuckDBTarget(conn_id="lake", schema="main")``."""

    schema: str = "main"

    type: ClassVar[str] = "duckdb"
    connection_fields: ClassVar[tuple[str, ...]] = ("database", "path")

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

    def connect(self, read_only: bool) -> "Warehouse":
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
        read_only = read_only and Path(path).is_file()
        hook = self._hook(connection, read_only or None)
        with ExitStack() as stack:
            opened = stack.enter_context(in_turn(path, read_only, hook.get_conn))
            set_up(DuckDB(opened), connection.extra_dejson)
            return DuckDB(opened, self.database, on_close=stack.pop_all().close)
