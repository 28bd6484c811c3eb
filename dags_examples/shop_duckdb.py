"""The shop project in a DuckDB file. The connection's host is the path of that file."""

from pathlib import Path

from airflow_sqlbuild import DuckDBTarget, SqlBuildDag

shop = SqlBuildDag(
    dag_id="shop_duckdb",
    description="An Airflow DAG made from a dbt project, on DuckDB",
    schedule=None,
    project_dir=Path(__file__).parent / "shop",
    target=DuckDBTarget(conn_id="shop_duckdb", schema="main"),
)
