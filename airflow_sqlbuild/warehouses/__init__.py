"""One folder per warehouse: driver, catalog, bulk load, locks, and only the SQL that differs."""

from functools import cache
from importlib import import_module
from typing import cast

from airflow_sqlbuild.errors import ProjectError
from airflow_sqlbuild.warehouses.base import Dialect

BUILT_IN = ("postgres", "duckdb")


@cache
def dialect_named(name: str) -> Dialect:
    """Find a warehouse by its profiles.yml `type`, without importing its driver."""
    if name in BUILT_IN:
        return cast(Dialect, import_module(f"{__name__}.{name}").DIALECT)
    from importlib.metadata import entry_points

    for plugin in entry_points(group="airflow_sqlbuild.warehouses", name=name):
        return cast(Dialect, plugin.load())
    raise ProjectError(
        f"the warehouse type {name!r} is not supported. Use {' or '.join(BUILT_IN)}."
    )
