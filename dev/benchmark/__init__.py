"""Ratios against bare Airflow, Cosmos and dbt-core, all from one run."""
