"""All that the site knows of a project, as plain data. A task makes this, so it stays cheap."""

import csv
from collections.abc import Iterable
from typing import Any

from msgspec import Struct

from airflow_sqlbuild.manifest.manifest import Manifest
from airflow_sqlbuild.manifest.nodes import BUILDABLE, REFABLE, TESTS, Node
from airflow_sqlbuild.manifest.values import as_list
from airflow_sqlbuild.site.catalog import Catalog
from airflow_sqlbuild.templating.invocation import Invocation

_KINDS = {*BUILDABLE, *TESTS, "source", "exposure", "analysis"}
_FACTS = ("access", "group", "incremental_strategy", "unique_key", "loader", "type", "maturity")


class Column(Struct, omit_defaults=True):
    name: str
    type: str = ""
    description: str = ""


class Item(Struct, kw_only=True, omit_defaults=True):
    """One node."""

    id: str
    kind: str
    name: str
    package: str
    file: str
    dialect: str
    parents: list[str] = []
    description: str = ""
    materialized: str = ""
    # Database, schema and name.
    relation: list[str] = []
    tags: list[str] = []
    owners: list[str] = []
    facts: dict[str, str] = {}
    columns: list[Column] = []
    # False if `columns` holds only those that someone documented.
    has_every_column: bool = False
    language: str = "sql"
    raw_code: str = ""
    # The column that a test is about.
    column: str = ""
    # The Airflow task that runs it.
    task_id: str = ""


def with_context(manifest: Manifest, unique_ids: Iterable[str]) -> list[str]:
    """Add what the nodes come from, and the tests and exposures of them all."""
    kept, waiting = set(), list(unique_ids)
    while waiting:
        if (key := waiting.pop()) not in kept:
            kept.add(key)
            waiting += manifest.entries[key].parents
    return [
        key
        for key, entry in manifest.entries.items()
        if key in kept
        or (entry.resource_type in (*TESTS, "exposure") and not kept.isdisjoint(entry.parents))
    ]


def make_items(invocation: Invocation, unique_ids: Iterable[str], catalog: Catalog) -> list[Item]:
    keys = (key for key in unique_ids if key.partition(".")[0] in _KINDS)
    nodes = [invocation.manifest.node(key) for key in keys]
    shown = [node for node in nodes if (node.config.get("docs") or {}).get("show", True)]
    return [_item(invocation, node, catalog.get(node.unique_id)) for node in shown]


def _item(invocation: Invocation, node: Node, built: dict[str, Any] | None) -> Item:
    properties = node.properties
    item = Item(
        id=node.unique_id,
        kind=node.resource_type,
        name=_name(node),
        package=node.package_name,
        file=node.original_file_path,
        dialect=invocation.dialect.name,
        parents=node.parents,
        description=node.description,
    )
    if node.resource_type in TESTS:
        item.column = str(properties.get("column_name") or "")
        item.facts = {"test": (properties.get("test_metadata") or {}).get("name", "")}
        return item
    item.description = node.description or properties.get("source_description") or ""
    item.materialized = node.config.get("materialized") or ""
    item.tags, item.owners = node.tags, _owners(invocation.manifest, node)
    item.language, item.raw_code = properties.get("language", "sql"), node.raw_code
    given = {key: properties.get(key) or node.config.get(key) for key in (*_FACTS, "url")}
    given |= {f"meta.{k}": v for k, v in (node.config.get("meta") or {}).items() if k != "owner"}
    item.facts = {key: ", ".join(map(str, as_list(v))) for key, v in given.items() if v is not None}
    if node.resource_type in (*REFABLE, "source") and not node.is_ephemeral:
        relation = invocation.relation(node)
        item.relation = [str(relation.database), str(relation.schema), str(relation.identifier)]
    types = {name: column["type"] for name, column in built["columns"].items()} if built else {}
    if not types and node.resource_type == "seed":
        types = dict.fromkeys(_header(invocation, node), "")
    item.columns, item.has_every_column = _columns(node, types), bool(types)
    return item


def _name(node: Node) -> str:
    if node.resource_type == "source":
        return f"{node.properties['source_name']}.{node.name}"
    version = node.properties.get("version")
    return node.name if version is None else f"{node.name}.v{version}"


def _owners(manifest: Manifest, node: Node) -> list[str]:
    groups = manifest.extras.groups.values() if node.config.get("group") else ()
    owners = [
        node.properties.get("owner"),
        *(group.get("owner") for group in groups if group["name"] == node.config["group"]),
        *as_list((node.config.get("meta") or {}).get("owner")),
    ]
    return [_spelt_owner(owner) for owner in owners if owner]


def _spelt_owner(owner: Any) -> str:
    if not isinstance(owner, dict):
        return str(owner)
    return ", ".join(map(str, [*as_list(owner.get("name")), *as_list(owner.get("email"))]))


def _header(invocation: Invocation, node: Node) -> list[str]:
    path = invocation.inputs.project_dir / node.file
    with path.open(encoding="utf-8-sig", errors="replace", newline="") as lines:
        return next(csv.reader(lines, delimiter=node.config.get("delimiter") or ","), [])


def _columns(node: Node, types: dict[str, str]) -> list[Column]:
    documented = {name.lower(): column for name, column in node.columns.items()}
    columns = []
    for name in types or node.columns:
        about = documented.get(name.lower(), {})
        kind = types.get(name) or about.get("data_type") or ""
        columns.append(Column(name, str(kind), about.get("description") or ""))
    return columns
