"""One invocation: what all the nodes of a parse or a run have in common."""

import threading
from collections.abc import Callable, Iterable, Mapping
from datetime import UTC, datetime
from functools import cached_property
from typing import Any
from uuid import uuid4

from airflow_sqlbuild.errors import ProjectError
from airflow_sqlbuild.logs import log
from airflow_sqlbuild.manifest.inputs import DEFAULT_FLAGS, Inputs, Interval, digest
from airflow_sqlbuild.manifest.manifest import Manifest
from airflow_sqlbuild.manifest.nodes import REFABLE, Node, Package
from airflow_sqlbuild.manifest.shapes import as_dict
from airflow_sqlbuild.templating.functions import MISSING, Lookup
from airflow_sqlbuild.templating.graph import Graph
from airflow_sqlbuild.templating.namespace import Namespace
from airflow_sqlbuild.warehouses import dialect_named
from airflow_sqlbuild.warehouses.relation import ALL, Relation

_TARGET_KEYS = ("name", "type", "schema", "database", "threads", "profile_name")


class LateName:
    """The connection's database while parsing. Only using it as text looks the connection up."""

    def __init__(self, invocation: "Invocation") -> None:
        self._invocation = invocation

    def __str__(self) -> str:
        return str(self._invocation.read("target", "database"))

    def __eq__(self, other: object) -> bool:
        return str(self) == str(other)

    def __hash__(self) -> int:
        return hash(str(self))

    def __add__(self, other: str) -> str:
        return str(self) + other

    def __radd__(self, other: str) -> str:
        return other + str(self)

    def __contains__(self, part: str) -> bool:
        return part in str(self)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not hasattr(str, name):
            raise AttributeError(name)
        return getattr(str(self), name)


class Invocation:
    # Set by whoever starts the invocation, as each becomes known.
    packages: Mapping[str, Package]
    root: Package
    namespace: Namespace
    manifest: Manifest
    # Like `manifest.node`, but with any config that depends on the run worked out again.
    node: Callable[[str], Node]

    def __init__(
        self, inputs: Inputs, id: str | None = None, started_at: datetime | None = None
    ) -> None:
        self.inputs = inputs
        self.dialect = dialect_named(inputs.target.type)
        self.id = id or str(uuid4())
        self.started_at = started_at or datetime.now(UTC)
        self.vars = dict(inputs.vars)
        self.interval: Interval | None = None
        # What templates see as `airflow`. The command line knows only the times.
        moments = ("logical_date", "data_interval_start", "data_interval_end")
        self.airflow: dict[str, Any] = dict.fromkeys(moments, self.started_at)
        self.selected: Iterable[str] = ()
        self.reads: dict[tuple[str, str], str] = {}
        self.graph = Graph(self)
        self.target = Lookup(self._target_field, _TARGET_KEYS)
        self.flags = Lookup(self._flag, DEFAULT_FLAGS)
        self.ensured_schemas: set[Relation] = set()
        self.lock = threading.RLock()

    def read(self, kind: str, name: str) -> Any:
        """Read an environment variable, flag or target field, noting it for the cache."""
        value = self.inputs.read(kind, name)
        if (kind, name) not in self.reads:
            self.reads[kind, name] = digest(value)
        return value

    def _target_field(self, name: str) -> Any:
        return MISSING if (value := self.read("target", name)) is None else value

    def _flag(self, name: str) -> Any:
        known = name in DEFAULT_FLAGS or name in self.inputs.flags
        return self.read("flag", name) if known else MISSING

    def warn(self, message: str) -> None:
        if self.inputs.flags.get("WARN_ERROR"):
            raise ProjectError(message)
        log.warning("%s", message)

    def vars_for(self, package: str) -> dict[str, Any]:
        """Passed vars beat the root project's, which beat the package's own."""
        merged: dict[str, Any] = {}
        for owner in (self.packages[package], self.root):
            scoped = owner.vars.get(package)
            merged |= owner.vars | (scoped if isinstance(scoped, dict) else {})
        return merged | self.vars

    @property
    def database(self) -> Any:
        return self.inputs.target.get("database") if hasattr(self, "manifest") else LateName(self)

    def relation(self, node: Node) -> Relation:
        external = None
        if node.resource_type == "source":
            external = node.config.get("external_location") if self.dialect.reads_files else None
            name, policy = node.properties["identifier"], ALL.updated(node.properties["quoting"])
        else:
            name, policy = node.alias, self.quoting.updated(node.config.get("quoting"))
        return Relation(
            node.database or self.database, node.schema, name, None, policy, ALL, external
        )

    @cached_property
    def quoting(self) -> Any:
        return ALL.updated(self.root.quoting)

    def shape(self, node: Node) -> dict[str, Any]:
        """Return a node as templates and artifacts see it."""
        is_stored = node.config.get("store_failures") or node.config.get("store_failures_as")
        is_relation = node.resource_type in (*REFABLE, "source") or is_stored
        name = self.relation(node).render() if is_relation and not node.is_ephemeral else None
        return as_dict(node, self.inputs.project_dir, node.database or self.database, name)
