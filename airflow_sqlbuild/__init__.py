"""Run unchanged dbt projects as native Airflow tasks, with no dbt installed."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from airflow_sqlbuild.version import __version__

if TYPE_CHECKING:
    from airflow_sqlbuild.provider.dag import SqlBuildDag
    from airflow_sqlbuild.provider.group import SqlBuildTaskGroup
    from airflow_sqlbuild.provider.operators import (
        SqlBuildFunctionOperator,
        SqlBuildModelOperator,
        SqlBuildSeedOperator,
        SqlBuildSnapshotOperator,
        SqlBuildTestOperator,
    )
    from airflow_sqlbuild.provider.targets import DuckDBTarget, PostgresTarget

__all__ = [
    "DuckDBTarget",
    "PostgresTarget",
    "SqlBuildDag",
    "SqlBuildFunctionOperator",
    "SqlBuildModelOperator",
    "SqlBuildSeedOperator",
    "SqlBuildSnapshotOperator",
    "SqlBuildTaskGroup",
    "SqlBuildTestOperator",
    "__version__",
]

_MODULE_BY_SUFFIX = {"Dag": "dag", "Group": "group", "Operator": "operators", "Target": "targets"}


def __getattr__(name: str) -> Any:
    # Resolved on first use, so that the command line starts without importing Airflow.
    for suffix, module in _MODULE_BY_SUFFIX.items():
        if name in __all__ and name.endswith(suffix):
            return getattr(import_module(f"{__name__}.provider.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
