"""The Airflow front: targets, operators, the task group and the DAG."""
