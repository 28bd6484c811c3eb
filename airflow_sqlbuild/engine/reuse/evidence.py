"""Evidence of what a relation holds, taken from the relation itself.

It doesn't rest on who wrote the rows, so a run without reuse, dbt, or a person with psql can't
leave it out of date.
"""

from weakref import WeakKeyDictionary

from airflow_sqlbuild.engine.reuse.purity import Unsure, reads_of
from airflow_sqlbuild.manifest.inputs import digest
from airflow_sqlbuild.manifest.nodes import Node
from airflow_sqlbuild.templating.invocation import Invocation
from airflow_sqlbuild.templating.scope import Scope
from airflow_sqlbuild.warehouses.relation import Relation

TRUSTED_FIELD = "every_write_moves_loaded_at"
_SEEN: WeakKeyDictionary[Invocation, dict[str, str]] = WeakKeyDictionary()


class Evidence:
    """Each table is scanned once in an invocation, until something there may have written it."""

    def __init__(self, scope: Scope, fresh: bool = False) -> None:
        self._scope, self._warehouse = scope, scope.warehouse
        self._seen = {} if fresh else _SEEN.setdefault(scope.invocation, {})

    def forget(self, relation: Relation | None = None) -> None:
        if relation:
            self._seen.pop(relation.render().lower(), None)
        else:
            self._seen.clear()

    def of_input(self, node: Node) -> str:
        relation = self._scope.invocation.relation(node)
        field = node.config.get("loaded_at_field")
        if field and node.config["meta"].get(TRUSTED_FIELD) is True:
            latest = self._warehouse.query(f"select count(*), max({field}) from {relation}")
            return digest([self._shape(relation), latest])
        return self._through_views(relation, ())

    def of_itself(self, relation: Relation) -> str | None:
        """Return evidence of the relation alone, or None if there is no such relation."""
        if not (found := self.find(relation)):
            return None
        if found.is_view:
            return digest(self._warehouse.view_query(found))
        return self._of_table(found)

    def find(self, relation: Relation) -> Relation | None:
        found = self._warehouse.relations(relation)
        return found[0].quote(True, True, True) if found else None

    def _through_views(self, relation: Relation, above: tuple[Relation, ...]) -> str:
        if relation.external:
            return self._of_table(relation)
        if not (found := self.find(relation)) or found in above:
            raise Unsure(f"{relation} gives no sign of whether it has changed")
        if not found.is_view:
            return self._of_table(found)
        query = self._warehouse.view_query(found)
        try:
            reads = reads_of(query, self._scope.invocation.dialect.name)
        except Unsure as doubt:
            raise Unsure(f"it reads the view {found.name}, and {doubt}") from None
        return digest([query, [self._through_views(r, (*above, found)) for r in reads.relations]])

    def _of_table(self, table: Relation) -> str:
        key = table.render().lower()
        if (known := self._seen.get(key)) is None:
            known = self._seen[key] = digest([self._shape(table), self._warehouse.signature(table)])
        return known

    def _shape(self, relation: Relation) -> list[tuple[str, str]]:
        return [(column.name, column.exact_type) for column in self._warehouse.columns(relation)]
