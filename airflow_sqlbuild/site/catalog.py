"""What the warehouse says of the project's relations, in the shape of dbt's catalog.json."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from airflow_sqlbuild.manifest.nodes import REFABLE
from airflow_sqlbuild.templating.invocation import Invocation
from airflow_sqlbuild.templating.scope import Scope
from airflow_sqlbuild.warehouses.base import Connect, Row
from airflow_sqlbuild.warehouses.sqltext import literal

Catalog = dict[str, dict[str, Any]]

_METADATA = ("database", "schema", "name", "type", "comment", "owner")
_COLUMN = ("name", "index", "type", "comment")
_NO_STATS = {
    "id": "has_stats",
    "label": "Has Stats?",
    "value": False,
    "include": False,
    "description": "Whether the warehouse keeps statistics for this relation",
}


def read_catalog(invocation: Invocation, unique_ids: Iterable[str], connect: Connect) -> Catalog:
    """Describe, in one query, those of the nodes that exist as a relation."""
    kinds = (*REFABLE, "source")
    nodes = [invocation.manifest.node(key) for key in unique_ids if key.partition(".")[0] in kinds]
    relations = {n.unique_id: invocation.relation(n) for n in nodes if not n.is_ephemeral}
    if not relations:
        return {}
    schemas = sorted({literal(str(relation.schema).lower()) for relation in relations.values()})
    adapter = Scope(invocation, nodes[0], connect)["adapter"]
    sql = adapter.dispatch("get_catalog_sql", "dbt")(", ".join(schemas))
    found: dict[tuple[str, ...], list[Row]] = defaultdict(list)
    for row in connect().query(str(sql)):
        found[_folded(*row[:3])].append(row)
    return {
        key: _described(key, rows)
        for key, relation in relations.items()
        if (rows := found.get(_folded(relation.database, relation.schema, relation.identifier)))
    }


def _folded(*names: str | None) -> tuple[str, ...]:
    return tuple(str(name).lower() for name in names)


def _described(unique_id: str, rows: list[Row]) -> dict[str, Any]:
    columns = [dict(zip(_COLUMN, row[len(_METADATA) :], strict=True)) for row in rows]
    return {
        "metadata": dict(zip(_METADATA, rows[0], strict=False)),
        "columns": {c["name"]: c for c in sorted(columns, key=lambda column: column["index"])},
        "stats": {"has_stats": _NO_STATS},
        "unique_id": unique_id,
    }
