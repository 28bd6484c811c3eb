"""Unique keys: checking them before writing, and matching rows by them."""

import re
from typing import Any

from airflow_sqlbuild.errors import ProjectError
from airflow_sqlbuild.manifest.values import as_list
from airflow_sqlbuild.templating.scope import Scope
from airflow_sqlbuild.warehouses.column import Column
from airflow_sqlbuild.warehouses.relation import Relation

_NAME = r'\s*(?:\w+|"[^",]+")\s*'


def key_parts(unique_key: Any) -> list[str]:
    """A key is a column, an expression, a list of those, or columns with commas between."""
    if isinstance(unique_key, str) and re.fullmatch(rf"{_NAME}(,{_NAME})+", unique_key):
        return [part.strip() for part in unique_key.split(",")]
    return as_list(unique_key or None)


def note_null_keys(node: Scope, batch: Relation, table: Relation, parts: list[str]) -> None:
    """Find the parts that need NULL-safe matching. A wholly NULL key identifies no row."""
    counts = ", ".join(f"count(*) - count({part})" for part in parts)
    (nulls,) = node.execute(f"select {counts} from {batch}").rows
    node.null_keys = {part for part, count in zip(parts, nulls, strict=True) if count}
    keyless = " and ".join(f"({part}) is null" for part in parts)
    if all(nulls) and all(
        node.execute(f"select 1 from {relation} where {keyless} limit 1").rows
        for relation in (batch, table)
    ):
        raise ProjectError(
            f"rows whose unique_key is wholly NULL are in both the new data and {table}, so they "
            f"can't be matched: {_sample(parts, [None] * len(parts))}. Nothing was written. "
            "Filter those rows out, or choose a key that is never NULL."
        )


def refuse_bad_keys(node: Scope, rows: Relation, parts: list[str], nulls_too: bool) -> None:
    keys = ", ".join(parts)
    # A whole number is counted faster than it is grouped. Text, which sorts slowly, is not.
    if len(parts) == 1 and node.warehouse.describe(f"select {keys} from {rows}")[0].is_integer():
        (counts,) = node.execute(f"select count(*), count(distinct {keys}) from {rows}").rows
        if counts[0] == counts[1]:
            return
    bad = ["count(*) > 1", *(f"count({part}) = 0" for part in parts if nulls_too)]
    found = node.execute(
        f"select {keys}, count(*) from {rows} group by {keys} having {' or '.join(bad)} limit 5"
    ).rows
    if found:
        is_null = nulls_too and any(None in row for row in found)
        samples = "; ".join(f"{_sample(parts, row)} in {row[-1]} row(s)" for row in found)
        raise ProjectError(
            f"the new data of {node.record.name} has {'NULL' if is_null else 'duplicate'} values "
            f"of its unique_key, such as {samples}. Nothing was written. Fix the query so that "
            "each row has a key of its own."
        )


def _sample(parts: list[str], values: Any) -> str:
    pairs = zip(parts, values, strict=False)
    return ", ".join(f"{part} = {'NULL' if value is None else value}" for part, value in pairs)


def matching(node: Scope, part: str, old: str, new: str, columns: list[Column]) -> str:
    """Spell "same key part". Plain `=` is kept wherever it can be, as only it uses indexes."""
    if part not in node.null_keys:
        return f"{old} = {new}"
    for column in columns:
        if column.exact_type and column.name in (part.strip('"'), part.lower()):
            new = f"cast({new} as {column.exact_type})"
    return str(node.sqlbuild_same(old, new))
