"""Our Airflow plugin. Every Airflow process loads this, so by itself it imports nothing heavy."""

import sys
from importlib import import_module
from typing import Any

from airflow.plugins_manager import AirflowPlugin


class SqlBuildPlugin(AirflowPlugin):
    name = "airflow_sqlbuild"
    external_views: list[Any] = [  # noqa: RUF012
        {
            "name": "Lineage",
            "destination": "dag",
            "url_route": "sqlbuild",
            # Relative, so that it holds when Airflow is served under a path.
            "href": "sqlbuild/{DAG_ID}/",
            # Airflow before 3.4 ignores this, and shows the tab on every DAG.
            "applies_to": {"dag.tags.name": ["sqlbuild"]},
        }
    ]

    @property
    def fastapi_apps(self) -> list[Any]:  # type: ignore[override]
        """Only the API server asks for this, so no task imports FastAPI or the layer above."""
        app = import_module("airflow_sqlbuild.ui.app").app
        return [{"name": "Lineage", "url_prefix": "/sqlbuild", "app": app}]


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
