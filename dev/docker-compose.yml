# Airflow and Postgres, with the examples mounted: docker compose -f dev/docker-compose.yml up
# On two Celery workers: EXECUTOR=CeleryExecutor docker compose -f ... --profile celery up
# For trying things out only: the UI has no login. Both ports are open to this machine alone.
name: airflow-sqlbuild

services:
  postgres:
    image: postgres:16
    environment:
      POSTGRES_USER: airflow
      POSTGRES_PASSWORD: airflow
    configs:
      - source: create-warehouse
        target: /docker-entrypoint-initdb.d/create-warehouse.sql
    ports: ["127.0.0.1:5433:5432"]
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, airflow]
      interval: 2s
      retries: 30

  airflow: &airflow
    image: apache/airflow:3.4.1
    depends_on:
      postgres: {condition: service_healthy}
    environment:
      AIRFLOW__DATABASE__SQL_ALCHEMY_CONN: postgresql+psycopg2://airflow:airflow@postgres/airflow
      AIRFLOW__CORE__EXECUTOR: ${EXECUTOR:-LocalExecutor}
      AIRFLOW__CORE__EXECUTION_API_SERVER_URL: http://airflow:8080/execution/
      AIRFLOW__API_AUTH__JWT_SECRET: for-trying-things-out-only
      AIRFLOW__CELERY__BROKER_URL: redis://redis:6379/0
      AIRFLOW__CELERY__RESULT_BACKEND: db+postgresql://airflow:airflow@postgres/airflow
      AIRFLOW__CORE__LOAD_EXAMPLES: "false"
      AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_ALL_ADMINS: "true"
      AIRFLOW_CONN_SHOP_POSTGRES: postgres://airflow:airflow@postgres:5432/warehouse
      AIRFLOW_CONN_SHOP_DUCKDB: '{"conn_type": "duckdb", "host": "/opt/airflow/shop.duckdb"}'
    command:
      - bash
      - -c
      - >-
        pip install /opt/airflow-sqlbuild && airflow db migrate &&
        { airflow api-server & airflow dag-processor & exec airflow scheduler; }
    volumes:
      - ..:/opt/airflow-sqlbuild:ro
      - ../dags_examples:/opt/airflow/dags:ro
    ports: ["127.0.0.1:8080:8080"]

  redis:
    image: redis:7
    profiles: [celery]

  # They share no disk, so only the Postgres examples can run on them.
  worker:
    <<: *airflow
    profiles: [celery]
    depends_on: [airflow, redis]
    command: [bash, -c, "pip install /opt/airflow-sqlbuild && exec airflow celery worker"]
    ports: []
    deploy: {replicas: 2}

configs:
  create-warehouse:
    content: create database warehouse;
