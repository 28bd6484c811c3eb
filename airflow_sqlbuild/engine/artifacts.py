"""The files under target/, in dbt's formats."""

from datetime import UTC, datetime
from pathlib import Path
from posixpath import normpath
from typing import Any

import msgspec

from airflow_sqlbuild.engine.load import collector_paused
from airflow_sqlbuild.engine.results import Result, timestamp
from airflow_sqlbuild.manifest.shapes import SECTIONS
from airflow_sqlbuild.secrets import scrub
from airflow_sqlbuild.templating.context import custom_environment
from airflow_sqlbuild.templating.invocation import Invocation
from airflow_sqlbuild.version import DBT_VERSION


class Artifacts:
    def __init__(self, invocation: Invocation, folder: Path, with_json: bool) -> None:
        self._invocation, self._manifest = invocation, invocation.manifest
        self._folder, self._with_json = folder, with_json

    @property
    def folder(self) -> Path:
        return self._folder

    def write_sql(self, result: Result) -> None:
        for kind, sql in (("compiled", result.compiled_code), ("run", result.run_sql)):
            if sql is not None:
                self._write(self._folder / self._sql_path(kind, result.unique_id), sql)

    def compiled_sql(self, unique_id: str) -> str | None:
        path = self.folder / self._sql_path("compiled", unique_id)
        return path.read_text("utf-8") if path.is_file() else None

    def write_catalog(self, catalog: dict[str, Any]) -> None:
        sources = {key: table for key, table in catalog.items() if key.startswith("source.")}
        nodes = {key: table for key, table in catalog.items() if key not in sources}
        metadata = self._metadata("catalog/v1")
        self._write_json(
            "catalog.json", metadata=metadata, nodes=nodes, sources=sources, errors=None
        )

    def _sql_path(self, kind: str, unique_id: str) -> str:
        node = self._manifest.node(unique_id)
        path = normpath(node.original_file_path).replace("../", "")
        if path.endswith((".yml", ".yaml")):  # one file declares many nodes
            name = (
                node.path.rpartition("/")[2] if node.path.endswith(".sql") else f"{node.name}.sql"
            )
            path = f"{path}/{name}"
        return f"{kind}/{node.package_name}/{path}"

    @collector_paused()
    def write_manifest(self, results: list[Result]) -> None:
        if not self._with_json:
            return
        invocation, manifest, extras = self._invocation, self._manifest, self._manifest.extras
        compiled = {r.unique_id: r.compiled_code for r in results if r.compiled_code is not None}
        sections: dict[str, Any] = {name: {} for name in ("nodes", *SECTIONS.values(), "disabled")}
        for key, entry in manifest.entries.items():
            shape = invocation.shape(manifest.node(key))
            if key in compiled and "compiled_path" in shape:
                path = f"{self._folder.name}/{self._sql_path('compiled', key)}"
                shape.update(compiled=True, compiled_code=compiled[key], compiled_path=path)
            if entry.resource_type == "semantic_model":
                shape["node_relation"] = self._node_relation(entry.parents[0])
            sections[SECTIONS.get(entry.resource_type, "nodes")][key] = shape
        sections["nodes"].update((n.unique_id, invocation.shape(n)) for n in extras.stranded_tests)
        for node in extras.disabled:
            sections["disabled"].setdefault(node.unique_id, []).append(invocation.shape(node))
        parents = {key: sorted(entry.parents) for key, entry in manifest.entries.items()}
        groups: dict[str, list[str]] = {}
        for key, shape in sections["nodes"].items():
            if shape["group"]:
                groups.setdefault(shape["group"], []).append(key)
        own = {"project_name": manifest.root.name, "adapter_type": invocation.dialect.name}
        self._write_json(
            "manifest.json",
            metadata=self._metadata("manifest/v12") | own,
            **sections,
            macros=self._macros(),
            docs=extras.docs,
            groups=extras.groups,
            selectors={selector["name"]: selector for selector in manifest.selectors},
            parent_map=parents,
            child_map=manifest.children,
            group_map=groups,
        )

    def _node_relation(self, unique_id: str) -> dict[str, Any]:
        model = self._invocation.shape(self._manifest.node(unique_id))
        names = {key: model.get(key) or "" for key in ("alias", "database", "relation_name")}
        return names | {"schema_name": model["schema"]}

    def _macros(self) -> dict[str, Any]:
        described = self._manifest.extras.macro_properties
        return {
            (key := f"macro.{package}.{name}"): {
                "name": name,
                "resource_type": "macro",
                "package_name": package,
                "path": macro.original_file_path,
                "original_file_path": macro.original_file_path,
                "unique_id": key,
                "macro_sql": macro.source,
                "depends_on": {"macros": []},
                **described.get(key, {}),
            }
            for package, macros in self._manifest.macros.items()
            for name, macro in macros.items()
        }

    def write_results(self, results: list[Result], seconds: float, arguments: Any) -> None:
        rows = [result.summary() | self._compilation(result) for result in results]
        metadata = self._metadata("run-results/v6")
        self._write_json(
            "run_results.json",
            metadata=metadata,
            results=rows,
            elapsed_time=seconds,
            args=arguments,
        )

    def _compilation(self, result: Result) -> dict[str, Any]:
        is_node = result.unique_id in self._manifest.entries
        shape = self._invocation.shape(self._manifest.node(result.unique_id)) if is_node else {}
        return {
            "compiled": result.compiled_code is not None,
            "compiled_code": result.compiled_code,
            "relation_name": shape.get("relation_name"),
        }

    def write_freshness(self, results: list[Result], seconds: float) -> None:
        kept = ("unique_id", "status", "adapter_response", "timing", "thread_id", "execution_time")
        rows = [
            {key: getattr(result, key) for key in kept} | result.freshness
            if result.freshness
            else {"unique_id": result.unique_id, "error": result.message, "status": "runtime error"}
            for result in results
            if result.unique_id.startswith("source.")
        ]
        metadata = self._metadata("sources/v3")
        self._write_json("sources.json", metadata=metadata, results=rows, elapsed_time=seconds)

    def _metadata(self, schema: str) -> dict[str, Any]:
        return {
            "dbt_schema_version": f"https://schemas.getdbt.com/dbt/{schema}.json",
            "dbt_version": DBT_VERSION,
            "generated_at": timestamp(datetime.now(UTC)),
            "invocation_id": self._invocation.id,
            "invocation_started_at": timestamp(self._invocation.started_at),
            "env": custom_environment(self._invocation),
        }

    def _write_json(self, name: str, **content: Any) -> None:
        if self._with_json:
            self._write(self._folder / name, msgspec.json.encode(content, enc_hook=str).decode())

    def _write(self, path: Path, text: str) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(scrub(text).encode())
