"""The `primary_key` of a model, which catalogs read from manifest.json."""

from collections import defaultdict
from collections.abc import Mapping

from airflow_sqlbuild.manifest.nodes import Node
from airflow_sqlbuild.manifest.values import as_list

_SHOWS = {"unique": "unique", "unique_combination_of_columns": "unique", "not_null": "not_null"}


def infer_primary_keys(nodes: Mapping[str, Node]) -> None:
    """Take a constraint's word, else the columns tested unique and not null, else just unique."""
    tested: dict[tuple[str, str], set[str]] = defaultdict(set)
    for node in nodes.values():
        metadata = node.properties.get("test_metadata")
        if metadata and metadata["name"] in _SHOWS:
            given = metadata["kwargs"]
            columns = as_list(given.get("column_name") or given.get("combination_of_columns"))
            key = node.properties["attached_node"], _SHOWS[metadata["name"]]
            tested[key].update(map(str, columns))
    for unique_id, node in nodes.items():
        if node.resource_type == "model" and node.patch_path:
            unique = tested[unique_id, "unique"]
            likeliest = sorted(unique & tested[unique_id, "not_null"] or unique)
            node.properties["primary_key"] = _constrained(node) or likeliest


def _constrained(model: Node) -> list[str]:
    for constraint in model.properties["constraints"]:
        if constraint["type"] == "primary_key":
            return as_list(constraint["columns"])
    return [
        name
        for name, column in model.columns.items()
        if any(constraint["type"] == "primary_key" for constraint in column["constraints"])
    ]
