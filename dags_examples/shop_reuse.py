"""Trigger it twice: the second run leaves alone whatever has not changed."""

from pathlib import Path

from airflow_sqlbuild import DuckDBTarget, SqlBuildDag

shop = SqlBuildDag(
    dag_id="shop_reuse",
    description="An Airflow DAG that rebuilds only what changed",
    schedule=None,
    project_dir=Path(__file__).parent / "shop",
    target=DuckDBTarget(conn_id="shop_duckdb", schema="reuse"),
    tests="inline",
    reuse=True,
)
