"""Our Airflow plugin. Every Airflow process loads this, so by itself it imports nothing heavy."""

import sys

from airflow.plugins_manager import AirflowPlugin


class SqlBuildPlugin(AirflowPlugin):
    name = "airflow_sqlbuild"


def _preload() -> None:
    """Do once, in a process that forks its tasks, what each of those tasks would otherwise do."""
    # Not DuckDB, whose threads would not survive the fork.
    import airflow.providers.postgres.hooks.postgres  # noqa: F401

    import airflow_sqlbuild.provider.dag
    import airflow_sqlbuild.provider.group
    import airflow_sqlbuild.provider.node_runs
    import airflow_sqlbuild.warehouses.postgres.warehouse  # noqa: F401
    from airflow_sqlbuild.builtins import precompile
    from airflow_sqlbuild.warehouses import BUILT_IN, dialect_named

    for name in BUILT_IN:
        precompile(dialect_named(name))


if sys.argv[1:2] == ["scheduler"] or sys.argv[1:3] == ["celery", "worker"]:
    _preload()
