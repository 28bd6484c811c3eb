"""Nodes as dbt spells them, for `graph`, `model` and manifest.json."""

import hashlib
from pathlib import Path
from typing import Any

from airflow_sqlbuild.manifest.nodes import Node

# The key of `graph` and of manifest.json that holds each resource type; the rest are "nodes".
SECTIONS = {
    "source": "sources",
    "exposure": "exposures",
    "metric": "metrics",
    "semantic_model": "semantic_models",
    "saved_query": "saved_queries",
    "unit_test": "unit_tests",
    "function": "functions",
}
_HASHED_SEED_BYTES = 1024 * 1024


def as_dict(
    node: Node, project_dir: Path, database: Any, relation_name: str | None
) -> dict[str, Any]:
    config = node.config
    shape: dict[str, Any] = {
        "name": node.name,
        "resource_type": node.resource_type,
        "package_name": node.package_name,
        "path": node.path,
        "original_file_path": node.original_file_path,
        "unique_id": node.unique_id,
        "fqn": node.fqn,
        "description": node.description,
        "config": config,
        "created_at": 0.0,
    }
    if node.resource_type != "source":
        shape["depends_on"] = {"macros": node.macros, "nodes": node.parents}
    if node.resource_type == "unit_test":
        return shape | node.properties
    shape["unrendered_config"] = {}
    if node.resource_type != "semantic_model":
        shape["tags"] = node.tags
    if node.resource_type not in ("semantic_model", "saved_query"):
        shape["meta"] = config["meta"]
    if node.resource_type in ("exposure", "metric", "semantic_model", "saved_query"):
        return shape | node.properties
    shape |= {
        "database": database,
        "schema": node.schema,
        "columns": node.columns,
        "patch_path": node.patch_path,
        "relation_name": relation_name,
        "doc_blocks": [],
    }
    if node.resource_type == "model":
        shape["access"] = config.get("access")
    if node.resource_type != "source":
        shape |= _executable_fields(node, project_dir)
    return shape | node.properties


def _executable_fields(node: Node, project_dir: Path) -> dict[str, Any]:
    fields = {
        "alias": node.alias,
        "checksum": _checksum(node, project_dir),
        "group": node.config.get("group"),
        "docs": node.config.get("docs", {"show": True, "node_color": None}),
        "build_path": None,
        "raw_code": node.raw_code,
    }
    if node.resource_type == "seed":
        root = (project_dir / node.file).as_posix().removesuffix(f"/{node.original_file_path}")
        config = node.config | {"delimiter": node.config["delimiter"] or ","}
        return fields | {"root_path": root, "depends_on": {"macros": node.macros}, "config": config}
    contract = node.config.get("contract", {"enforced": False, "alias_types": True})
    return fields | {
        "language": "sql",
        "refs": [],
        "sources": [],
        "metrics": [],
        "functions": [],
        "compiled_path": None,
        "contract": contract | {"checksum": None},
    }


def _checksum(node: Node, project_dir: Path) -> dict[str, str]:
    if "test_metadata" in node.properties:
        return {"name": "none", "checksum": ""}
    content = node.raw_code.encode()
    if node.resource_type == "seed":
        path = project_dir / node.file
        if not path.is_file() or path.stat().st_size > _HASHED_SEED_BYTES:
            return {"name": "path", "checksum": node.original_file_path}
        content = path.read_bytes().strip()
    return {"name": "sha256", "checksum": hashlib.sha256(content).hexdigest()}
