"""Each model is tested out of sight, and published only if its tests pass."""

from pathlib import Path

from airflow_sqlbuild import PostgresTarget, SqlBuildDag

shop = SqlBuildDag(
    dag_id="shop_gated",
    description="An Airflow DAG that never publishes data that fails its tests",
    schedule=None,
    project_dir=Path(__file__).parent / "shop",
    target=PostgresTarget(conn_id="shop_postgres", schema="gated"),
    tests="gate",
)
