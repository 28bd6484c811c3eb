"""The warehouse's record of what each node was last built from."""

import json
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime

from airflow_sqlbuild.engine.reuse.evidence import Evidence
from airflow_sqlbuild.manifest.nodes import REFABLE, Node
from airflow_sqlbuild.templating.scope import Scope
from airflow_sqlbuild.warehouses.relation import Relation
from airflow_sqlbuild.warehouses.sqltext import literal


@dataclass
class Record:
    """What a node was built from. Each part is a digest."""

    sql: str = ""
    config: str = ""
    # By name. None if we couldn't tell, so that it never matches.
    inputs: dict[str, str] | None = None
    relation: str | None = None
    # All that the analysis of its SQL rested on, if that raised no doubt.
    analysed: str = ""
    # Why the build is not one to reuse, if only building it showed that.
    doubt: str = ""
    at: str = field(default_factory=lambda: datetime.now(UTC).isoformat())


class Ledger:
    """The table of records beside a node or, for a test, beside its first parent."""

    def __init__(self, scope: Scope) -> None:
        invocation, node = scope.invocation, scope.record
        homes = [node] if node.resource_type in REFABLE else parents_read(scope, node)
        # From the manifest, as a deferred parent's schema is another environment's.
        own = (invocation.manifest.node(n.unique_id) for n in homes if n.resource_type in REFABLE)
        home = next(map(invocation.relation, own), None)
        usual = Relation(
            invocation.database, invocation.inputs.target.schema, None, None, invocation.quoting
        )
        self.table = (home or usual).replace_path(identifier="_sqlbuild_builds")
        self._warehouse, self._key = scope.warehouse, literal(node.unique_id)
        self._evidence = Evidence(scope)

    def create(self) -> None:
        self._warehouse.ensure_table(self.table, "node text, record text")

    def read(self) -> Record | None:
        if not self._evidence.find_once(self.table):
            return None
        rows = self._warehouse.query(f"select record from {self.table} where node = {self._key}")
        return Record(**json.loads(rows[0][0])) if len(rows) == 1 else None

    def write(self, record: Record | None) -> None:
        sql = f"delete from {self.table} where node = {self._key}"
        if record:
            text = literal(json.dumps(asdict(record)))
            sql += f"; insert into {self.table} values ({self._key}, {text})"
        self._warehouse.execute(sql)


def parents_read(scope: Scope, node: Node) -> list[Node]:
    found: dict[str, Node] = {}
    for parent in map(scope.invocation.node, node.parents):
        read = parents_read(scope, parent) if parent.is_ephemeral else [parent]
        found |= {each.unique_id: each for each in read}
    return list(found.values())
