"""A name in the warehouse, with the methods that dbt projects call on it."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any, NamedTuple

from airflow_sqlbuild.warehouses.sqltext import SPARE_ALIAS, quote


class Policy(NamedTuple):
    database: bool = True
    schema: bool = True
    identifier: bool = True

    def updated(self, changes: "Mapping[str, Any] | Policy | None") -> "Policy":
        if isinstance(changes, Policy):
            return changes
        given = {k: v for k, v in (changes or {}).items() if k in self._fields and v is not None}
        return self._replace(**given)


ALL = Policy()


@dataclass(frozen=True, eq=False, repr=False)
class Relation(Mapping[str, Any]):
    """Packages tell a relation from text with `is mapping` and `.get('metadata')`."""

    database: str | None = None
    schema: str | None = None
    identifier: str | None = None
    type: str | None = None
    quote_policy: Policy = ALL
    include_policy: Policy = ALL
    # What a query reads in place of the name: a file, or a table function.
    external: str | None = None
    # A condition that narrows what a query reads, for `--empty` and for microbatch windows.
    row_filter: str | None = None
    require_alias: bool = False

    Table = "table"
    View = "view"
    MaterializedView = "materialized_view"
    CTE = "cte"
    External = "external"
    Function = "function"
    quote_character = '"'

    @classmethod
    def create(
        cls,
        database: str | None = None,
        schema: str | None = None,
        identifier: str | None = None,
        type: str | None = None,
        **policies: Any,
    ) -> "Relation":
        return cls(database, schema, identifier, type).incorporate(**policies)

    @staticmethod
    def add_ephemeral_prefix(name: str) -> str:
        return f"__dbt__cte__{name}"

    @staticmethod
    def get_default_quote_policy() -> Policy:
        return ALL

    @property
    def name(self) -> str | None:
        return self.identifier

    table = name

    @property
    def path(self) -> dict[str, str | None]:
        return {"database": self.database, "schema": self.schema, "identifier": self.identifier}

    @property
    def is_table(self) -> bool:
        return self.type == "table"

    @property
    def is_view(self) -> bool:
        return self.type == "view"

    @property
    def is_materialized_view(self) -> bool:
        return self.type == "materialized_view"

    @property
    def is_cte(self) -> bool:
        return self.type == "cte"

    @property
    def can_be_renamed(self) -> bool:
        return self.is_table or self.is_view

    can_be_replaced = can_be_renamed

    def quoted(self, identifier: str) -> str:
        return quote(identifier)

    def quote(self, database: Any = None, schema: Any = None, identifier: Any = None) -> "Relation":
        changes = {"database": database, "schema": schema, "identifier": identifier}
        return self.incorporate(quote_policy=changes)

    def include(
        self, database: Any = None, schema: Any = None, identifier: Any = None
    ) -> "Relation":
        changes = {"database": database, "schema": schema, "identifier": identifier}
        return self.incorporate(include_policy=changes)

    def incorporate(self, **changes: Any) -> "Relation":
        return replace(
            self,
            **{key: name for key, name in changes.get("path", {}).items() if key in self.path},
            type=changes.get("type", self.type),
            quote_policy=self.quote_policy.updated(changes.get("quote_policy")),
            include_policy=self.include_policy.updated(changes.get("include_policy")),
        )

    def replace_path(self, **path: Any) -> "Relation":
        return replace(self, **path)

    def replace(self, **changes: Any) -> "Relation":
        return self.incorporate(**changes)

    def without_identifier(self) -> "Relation":
        return replace(self, identifier=None)

    def information_schema(self, view_name: str | None = None) -> "Relation":
        policy = Policy(self.quote_policy.database, False, False)
        return Relation(self.database, "INFORMATION_SCHEMA", view_name, "view", policy)

    def information_schema_only(self) -> "Relation":
        return self.information_schema()

    def matches(self, database: Any = None, schema: Any = None, identifier: Any = None) -> bool:
        pairs = zip((database, schema, identifier), self.path.values(), strict=True)
        return all(wanted in (None, own) for wanted, own in pairs)

    def relation_max_name_length(self) -> int:
        return 63

    def to_dict(self) -> dict[str, Any]:
        policies = {key: getattr(self, key)._asdict() for key in ("quote_policy", "include_policy")}
        return asdict(self) | policies | {"path": self.path}

    def render(self) -> str:
        if self.external:
            return self.external
        parts = zip(self.path.values(), self.include_policy, self.quote_policy, strict=True)
        # A database that parsing doesn't know yet is not text, and is left out.
        return ".".join(
            quote(part) if quoted else part
            for part, included, quoted in parts
            if included and isinstance(part, str)
        )

    def __str__(self) -> str:
        if self.row_filter is None:
            return self.render()
        alias = f" {SPARE_ALIAS} {quote(str(self.identifier))}" if self.require_alias else ""
        return f"(select * from {self.render()} where {self.row_filter}){alias}"

    def __repr__(self) -> str:
        return f"<Relation {self.render()}>"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Relation) and self.render() == other.render()

    def __hash__(self) -> int:
        return hash(self.render())

    def __getitem__(self, key: str) -> Any:
        return {**self.path, "type": self.type, "metadata": {"type": "Relation"}}[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self.path)

    def __len__(self) -> int:
        return 3
