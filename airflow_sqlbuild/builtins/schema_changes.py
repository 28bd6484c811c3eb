"""Fitting an existing table to a new batch, without losing any part of a value."""

from typing import Any

from airflow_sqlbuild.builtins.lifecycle import drop_policy
from airflow_sqlbuild.builtins.registry import dispatched, macro
from airflow_sqlbuild.errors import ProjectError
from airflow_sqlbuild.logs import log
from airflow_sqlbuild.templating.scope import Scope
from airflow_sqlbuild.warehouses.column import Column
from airflow_sqlbuild.warehouses.relation import Relation


class Comparison:
    """How the columns of a batch differ from those of its table."""

    def __init__(self, node: Scope, batch: Relation, table: Relation) -> None:
        self.node, self.batch, self.table = node, batch, table
        key = str.lower if node.invocation.dialect.ignores_case else str
        new = {key(c.name): c for c in node["adapter"].get_columns_in_relation(batch)}
        old = {key(c.name): c for c in node["adapter"].get_columns_in_relation(table)}
        self.batch_columns, self.table_columns = list(new.values()), list(old.values())
        self.added = [column for name, column in new.items() if name not in old]
        self.removed = [column for name, column in old.items() if name not in new]
        pairs = [(old[name], new[name]) for name in new if name in old]
        changed = [(was, now) for was, now in pairs if ddl_type(was) != ddl_type(now)]
        self.restrung = [pair for pair in changed if all(c.is_string() for c in pair)]
        self.retyped = [pair for pair in changed if pair not in self.restrung]

    def widen_strings(self) -> None:
        for was, now in self.restrung:
            if was.char_size and now.char_size and now.char_size > was.char_size:
                self._retype(was, was.string_type(now.char_size))
            elif was.char_size and not now.char_size and not self._fits(was, now):
                self._retype(was, "character varying")

    def settle_types(self, may_retype: bool, remedy: str) -> None:
        """Give each column a type that holds both its history and its new values, or fail."""
        for was, now in self.retyped:
            if may_retype and self.node.warehouse.survives(self.table, was, ddl_type(now)):
                self.node.may_commit_early = False  # views on the old type may not survive
                self._retype(was, ddl_type(now))
            elif not was.is_string() and not self._fits(was, now):
                raise ProjectError(
                    f"the column {now.name!r} is {ddl_type(was)} in {self.table} but "
                    f"{ddl_type(now)} in the new data, and values would be rounded or cut. "
                    f"Nothing was written. {remedy}"
                )

    def _fits(self, was: Column, now: Column) -> bool:
        return self.node.warehouse.survives(self.batch, now, ddl_type(was))

    def _retype(self, column: Column, new_type: str) -> None:
        log.info("Changing the column %r of %s to %s.", column.name, self.table, new_type)
        self.node.alter_column_type(self.table, column.name, new_type)


def ddl_type(column: Column) -> str:
    return getattr(column, "exact_type", "") or column.data_type


@macro
def sqlbuild_widen_strings(node: Scope, batch: Relation, table: Relation) -> None:
    Comparison(node, batch, table).widen_strings()


@macro
def incremental_validate_on_schema_change(
    node: Scope, on_schema_change: str | None, default: str = "ignore"
) -> str:
    return on_schema_change or default  # the parser has refused anything invalid


@macro
def process_schema_changes(
    node: Scope, on_schema_change: str, source_relation: Relation, target_relation: Relation
) -> list[Column]:
    """Change the table as far as `on_schema_change` allows, and return the columns to write."""
    found = Comparison(node, source_relation, target_relation)
    found.widen_strings()
    if on_schema_change == "fail" and (found.added or found.removed or found.retyped):
        changes = [
            *(f"{column.name} is new" for column in found.added),
            *(f"{column.name} is gone" for column in found.removed),
            *(f"{now.name} is now {ddl_type(now)}" for _, now in found.retyped),
        ]
        raise ProjectError(
            f"the model and {target_relation} are out of sync ({', '.join(changes)}), and "
            "on_schema_change is 'fail'. Run a full refresh, or change that setting."
        )
    syncs = on_schema_change == "sync_all_columns"
    other = "cast it" if syncs else "cast it, set on_schema_change='sync_all_columns'"
    found.settle_types(syncs, f"Either {other} or run a full refresh.")
    if on_schema_change in ("ignore", "fail"):
        return found.table_columns
    alter, removed = node.alter_relation_add_remove_columns, found.removed if syncs else []
    if node.gate:
        node.after_gate.append(lambda: alter(target_relation, [], removed))
    alter(target_relation, found.added, [] if node.gate else removed)
    # The table's own descriptions, since keys are compared in the table's types.
    current = Comparison(node, source_relation, target_relation)
    return [column for column in current.table_columns if column not in current.removed]


@dispatched
def alter_column_type(
    node: Scope, relation: Relation, column_name: str, new_column_type: str
) -> str:
    name = node["adapter"].quote(column_name)
    change = f"alter column {name} type {new_column_type} using cast({name} as {new_column_type})"
    return _alter(node, relation, [change])


@dispatched
def alter_relation_add_remove_columns(
    node: Scope, relation: Relation, add_columns: Any = None, remove_columns: Any = None
) -> str:
    additions = [f"add column {c.quoted} {ddl_type(c)}" for c in add_columns or []]
    return _alter(
        node, relation, additions + [f"drop column {c.quoted}" for c in remove_columns or []]
    )


@dispatched
def create_columns(node: Scope, relation: Relation, columns: list[Column]) -> Any:
    return node.alter_relation_add_remove_columns(relation, columns)


def _alter(node: Scope, relation: Relation, changes: list[str]) -> str:
    if changes and not node.capture:
        script = ";\n".join(f"alter table {relation.render()} {change}" for change in changes)
        node.warehouse.begin()
        table = node.load_cached_relation(relation) or relation
        node.warehouse.alter(table, lambda: node.execute(script), drop_policy(node))
        # Readers would wait on this lock while a gate's tests run, and an empty or wider column
        # does them no harm.
        if node.gate and node.may_commit_early:
            node.warehouse.execute("commit; begin")
    return ""
