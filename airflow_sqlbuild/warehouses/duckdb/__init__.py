"""DuckDB. The driver is imported on connecting."""

from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, ClassVar

from airflow_sqlbuild.warehouses.base import Connect, Dialect
from airflow_sqlbuild.warehouses.column import Column


class DuckDBColumn(Column):
    INTEGERS: ClassVar[set[str]] = {
        f"{sign}{size}"
        for sign in ("", "u")
        for size in ("tinyint", "smallint", "integer", "bigint", "hugeint")
    } | {"int", "int1", "int2", "int4", "int8", "long", "short", "signed"}


def describe_path(path: str) -> dict[str, Any]:
    """Return the `target` fields that follow from a database's path."""
    path = path.partition("?")[0]  # MotherDuck's token goes here
    name = Path(path.removeprefix("md:")).name.lstrip(".").partition(".")[0]
    return {"path": path, "database": "memory" if path.startswith(":memory:") else name}


def _describe_profile(output: dict[str, Any]) -> dict[str, Any]:
    fields = describe_path(output.get("path") or ":memory:")
    return fields | {
        "database": output.get("database") or fields["database"],
        "schema": output.get("schema") or "main",
        "external_root": output.get("external_root", "."),
    }


def _open_profile(output: dict[str, Any]) -> AbstractContextManager[Connect]:
    from airflow_sqlbuild.warehouses.duckdb.opening import open_profile

    return open_profile(output)


DIALECT = Dialect(
    name="duckdb",
    macros=Path(__file__).with_name("macros.sql"),
    column=DuckDBColumn,
    describe_profile=_describe_profile,
    open_profile=_open_profile,
    unsupported_profile_keys=("plugins", "filesystems", "remote", "extension_repositories"),
    own_materializations=("table", "view", "incremental"),
    renames_indexed_tables=False,
    ignores_case=True,
    has_grants=False,
    reaches_other_databases=True,
    reads_files=True,
    runs_python=True,
)
