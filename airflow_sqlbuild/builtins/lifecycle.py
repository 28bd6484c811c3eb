"""The steps that every materialization shares."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from uuid import uuid4

from airflow_sqlbuild.builtins.relations import check_name_length
from airflow_sqlbuild.manifest.nodes import REFABLE
from airflow_sqlbuild.templating.scope import Scope
from airflow_sqlbuild.warehouses.base import DropPolicy
from airflow_sqlbuild.warehouses.relation import Relation
from airflow_sqlbuild.warehouses.sqltext import quote


@dataclass
class Build:
    """One node's relation, from what stands there now to what will."""

    node: Scope
    relation: Relation
    existing: Relation | None
    replaced: bool = False

    def replace(self, create: Callable[[Relation], object]) -> None:
        """Have `create` make the relation anew, out of sight, and publish it."""
        indexes_first = self.node.invocation.dialect.renames_indexed_tables

        def create_indexed(stage: Relation) -> None:
            create(stage)
            if indexes_first and not stage.is_view:
                self.node.create_indexes(stage)
            _pass_gate(self.node, stage)
            if self.node.on_staged:
                self.node.on_staged()

        replace_relation(self.node, self.relation, self.existing, create_indexed)
        self.replaced = True

    def replace_with_query(self, sql: str) -> None:
        node = self.node
        if self.relation.is_view:
            self.replace(lambda stage: node.execute_main(node.get_create_view_as_sql(stage, sql)))
        else:
            create = node.get_create_table_as_sql
            self.replace(lambda stage: node.execute_main(create(False, stage, sql)))


@contextmanager
def lifecycle(node: Scope, kind: str) -> Iterator[Build]:
    """Wrap a build in its hooks, grants and docs, all in one transaction."""
    check_name_length(node, node.this.identifier)
    node.may_commit_early = not (node.warehouse.in_transaction or node["pre_hooks"])
    node.run_hooks(node["pre_hooks"], inside_transaction=False)
    node.warehouse.begin()
    node.run_hooks(node["pre_hooks"], inside_transaction=True)
    node.warehouse.begin()  # a hook may have committed
    build = Build(node, node.this.incorporate(type=kind), node.load_cached_relation(node.this))
    yield build
    _pass_gate(node, build.relation)
    if kind != "function":
        _describe(node, build)
    if node.on_written:
        node.on_written()
    node.journal.record("data")
    finish(node)


def _pass_gate(node: Scope, new_data: Relation) -> None:
    if node.gate and node.gate(new_data):
        node.gate, node.warehouse.holds_commits = None, False
        for change in node.after_gate:
            change()


def _describe(node: Scope, build: Build) -> None:
    revoke = node.should_revoke(build.existing, full_refresh_mode=build.replaced)
    node.apply_grants(build.relation, node.config["grants"], should_revoke=revoke)
    node.persist_docs(build.relation, node["model"])
    indexes_last = not node.invocation.dialect.renames_indexed_tables
    if indexes_last and build.replaced and build.relation.is_table:
        node.create_indexes(build.relation)
    if name := node.record.properties.get("latest_version_pointer_alias"):
        pointer = build.relation.replace_path(identifier=name, type="view")
        sql = f"select * from {build.relation}"
        existing = node.load_cached_relation(pointer)
        replace_relation(
            node, pointer, existing, lambda s: node.execute(f"create view {s} as {sql}")
        )


def finish(node: Scope) -> None:
    """Do what follows the data. A retry starts here if an earlier try committed the data."""
    node.run_hooks(node["post_hooks"], inside_transaction=True)
    node.warehouse.commit()
    node.run_hooks(node["post_hooks"], inside_transaction=False)


def replace_relation(
    node: Scope, relation: Relation, existing: Relation | None, create: Callable[[Relation], object]
) -> None:
    if existing is None:
        create(relation)  # nobody sees it before the commit
        return
    # A name that is nobody else's, so nothing has to be dropped to make way for it.
    mark = uuid4().hex[:8]
    stage = node.make_intermediate_relation(relation, f"__sqlbuild_{mark}")
    constraints = _named_keys(node) if relation.is_table else []
    node.constraint_suffix = f"_{mark}" if constraints else ""
    create(stage)
    node.warehouse.publish(stage, existing, drop_policy(node))
    for name in constraints:
        node.execute(f"alter table {relation} rename constraint {name}_{mark} to {name}")
    if existing.identifier != relation.identifier and relation.quote_policy.identifier:
        node.execute(f"alter {relation.type} {existing} rename to {quote(str(relation.name))}")


def _named_keys(node: Scope) -> list[str]:
    enforced = (node.config.get("contract") or {}).get("enforced")
    if not enforced or not node.invocation.dialect.shares_constraint_names:
        return []
    owners = [node.record.properties, *node.record.columns.values()]
    constraints = [each for owner in owners for each in owner.get("constraints", [])]
    return [c["name"] for c in constraints if c.get("name") and c["type"] in KEY_CONSTRAINTS]


KEY_CONSTRAINTS = ("primary_key", "unique")


def drop_policy(node: Scope) -> DropPolicy:
    def is_ours(schema: str, name: str) -> bool:
        manifest, quoting = node.invocation.manifest, node.invocation.quoting
        fold = node.invocation.dialect.ignores_case or not (quoting.schema and quoting.identifier)
        spelt = str.lower if fold else str
        for entry in manifest.entries.values():
            is_built = entry.resource_type in (*REFABLE, "test") and not entry.is_ephemeral
            if is_built and spelt(entry.schema) == spelt(schema):
                pointer = entry.version and manifest.node(entry.unique_id).properties.get(
                    "latest_version_pointer_alias"
                )
                if spelt(name) in (spelt(entry.alias), spelt(pointer or entry.alias)):
                    return True
        return False

    return DropPolicy(is_ours, bool(node.config.get("drop_dependents")))
