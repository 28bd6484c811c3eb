"""`--conn-id`: an Airflow connection as the target. Nothing else in the command loads Airflow."""

import os
from dataclasses import replace
from importlib import import_module
from typing import Any

from airflow_sqlbuild.errors import ProjectError
from airflow_sqlbuild.manifest.inputs import TargetInfo
from airflow_sqlbuild.warehouses import dialect_named
from airflow_sqlbuild.warehouses.base import Dialect


def from_connection(options: dict[str, Any]) -> tuple[Dialect, TargetInfo]:
    """Return the target, and a dialect whose connections come from the provider's hook."""
    conn_id, schema = options["conn_id"], options["schema"]
    targets = _provider_targets(options)
    try:
        kind = targets.Connection.get(conn_id).conn_type
    except targets.AirflowNotFoundException:
        raise ProjectError(
            f"there is no Airflow connection {conn_id!r}. Check AIRFLOW_HOME, or define it in the "
            f"environment as AIRFLOW_CONN_{conn_id.upper()}."
        ) from None
    classes = {each.type: each for each in (targets.PostgresTarget, targets.DuckDBTarget)}
    if kind not in classes:
        cause = f"the connection {conn_id!r} is of type {kind!r}."
        raise ProjectError(f"{cause} Use one of type {' or '.join(classes)}.")
    if not (schema := schema or getattr(classes[kind], "schema", None)):
        raise ProjectError("a connection names no schema to build into. Pass --schema.")
    target = classes[kind](conn_id, schema, options["target"] or "default")
    return replace(dialect_named(kind), open_profile=lambda _: target.opened()), target.info()


def _provider_targets(options: dict[str, Any]) -> Any:
    # As Airflow's own command line does: outside a task, this opens its metadata database to us.
    os.environ.setdefault("_AIRFLOW_PROCESS_CONTEXT", "server")
    if not options["debug"]:  # hooks narrate each connection, on stdout
        os.environ["AIRFLOW__LOGGING__LOGGING_LEVEL"] = "WARNING"
    # By name, since the provider is the command line's sibling and not a layer beneath it.
    return import_module("airflow_sqlbuild.provider.targets")
