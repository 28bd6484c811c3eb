"""Keeping what depends on a DuckDB relation while it is replaced or altered."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from airflow_sqlbuild.errors import TransientError, WarehouseError
from airflow_sqlbuild.logs import log
from airflow_sqlbuild.warehouses.base import DropPolicy, Warehouse
from airflow_sqlbuild.warehouses.relation import Relation
from airflow_sqlbuild.warehouses.sqltext import literal, quote


@contextmanager
def tolerating_errors(warehouse: Warehouse) -> Iterator[None]:
    """Let a query fail to bind without aborting the transaction."""
    setting = "set current_transaction_invalidation_policy ="
    warehouse.execute(f"{setting} 'SYNTACTIC_ERRORS_DO_NOT_INVALIDATE'")
    yield
    warehouse.execute(f"{setting} 'STANDARD_POLICY'")


def _failure(warehouse: Warehouse, sql: str) -> str | None:
    with tolerating_errors(warehouse):
        try:
            warehouse.execute(sql)
        except TransientError:
            raise
        except WarehouseError as error:
            return error.message
    return None


@contextmanager
def views_checked(
    warehouse: Warehouse, relation: Relation, policy: DropPolicy, at_risk: bool
) -> Iterator[None]:
    """Views find their tables by name, so they outlive a swap, unless a column is gone."""
    views = _views_above(warehouse, relation) if at_risk else []
    working = [view for view in views if not _failure(warehouse, f"describe from {view}")]
    yield
    broken = {view: _failure(warehouse, f"describe from {view}") for view in working}
    for view, cause in broken.items():
        if cause:
            what = f"the view {view.schema}.{view.name}"
            policy.permit(str(view.schema), str(view.name), what, cause)
            warehouse.execute(f"drop view {view}")


def _views_above(warehouse: Warehouse, relation: Relation) -> list[Relation]:
    """Return every view that mentions the relation's name, or the name of such a view."""
    rows = warehouse.query(
        "select database_name, schema_name, view_name, lower(sql) from duckdb_views() "
        "where not internal"
    )
    remaining = {Relation(database, schema, name): sql for database, schema, name, sql in rows}
    remaining.pop(relation.quote(True, True, True), None)
    found = [relation]
    for below in found:
        above = [view for view, sql in remaining.items() if str(below.name).lower() in sql]
        found += above
        for view in above:
            del remaining[view]
    return found[1:]


def _within(table: Relation) -> str:
    database, schema = literal(str(table.database)), literal(str(table.schema))
    return f"database_name = {database} and schema_name = {schema}"


def rename(warehouse: Warehouse, stage: Relation, final: Relation) -> None:
    """A table with a foreign key is made again: its parent would keep the stage's name forever."""
    name = str(stage.name)
    found = stage.is_table and warehouse.query(
        "select sql from duckdb_tables() join duckdb_constraints() using (table_oid, table_name) "
        f"where table_name = {literal(name)} and constraint_type = 'FOREIGN KEY'"
    )
    if not found:
        warehouse.execute(f"alter {stage.type} {stage} rename to {final.include(False, False)}")
        return
    definition = found[0][0].partition(name.replace('"', '""'))[2].removeprefix('"')
    warehouse.execute(f"create table {final} {definition}")
    warehouse.execute(f"insert into {final} from {stage}; drop table {stage}")


@contextmanager
def indexes_set_aside(warehouse: Warehouse, table: Relation) -> Iterator[None]:
    """DuckDB alters no column of an indexed table."""
    indexes = warehouse.query(
        f"select index_name, sql from duckdb_indexes() where {_within(table)} "
        f"and table_name = {literal(str(table.name))}"
    )
    for name, _ in indexes:
        warehouse.execute(
            f"drop index {table.replace_path(identifier=name).quote(identifier=True)}"
        )
    yield
    for name, sql in indexes:
        if cause := _failure(warehouse, sql):
            log.warning("Dropped the index %s with its column: %s", name, cause)


@contextmanager
def foreign_keys_set_aside(
    warehouse: Warehouse, table: Relation, policy: DropPolicy
) -> Iterator[None]:
    """DuckDB can neither drop a foreign key nor the table it points at, so the tables that hold
    such keys are copied, and come back without their constraints."""
    with ExitStack() as stack:
        referrers = table.is_table and warehouse.query(
            f"select distinct table_name from duckdb_constraints() where {_within(table)} "
            f"and referenced_table = {literal(str(table.name))} and table_name <> referenced_table"
        )
        for (name,) in referrers or []:
            child = table.replace_path(identifier=name)
            what = f"the constraints of {child.schema}.{name}"
            policy.permit(str(child.schema), name, what, f"a foreign key points at {table.name}")
            stack.enter_context(foreign_keys_set_aside(warehouse, child, policy))
            copy = child.replace_path(identifier=f"_sqlbuild_copy_{name}")
            warehouse.execute(f"create table {copy} as from {child}; drop table {child}")
            warehouse.execute(f"alter table {copy} rename to {quote(name)}")
        yield
