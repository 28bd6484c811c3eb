"""Column lineage: which columns of its parents each column of a query is made from."""

from functools import lru_cache
from typing import NamedTuple

import sqlglot
from sqlglot import exp
from sqlglot.lineage import Node, lineage


class Parent(NamedTuple):
    id: str
    relation: tuple[str, ...]
    # None if they are not all known.
    columns: tuple[str, ...] | None


class Origin(NamedTuple):
    # Pairs of a node's id and a column. A constant has none.
    sources: list[tuple[str, str]]
    is_complete: bool


class Lineage(NamedTuple):
    """Names are in lower case."""

    origins: dict[str, Origin]
    # Why the query may have more columns than these, if it may.
    gap: str = ""


@lru_cache(maxsize=4096)
def trace(sql: str, dialect: str, parents: tuple[Parent, ...]) -> Lineage:
    try:
        return _trace(sql, dialect, parents)
    except Exception:  # on SQL that it doesn't expect, sqlglot raises more than its own errors
        return Lineage({}, "sqlglot can't analyse this SQL.")


def _trace(sql: str, dialect: str, parents: tuple[Parent, ...]) -> Lineage:
    query = sqlglot.parse_one(sql, dialect)
    if not isinstance(query, exp.Query):
        return Lineage({}, "The SQL is not a query.")
    # These choose rows and make no column, so what they read (as `this`) needn't be resolved.
    for select in list(query.find_all(exp.Select)):
        for clause in ("where", "having", "qualify"):
            select.set(clause, None)
    for identifier in query.find_all(exp.Identifier):
        identifier.set("this", identifier.name.lower())
    by_table = {f"_sqlbuild_{number}": parent for number, parent in enumerate(parents)}
    _rename_tables(query, by_table)
    schema: dict[str, object] = {
        table: {exp.to_identifier(c.lower(), True).sql(dialect): "unknown" for c in parent.columns}
        for table, parent in by_table.items()
        if parent.columns
    }
    # A parent's columns may be those of an earlier run, so one that is missing is no error.
    roots = lineage(
        None,
        query,
        schema,
        dialect=dialect,
        trim_selects=False,
        copy=False,
        allow_partial_qualification=True,
    )
    named = {name: root for name, root in roots.items() if not _is_wildcard(root.expression)}
    origins = {name: _origin(root, by_table) for name, root in named.items() if name != "*"}
    if len(origins) < len(roots):
        return Lineage(origins, "The SQL selects a set of columns that can't be listed, as with *.")
    return Lineage(origins)


def _is_wildcard(select: exp.Expr) -> bool:
    return bool(select.is_star or select.find(exp.Columns))


def _rename_tables(query: exp.Expr, by_table: dict[str, Parent]) -> None:
    """Give each parent a one-part name, however many parts the SQL spells it with."""
    for table in list(query.find_all(exp.Table)):
        spelt = tuple(part.name for part in table.parts)
        for name, parent in by_table.items():
            if len(spelt) > 1 and spelt == tuple(p.lower() for p in parent.relation[-len(spelt) :]):
                if not table.alias:
                    table.set("alias", exp.TableAlias(this=table.this))
                table.set("this", exp.to_identifier(name))
                table.set("db", None)
                table.set("catalog", None)
                break


def _origin(root: Node, by_table: dict[str, Parent]) -> Origin:
    sources: set[tuple[str, str]] = set()
    is_complete = True
    seen: set[int] = set()
    waiting = [(root, root)]
    while waiting:
        node, reader = waiting.pop()
        if node.downstream:
            waiting += [(below, node) for below in node.downstream if id(node) not in seen]
            seen.add(id(node))
            continue
        if isinstance(node.expression, exp.Table):
            # Through `select *` a column keeps its name, but only one table can have supplied it.
            is_passed_on = _column_of(node) == "*" and len(reader.downstream) == 1
            name = _column_of(reader if is_passed_on else node)
            if (parent := by_table.get(node.expression.name)) and name != "*":
                sources.add((parent.id, name))
                continue
        if node.expression.find(exp.Table, exp.Column, exp.Placeholder) or node.expression.is_star:
            is_complete = False
    return Origin(sorted(sources), is_complete)


def _column_of(node: Node) -> str:
    name = node.name
    return name[:-1].rpartition('"')[2] if name.endswith('"') else name.rpartition(".")[2]
