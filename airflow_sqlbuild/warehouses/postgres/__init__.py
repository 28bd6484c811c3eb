"""Postgres. The driver is imported on connecting."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from airflow_sqlbuild.warehouses.base import Connect, Dialect
from airflow_sqlbuild.warehouses.column import Column


class PostgresColumn(Column):
    @property
    def data_type(self) -> str:
        unsized = self.dtype.lower() in ("text", "character varying") and self.char_size is None
        return self.dtype if unsized else super().data_type


def _describe_profile(output: dict[str, Any]) -> dict[str, Any]:
    shown = ("host", "port", "user", "role", "search_path", "sslmode", "connect_timeout")
    database = output.get("dbname") or output.get("database")
    return {key: output.get(key) for key in shown} | {"database": database}


@contextmanager
def _open_profile(output: dict[str, Any]) -> Iterator[Connect]:
    from airflow_sqlbuild.warehouses.postgres.profile import connect

    yield lambda: connect(output)


DIALECT = Dialect(
    name="postgres",
    macros=Path(__file__).with_name("macros.sql"),
    column=PostgresColumn,
    describe_profile=_describe_profile,
    open_profile=_open_profile,
    max_name_bytes=63,
    subqueries_need_aliases=True,
    shares_constraint_names=True,
    has_index_methods=True,
    has_materialized_views=True,
)
