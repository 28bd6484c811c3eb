"""The records that a parse produces."""

from typing import Any

from msgspec import Struct

Config = dict[str, Any]

TESTS = frozenset({"test", "unit_test"})
REFABLE = frozenset({"model", "seed", "snapshot"})
BUILDABLE = REFABLE | {"function"}
# A build reports a result for these, but has no work to do for them.
IDLE = frozenset({"exposure", "saved_query"})


class Entry(Struct, array_like=True, gc=False):
    """What selection and the DAG factory need of a node. Every task loads all of these."""

    unique_id: str
    resource_type: str
    name: str
    package_name: str
    original_file_path: str
    patch_path: str | None
    fqn: list[str]
    tags: list[str]
    parents: list[str]
    waits_for: list[str]
    materialized: str | None
    database: str | None
    schema: str
    alias: str
    version: str | None
    is_latest: bool
    description: str
    color: str | None
    continues_on_error: bool
    # A file with nothing in it. As in dbt, it never runs.
    is_blank: bool
    has_freshness: bool
    # The `airflow` and `cosmos` parts of the node's meta, if it has any.
    task_meta: dict[str, Any] | None

    @property
    def is_ephemeral(self) -> bool:
        return self.materialized == "ephemeral"


class Node(Struct, kw_only=True, omit_defaults=True):
    """A model, seed, test, source or any other resource, in full. Decoded on demand."""

    unique_id: str
    resource_type: str
    name: str
    package_name: str
    path: str
    original_file_path: str
    fqn: list[str]
    # Where messages point: a path from the root project, and the line where the node starts.
    file: str
    line: int = 1
    # None stands for the connection's database, which only a task knows.
    database: str | None = None
    schema: str = ""
    alias: str = ""
    config: Config = {}
    tags: list[str] = []
    raw_code: str = ""
    description: str = ""
    columns: dict[str, dict[str, Any]] = {}
    patch_path: str | None = None
    parents: list[str] = []
    # Order that dbt's graph lacks: a source waits for the seed that fills it.
    waits_for: list[str] = []
    macros: list[str] = []
    # Fields that only some resource types have, under dbt's names.
    properties: dict[str, Any] = {}
    # Set when `config()` may depend on the run: the layers beneath and above that call.
    config_layers: tuple[Config, list[Config]] | None = None
    # A digest of what rendering a model revealed, to tell whether an edit changes the graph.
    rendering: str = ""
    # A mistake that stops this node alone, when it runs.
    error: str | None = None

    @property
    def is_ephemeral(self) -> bool:
        return self.config.get("materialized") == "ephemeral"

    @property
    def has_freshness(self) -> bool:
        criteria = self.resource_type == "source" and self.config["freshness"]
        limits = (criteria[key] for key in ("warn_after", "error_after") if criteria)
        return any(limit.get("count") is not None for limit in limits)

    def set_code(self, file_text: str) -> None:
        self.raw_code = file_text.strip()
        self.line = 1 + file_text.count("\n", 0, len(file_text) - len(file_text.lstrip()))

    def entry(self) -> Entry:
        version, meta = self.properties.get("version"), self.config.get("meta") or {}
        return Entry(
            self.unique_id,
            self.resource_type,
            self.name,
            self.package_name,
            self.original_file_path,
            self.patch_path,
            self.fqn,
            self.tags,
            self.parents,
            self.waits_for,
            self.config.get("materialized"),
            self.database,
            self.schema,
            self.properties.get("identifier", self.alias),
            None if version is None else str(version),
            str(version) == str(self.properties.get("latest_version")),
            self.description,
            (self.config.get("docs") or {}).get("node_color"),
            self.config.get("on_error") == "continue",
            self.resource_type in ("model", "test") and not self.raw_code,
            self.has_freshness,
            {key: meta[key] for key in ("airflow", "cosmos") if key in meta} or None,
        )


class Macro(Struct, array_like=True, frozen=True):
    """A macro, generic test or materialization, as source. It compiles on its first call."""

    name: str
    package_name: str
    original_file_path: str
    file: str
    line: int
    source: str


class Package(Struct, kw_only=True):
    """The parts of a dbt_project.yml that still matter after parsing."""

    name: str
    folder: str
    version: str | None = None
    profile: str | None = None
    vars: dict[str, Any] = {}
    dispatch: dict[str, list[str]] = {}
    quoting: dict[str, bool] = {}
    flags: dict[str, Any] = {}
    query_comment: dict[str, Any] | None = None
    test_paths: list[str] = []
