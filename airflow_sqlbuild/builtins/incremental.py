"""The incremental materialization."""

from airflow_sqlbuild.builtins import keys
from airflow_sqlbuild.builtins.lifecycle import lifecycle
from airflow_sqlbuild.builtins.python_models import model_query
from airflow_sqlbuild.builtins.registry import materialization
from airflow_sqlbuild.builtins.strategies import window_condition
from airflow_sqlbuild.errors import ProjectError
from airflow_sqlbuild.templating.scope import Scope
from airflow_sqlbuild.warehouses.relation import Relation

KEYED_STRATEGIES = (None, "default", "delete+insert", "merge", "microbatch")


@materialization("incremental")
def incremental(node: Scope) -> None:
    with lifecycle(node, "table") as build:
        existing, sql = build.existing, model_query(node)
        if not existing or not existing.is_table or node.should_full_refresh():
            build.replace_with_query(sql)
            _refuse_rows_outside_window(node, build.relation)
        else:
            batch = node.make_temp_relation(build.relation)
            node.execute(node.get_create_table_as_sql(True, batch, sql))
            _write(node, batch, build.relation)
            node.execute(f"drop table if exists {batch}")


def _write(node: Scope, batch: Relation, table: Relation) -> None:
    config = node.config
    strategy = config["incremental_strategy"]
    _refuse_rows_outside_window(node, batch)
    on_change = node.incremental_validate_on_schema_change(config["on_schema_change"], "ignore")
    columns = node.process_schema_changes(on_change, batch, table)
    parts = keys.key_parts(config["unique_key"])
    if parts and strategy in KEYED_STRATEGIES:
        keys.note_null_keys(node, batch, table, parts)
    if parts and strategy == "merge":
        keys.refuse_bad_keys(node, batch, parts, nulls_too=False)
    arguments = {
        "target_relation": table,
        "temp_relation": batch,
        "unique_key": config["unique_key"],
        "dest_columns": columns or node["adapter"].get_columns_in_relation(table),
        "incremental_predicates": config.get("predicates") or config.get("incremental_predicates"),
    }
    node.execute_main(node.sqlbuild_strategy(strategy)(arguments))


def _refuse_rows_outside_window(node: Scope, rows: Relation) -> None:
    """No later batch would replace such rows, so each run would add them again."""
    if not node["model"].get("batch"):
        return
    inside, column = window_condition(node), node.config["event_time"]
    stray = node.execute(f"select {column} from {rows} where ({inside}) is not true limit 1").rows
    if stray:
        raise ProjectError(
            f"the batch for {inside} holds a row outside it, with {column} = {stray[0][0]}. "
            "Nothing was written. Set event_time on the model's parents, or filter on model.batch."
        )
