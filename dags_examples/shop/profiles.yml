# Only the command line reads this file. In Airflow the DAG's target takes its place.
shop:
  target: dev
  outputs:
    dev:
      type: duckdb
      path: shop.duckdb
      threads: 4
