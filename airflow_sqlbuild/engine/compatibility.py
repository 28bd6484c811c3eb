"""What someone moving from dbt should know about their own project. Opens no warehouse."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from airflow_sqlbuild.builtins.keys import key_parts
from airflow_sqlbuild.builtins.seeds.loading import Seed
from airflow_sqlbuild.errors import SqlBuildError
from airflow_sqlbuild.manifest.nodes import Node
from airflow_sqlbuild.templating.adapter import Adapter
from airflow_sqlbuild.templating.invocation import Invocation
from airflow_sqlbuild.templating.scope import Scope

_ADAPTER_CALL = re.compile(r"(?<![\w.])adapter\.(\w+)\(")
_SHOWN_NAMES = 5


class Findings:
    def __init__(self, invocation: Invocation, output: dict[str, Any]) -> None:
        self._invocation = invocation
        manifest = invocation.manifest
        nodes = [manifest.node(key) for key in manifest.entries]
        self.blockers = [node.error for node in nodes if node.error]
        self.warnings = [text for text in manifest.warnings if text not in self.blockers]
        for key in filter(output.get, invocation.dialect.unsupported_profile_keys):
            self.blockers.append(f"profiles.yml: the setting {key!r} is not supported.")
        self.blockers += self._missing_adapter_methods(nodes)
        affected = defaultdict(list)
        for node in nodes:
            for difference in () if node.error else self._differences(node):
                affected[difference].append(node.name)
        self.differences = [f"{text} ({_some(names)})" for text, names in affected.items()]

    def _missing_adapter_methods(self, nodes: list[Node]) -> Iterator[str]:
        """Only the root project is searched: packages carry code for many other warehouses."""
        root, dialect = self._invocation.root.name, self._invocation.dialect.name
        sources = [(n.file, n.line, n.raw_code) for n in nodes if n.package_name == root]
        for macro in self._invocation.manifest.macros[root].values():
            if macro.name.rpartition("__")[0] in ("", "default", dialect):
                sources.append((macro.file, macro.line, macro.source))
        for file, first, text in sources:
            for call in _ADAPTER_CALL.finditer(text):
                if not hasattr(Adapter, call[1]):
                    line = first + text.count("\n", 0, call.start())
                    yield f"{file}:{line}: adapter.{call[1]} is not supported."

    def _differences(self, node: Node) -> Iterator[str]:
        config, kind = node.config, node.config.get("materialized")
        if kind == "seed":
            yield from self._seed_differences(node)
        if kind == "snapshot":
            yield "A snapshot fails on duplicate or NULL keys, where dbt writes them."
        if kind == "incremental":
            yield "An incremental model fails rather than round or cut values of a retyped column."
            strategy, parts = config["incremental_strategy"], key_parts(config["unique_key"])
            if strategy == "microbatch":
                yield "A microbatch replaces its whole window, and fails on rows outside it."
            if parts:
                yield "NULL parts of a unique_key match each other; a wholly NULL key is refused."
            if parts and strategy == "merge":
                yield "A merge fails on duplicate keys in the new data."
        if node.waits_for and node.resource_type == "source":
            yield "A source waits for the seed that fills it."
        elif node.waits_for:
            yield "A node that reads an earlier one without ref() waits for it."
        if "on-run-start" in node.tags:
            yield "In Airflow, a failed start hook blocks every node."
        if node.resource_type == "model" and not node.is_ephemeral:
            yield "A rebuild keeps dependent views, and fails rather than drop someone else's."

    def _seed_differences(self, node: Node) -> Iterator[str]:
        try:
            seed = Seed(Scope(self._invocation, node))
            for _ in seed.rows():
                pass
        except SqlBuildError as error:
            self.blockers.append(str(error.at(node.file)))
            return
        if not node.config["delimiter"] and seed.file.delimiter != ",":
            yield f"A seed is split at {seed.file.delimiter!r}, where dbt would see one column."
        for column in seed.columns:
            if column.differs_from_dbt:
                yield f"The seed column {column.name!r} is {column.sql_type}, to keep its values."


def _some(names: list[str]) -> str:
    more = f" and {len(names) - _SHOWN_NAMES} more" if len(names) > _SHOWN_NAMES else ""
    return ", ".join(names[:_SHOWN_NAMES]) + more
