"""The parsed project: a slim index, and records that are decoded when asked for."""

from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import Any

from msgspec import Raw, Struct, msgpack

from airflow_sqlbuild.errors import ProjectError, did_you_mean
from airflow_sqlbuild.manifest.graph import inverted
from airflow_sqlbuild.manifest.inputs import Read
from airflow_sqlbuild.manifest.nodes import REFABLE, TESTS, Entry, Macro, Node, Package
from airflow_sqlbuild.manifest.records import Records
from airflow_sqlbuild.manifest.values import revive


class Stored(Struct, kw_only=True):
    """A manifest as the cache holds it."""

    # The root project comes first.
    packages: list[Package]
    entries: list[Entry]
    # Pages of records, in the order of the entries.
    pages: list[bytes]
    macros: Raw
    extras: Raw
    selectors: list[dict[str, Any]]
    warnings: list[str]
    # True if YAML read a var that only a task knows, so a run with another value parses again.
    needs_late_vars: bool


class Extras(Struct, kw_only=True):
    """What few commands need."""

    disabled: list[Node] = []
    # Tests whose parent is disabled or missing. They never run, but dbt lists them as nodes.
    stranded_tests: list[Node] = []
    docs: dict[str, dict[str, Any]] = {}
    groups: dict[str, dict[str, Any]] = {}
    macro_properties: dict[str, dict[str, Any]] = {}


def pack(value: Any) -> Raw:
    return Raw(msgpack.encode(value))


class Names:
    """Finds the node that a `ref`, `source`, `function` or `metric` call means."""

    def __init__(self, entries: Iterable[Entry], root: Package) -> None:
        self._root = root
        self._by_name: dict[tuple[str, str], list[Entry]] = defaultdict(list)
        for entry in (entry for entry in entries if entry.resource_type not in TESTS):
            kind = "ref" if entry.resource_type in REFABLE else entry.resource_type
            name = f"{entry.fqn[-2]}.{entry.name}" if kind == "source" else entry.name
            self._by_name[kind, name].append(entry)

    def has(self, kind: str, name: str) -> bool:
        return (kind, name) in self._by_name

    def find(
        self, kind: str, name: str, asker: str, package: str | None = None, version: Any = None
    ) -> Entry | None:
        found = [
            entry
            for entry in self._by_name.get((kind, name), ())
            if (entry.is_latest if version is None else entry.version == str(version))
            and package in (None, entry.package_name)
        ]
        if len(found) < 2:
            return found[0] if found else None
        preferred = [self._root.name, asker]
        if self._root.flags.get("require_ref_searches_node_package_before_root"):
            preferred.reverse()
        for owner in preferred:
            for entry in found:
                if entry.package_name == owner:
                    return entry
        owners = " and ".join(entry.package_name for entry in found)
        raise ProjectError(f"{name!r} is defined in both {owners}. Name the package as well.")

    def require(
        self, kind: str, name: str, asker: str, package: str | None = None, version: Any = None
    ) -> Entry:
        if entry := self.find(kind, name, asker, package, version):
            return entry
        what = "model, seed or snapshot" if kind == "ref" else kind.replace("_", " ")
        where = f" in package {package!r}" if package else ""
        which = f" with version {version}" if version is not None else ""
        others = [other for of_kind, other in self._by_name if of_kind == kind and other != name]
        advice = did_you_mean(name, others, "Check the name, or add what is missing.")
        raise ProjectError(f"no {what}{where} is named {name!r}{which}.{advice}")


class Manifest:
    def __init__(self, stored: Stored, project_dir: Path, reads: list[Read], digest: str) -> None:
        self.reads = reads
        # Of the project's files, wherever they lie.
        self.digest = digest
        self.project_dir = project_dir
        self.entries = {entry.unique_id: entry for entry in stored.entries}
        self.packages = {package.name: package for package in stored.packages}
        self.root = stored.packages[0]
        self.selectors, self.warnings = stored.selectors, stored.warnings
        self.needs_late_vars = stored.needs_late_vars
        self._records = Records(stored.pages)
        self._places = {key: index for index, key in enumerate(self.entries)}
        self._stored = stored
        for package in stored.packages:
            package.vars = revive(package.vars)

    def node(self, unique_id: str) -> Node:
        """Decode a fresh copy, which the caller is free to change."""
        return self._records[self._places[unique_id]]

    def hooks(self, when: str) -> list[Entry]:
        """Return the `on-run-start` or `on-run-end` hooks, in running order."""
        return [entry for entry in self._operations if when in entry.tags]

    @cached_property
    def _operations(self) -> list[Entry]:
        return [entry for entry in self._stored.entries if entry.resource_type == "operation"]

    @cached_property
    def parents(self) -> dict[str, list[str]]:
        return {key: entry.parents for key, entry in self.entries.items()}

    @cached_property
    def children(self) -> dict[str, list[str]]:
        return inverted(self.parents)

    @cached_property
    def names(self) -> Names:
        return Names(self.entries.values(), self.root)

    @cached_property
    def macros(self) -> dict[str, dict[str, Macro]]:
        """Macros by package, then by name."""
        return msgpack.decode(self._stored.macros, type=dict[str, dict[str, Macro]])

    @cached_property
    def extras(self) -> Extras:
        return msgpack.decode(self._stored.extras, type=Extras)
