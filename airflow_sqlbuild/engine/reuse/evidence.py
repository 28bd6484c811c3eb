"""Evidence of what a relation holds, taken from the relation itself.

It doesn't rest on who wrote the rows, so a run without reuse, dbt, or a person with psql can't
leave it out of date.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast
from weakref import WeakKeyDictionary

from airflow_sqlbuild.engine.reuse.purity import Unsure, reads_of
from airflow_sqlbuild.manifest.inputs import digest
from airflow_sqlbuild.manifest.nodes import Node
from airflow_sqlbuild.templating.invocation import Invocation
from airflow_sqlbuild.templating.scope import Scope
from airflow_sqlbuild.warehouses.relation import Relation

TRUSTED_FIELD = "every_write_moves_loaded_at"
Answer = TypeVar("Answer")
Trusted = list[tuple[Relation, str]]
_SEEN: WeakKeyDictionary[Invocation, dict[str, dict[str, Any]]] = WeakKeyDictionary()


def _trusted(scope: Scope, node: Node) -> Trusted:
    """Find the sources at or behind a node whose `loaded_at_field` moves with every write."""
    invocation, entries = scope.invocation, scope.invocation.manifest.entries
    keys = [node.unique_id]
    for key in keys:
        if entries[key].materialized in ("view", "ephemeral"):
            keys += [parent for parent in entries[key].parents if parent not in keys]
    return [
        (invocation.relation(source), source.config["loaded_at_field"])
        for source in (invocation.node(key) for key in keys if key.startswith("source."))
        if source.config.get("loaded_at_field") and source.config["meta"].get(TRUSTED_FIELD) is True
    ]


def _name(relation: Relation) -> str:
    """The same however the project quotes or qualifies the relation."""
    return str(relation.name).lower()


class Evidence:
    """Each relation is examined once in an invocation, unless that goes on to write it."""

    def __init__(self, scope: Scope, fresh: bool = False) -> None:
        self._scope, self._warehouse = scope, scope.warehouse
        self._seen = {} if fresh else _SEEN.setdefault(scope.invocation, {})

    def forget(self, relation: Relation | None = None) -> None:
        if relation:
            self._seen.pop(_name(relation), None)
        else:
            self._seen.clear()

    def of_input(self, node: Node) -> str:
        return self._through_views(
            self._scope.invocation.relation(node), _trusted(self._scope, node)
        )

    def of_itself(self, relation: Relation) -> str | None:
        """Return evidence of the relation alone, or None if there is no such relation."""
        if not (found := self._find(relation)):
            return None
        if found.is_view:
            return digest(self._warehouse.view_query(found))
        return self._of_table(found)

    def find_once(self, relation: Relation) -> Relation | None:
        return self._once(relation, "kind", lambda: self._find(relation))

    def _find(self, relation: Relation) -> Relation | None:
        found = self._warehouse.relations(relation)
        return found[0].quote(True, True, True) if found else None

    def _through_views(
        self, relation: Relation, trusted: Trusted, above: tuple[Relation, ...] = ()
    ) -> str:
        found = relation if relation.external else self.find_once(relation)
        if not found or found in above:
            raise Unsure(f"{relation} gives no sign of whether it has changed")
        if field := next((field for source, field in trusted if source in (relation, found)), None):
            return self._of_trusted(found, field)
        if found.external or not found.is_view:
            return self._of_table(found)
        query = self._once(found, "query", lambda: self._warehouse.view_query(found))
        try:
            reads = reads_of(query, self._scope.invocation.dialect.name)
        except Unsure as doubt:
            raise Unsure(f"it reads the view {found.name}, and {doubt}") from None
        below = [self._through_views(read, trusted, (*above, found)) for read in reads.relations]
        return digest([query, below])

    def _of_trusted(self, source: Relation, field: str) -> str:
        def look() -> str:
            rows = self._warehouse.query(f"select count(*), max({field}) from {source}")
            return digest([self._shape(source), rows])

        return look() if source.is_view else self._once(source, f"latest {field}", look)

    def _of_table(self, table: Relation) -> str:
        return self._once(
            table, "rows", lambda: digest([self._shape(table), self._warehouse.signature(table)])
        )

    def _once(self, relation: Relation, question: str, look: Callable[[], Answer]) -> Answer:
        # Taken before looking, so that an answer is lost if the relation is forgotten meanwhile.
        answers = self._seen.setdefault(_name(relation), {})
        if (known := answers.get(key := f"{question} {relation.render()}")) is None:
            known = answers[key] = look()
        return cast(Answer, known)

    def _shape(self, relation: Relation) -> list[tuple[str, str]]:
        return [(column.name, column.exact_type) for column in self._warehouse.columns(relation)]
