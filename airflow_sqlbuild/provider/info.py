"""What Airflow's provider registry reads. Every Airflow process imports this, so it stays bare."""

from typing import Any

from airflow_sqlbuild.version import __version__


def get_provider_info() -> dict[str, Any]:
    return {
        "package-name": "airflow-sqlbuild",
        "name": "SQL Build",
        "description": "Run unchanged dbt projects as native Airflow tasks, with no dbt installed.",
        "versions": [__version__],
    }
