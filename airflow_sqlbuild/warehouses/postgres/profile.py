"""Connecting to Postgres from a profiles.yml output."""

from typing import Any

import psycopg

from airflow_sqlbuild.errors import ProjectError
from airflow_sqlbuild.warehouses.postgres.warehouse import Postgres, connection_error

_PASSED_ON = ("host", "port", "user", "sslmode", "sslcert", "sslkey", "sslrootcert")


def connect(output: dict[str, Any]) -> Postgres:
    database = output.get("dbname") or output.get("database")
    if not database:
        raise ProjectError("the target names no database. Add 'dbname'.", "profiles.yml")
    password = output.get("password", output.get("pass"))
    try:
        connection = psycopg.connect(
            dbname=database,
            password=password,
            connect_timeout=output.get("connect_timeout", 10),
            keepalives_idle=output.get("keepalives_idle") or None,
            application_name=output.get("application_name", "airflow-sqlbuild"),
            **{key: output[key] for key in _PASSED_ON if key in output},
        )
    except psycopg.Error as error:
        raise connection_error(error, password and str(password), "profiles.yml") from None
    warehouse = Postgres(connection)
    for setting in ("search_path", "role"):
        if output.get(setting):
            warehouse.execute("select set_config(%s, %s, false)", [setting, output[setting]])
    return warehouse
