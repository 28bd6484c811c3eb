"""The shop project in Postgres, every day, with a retry for lost connections and lock timeouts."""

from datetime import UTC, datetime, timedelta
from pathlib import Path

from airflow_sqlbuild import PostgresTarget, SqlBuildDag

shop = SqlBuildDag(
    dag_id="shop_postgres",
    description="An Airflow DAG made from a dbt project, on Postgres",
    schedule="@daily",
    start_date=datetime(2026, 1, 1, tzinfo=UTC),
    project_dir=Path(__file__).parent / "shop",
    target=PostgresTarget(conn_id="shop_postgres", schema="analytics"),
    operator_args={"retries": 2, "retry_delay": timedelta(seconds=30)},
)
