"""Part of the shop project as a task group, between ordinary tasks."""

from pathlib import Path

from airflow.sdk import DAG, task

from airflow_sqlbuild import DuckDBTarget, SqlBuildTaskGroup

with DAG("shop_finance", schedule=None):

    @task
    def choose_tax_rate() -> float:
        return 0.25

    @task
    def announce(result: dict) -> None:
        print(f"{result['unique_id']} is ready: {result['status']}")

    tax_rate = choose_tax_rate()
    finance = SqlBuildTaskGroup(
        group_id="finance",
        project_dir=Path(__file__).parent / "shop",
        target=DuckDBTarget(conn_id="shop_duckdb", schema="finance"),
        select=["+tag:finance"],
        indirect_selection="buildable",
        vars={"tax_rate": "{{ ti.xcom_pull(task_ids='choose_tax_rate') }}"},
        tests="per_model",
    )
    tax_rate >> finance >> announce(finance["daily_revenue"].output)
