"""Run unchanged dbt projects as native Airflow tasks, with no dbt installed."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from airflow_sqlbuild.version import __version__

if TYPE_CHECKING:
    from airflow_sqlbuild.provider.assets import parent_assets
    from airflow_sqlbuild.provider.dag import SqlBuildDag
    from airflow_sqlbuild.provider.group import SqlBuildTaskGroup, connect_groups
    from airflow_sqlbuild.provider.operators import (
        SqlBuildFreshnessOperator,
        SqlBuildFunctionOperator,
        SqlBuildModelOperator,
        SqlBuildRunOperationOperator,
        SqlBuildSeedOperator,
        SqlBuildSelectionOperator,
        SqlBuildSnapshotOperator,
        SqlBuildTestOperator,
    )
    from airflow_sqlbuild.provider.targets import DuckDBTarget, PostgresTarget

__all__ = [
    "DuckDBTarget",
    "PostgresTarget",
    "SqlBuildDag",
    "SqlBuildFreshnessOperator",
    "SqlBuildFunctionOperator",
    "SqlBuildModelOperator",
    "SqlBuildRunOperationOperator",
    "SqlBuildSeedOperator",
    "SqlBuildSelectionOperator",
    "SqlBuildSnapshotOperator",
    "SqlBuildTaskGroup",
    "SqlBuildTestOperator",
    "__version__",
    "connect_groups",
    "parent_assets",
]


def __getattr__(name: str) -> Any:
    # Resolved on first use, so that the command line starts without importing Airflow.
    for module in ("targets", "assets", "operators", "group", "dag") if name in __all__ else ():
        if found := getattr(import_module(f"{__name__}.provider.{module}"), name, None):
            return found
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
