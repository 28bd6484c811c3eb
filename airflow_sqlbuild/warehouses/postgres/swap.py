"""Replacing or altering a Postgres relation while keeping what depends on it.

Postgres ties a view to the table it was made from, not to its name, so a plain swap either
fails or, with CASCADE, drops the view. All of this runs in the node's transaction.
"""

import random
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple
from uuid import uuid4

from airflow_sqlbuild.errors import ProjectError, TransientError, WarehouseError
from airflow_sqlbuild.logs import log
from airflow_sqlbuild.warehouses.base import DropPolicy, Row, Warehouse
from airflow_sqlbuild.warehouses.postgres import catalog
from airflow_sqlbuild.warehouses.relation import Relation
from airflow_sqlbuild.warehouses.sqltext import literal, quote

LOCK_PATIENCE_SECONDS = 900
_KINDS = {"v": "view", "m": "materialized view", "f": "foreign table"}
_LOCK_LOST = ("55P03", "40P01")
_STILL_NEEDED = "2BP01"


class Member(NamedTuple):
    """The relation being changed, or a view above it."""

    oid: int
    schema: str
    name: str
    relkind: str
    owner: str
    we_own: bool
    is_direct: bool
    has_row_security: bool

    @property
    def kind(self) -> str:
        return _KINDS.get(self.relkind, "table")

    @property
    def sql(self) -> str:
        return f"{quote(self.schema)}.{quote(self.name)}"

    @property
    def label(self) -> str:
        return f"the {self.kind} {self.schema}.{self.name}"


def attempt(warehouse: Warehouse, action: Callable[[], object]) -> WarehouseError | None:
    """Try something under a savepoint. If Postgres refuses it, undo it and return the reason."""
    warehouse.execute("savepoint sqlbuild_attempt")
    try:
        action()
    except TransientError:
        raise
    except WarehouseError as error:
        warehouse.execute("rollback to sqlbuild_attempt; release sqlbuild_attempt")
        return error
    warehouse.execute("release sqlbuild_attempt")
    return None


class Swap:
    def __init__(self, warehouse: Warehouse, relation: Relation, policy: DropPolicy) -> None:
        self._warehouse = warehouse
        self._run = warehouse.execute
        self._relation = relation
        self._policy = policy
        self._carried_policies: dict[str, str] = {}

    def replace_with(self, stage: Relation) -> dict[str, str]:
        """Swap `stage` in. Return the row security policies carried over, with their table."""
        self._under_locks(partial(self._replace, stage))
        return self._carried_policies

    def alter(self, change: Callable[[], object]) -> None:
        def step() -> None:
            failure = attempt(self._warehouse, change)
            if failure and not (self._views and all(view.we_own for view in self._views)):
                raise failure  # Postgres names the view that stands in the way
            if failure:
                with self._views_set_aside(self._definitions()):
                    change()

        self._under_locks(step)

    def _under_locks(self, step: Callable[[], None]) -> None:
        """Readers lock outer views first, so we do too, and back off before Postgres's deadlock
        check (one second by default) could pick a reader as its victim."""
        deadline = time.monotonic() + LOCK_PATIENCE_SECONDS
        timeout = self._warehouse.query("savepoint sqlbuild_swap; show lock_timeout")[0][0]
        for tries in range(1_000_000):
            try:
                if self._lock_family(min(100 + 50 * tries, 500)):
                    step()
                    break
            except TransientError as error:
                if error.code not in _LOCK_LOST:
                    raise
                if time.monotonic() > deadline:
                    error.message = f"others kept {self._relation} locked for too long."
                    raise
            self._run("rollback to sqlbuild_swap")
            if tries == 5:
                log.info("Waiting for other queries to let go of %s.", self._relation)
            time.sleep(random.uniform(0, min(0.05 * (tries + 1), 1)))
        self._run(f"release sqlbuild_swap; set local lock_timeout = {literal(timeout)}")

    def _lock_family(self, milliseconds: int) -> bool:
        """Take the locks, and tell whether the family stayed the same while we did."""
        find = catalog.family_sql(self._relation)
        family = [Member(*row) for row in self._warehouse.query(find)]
        if not family:
            raise TransientError(f"{self._relation} was dropped while it was being rebuilt.")
        self._target, *self._views = family
        # LOCK TABLE on a view would also lock everything beneath it. This changes nothing.
        locks = [
            f"alter table {member.sql} owner to {quote(member.owner)}"
            for member in reversed(family)
            if member.we_own
        ]
        try:
            script = "; ".join([f"set local lock_timeout = {milliseconds}", *locks, find])
            return self._warehouse.query(script) == family
        except WarehouseError as error:
            if error.code != "42P01":  # a view went away while we waited for it
                raise
            return False

    def _replace(self, stage: Relation) -> None:
        target = self._target
        if not all(view.we_own for view in self._views):
            self._replace_in_place(stage)
            return
        old = f"_sqlbuild_old_{uuid4().hex}"
        rename_old = f"alter table {target.sql} rename to {old}"
        rename_new = f"alter table {stage} rename to {quote(target.name)}"
        drop_old = f"drop {target.kind} {quote(target.schema)}.{old}"
        carried = self._carried_over(stage)
        definitions = self._definitions()
        direct = [view for view in self._views if view.is_direct]
        if all(view.relkind == "v" for view in direct):
            repoint = [f"create or replace view {v.sql} {definitions[v.oid]}" for v in direct]
            script = ";\n".join([rename_old, rename_new, *repoint, drop_old, *carried])
            if not attempt(self._warehouse, partial(self._run, script)):
                return
        with self._referrers_set_aside(), self._views_set_aside(definitions):
            self._drop(target)
            self._run(rename_new)
            for statement in carried:
                failure = attempt(self._warehouse, partial(self._run, statement))
                if failure and not statement.startswith("grant"):
                    raise ProjectError(
                        f"the row-level security of {self._relation} doesn't fit its new shape "
                        f"({failure.message}), so nothing was changed. Alter or drop the policy "
                        f"first: {statement}"
                    )

    def _carried_over(self, stage: Relation) -> list[str]:
        """Return row security, and the grants that other owners' views need in order to work."""
        statements = []
        if self._target.has_row_security:
            if not stage.is_table:
                raise ProjectError(
                    f"{self._relation} has row-level security, which a {stage.type} can't keep. "
                    "Keep it a table, or drop the table yourself first."
                )
            rules = self._read(catalog.ROW_SECURITY, oid=self._target.oid)
            self._carried_policies = {name: self._target.sql for name, _ in rules if name}
            statements += [statement for _, statement in rules]
        if owners := {view.owner for view in self._views if view.is_direct} - {self._target.owner}:
            needed = "select pg_has_role(owner, %s::oid, 'usage') from unnest(%s::name[]) owner"
            for grantee, grant in self._read(catalog.GRANTS, oid=self._target.oid):
                if not grantee or (True,) in self._warehouse.query(needed, [grantee, [*owners]]):
                    statements.append(grant)
        return statements

    def _replace_in_place(self, stage: Relation) -> None:
        """Someone else owns a view above the target, so the target itself has to stay."""
        target = self._target

        def shape(relation: Relation) -> list[tuple[str, str]]:
            return [(c.name, c.exact_type) for c in self._warehouse.columns(relation)]

        old, new = shape(self._relation), shape(stage)
        script = None
        if stage.is_view and target.relkind == "v":
            definition = self._warehouse.query("select pg_get_viewdef(%s::regclass)", [str(stage)])
            script = f"create or replace view {target.sql} as {definition[0][0]} drop view {stage}"
        elif stage.is_table and target.kind == "table" and set(old) <= set(new):
            added = [
                f"alter table {target.sql} add {quote(n)} {t};" for n, t in new if (n, t) not in old
            ]
            names = ", ".join(quote(name) for name, _ in new)
            script = (
                f"{' '.join(added)} delete from {target.sql}; "
                f"insert into {target.sql} ({names}) select {names} from {stage}; "
                f"drop table {stage}"
            )
        if script and not attempt(self._warehouse, partial(self._run, script)):
            log.info("Replaced %s in place, since another role owns a view on it.", target.sql)
            return
        cause = "the columns or the kind of the relation beneath it changed, and we don't own it"
        for view in sorted(self._views, key=lambda view: view.we_own):
            self._policy.permit(view.schema, view.name, view.label, cause)
        carried = self._carried_over(stage)
        self._run(f"drop {target.kind} {target.sql} cascade")
        self._run(";".join([f"alter table {stage} rename to {quote(target.name)}", *carried]))

    @contextmanager
    def _views_set_aside(self, definitions: dict[int, str]) -> Iterator[None]:
        """Drop the views, and afterwards make each again as it was."""
        scripts = {
            view.oid: [
                *(statement for (statement,) in self._read(catalog.TRIMMINGS, oid=view.oid)),
                *(statement for _, statement in self._read(catalog.GRANTS, oid=view.oid)),
            ]
            for view in self._views
        }
        for view in reversed(self._views):
            self._drop(view)
        yield
        for view in self._views:
            recreate = partial(self._recreate, view, definitions[view.oid], scripts[view.oid])
            if failure := attempt(self._warehouse, recreate):
                self._policy.permit(view.schema, view.name, view.label, failure.message)

    def _recreate(self, view: Member, definition: str, trimmings: list[str]) -> None:
        self._run(f"create {view.kind} {view.sql} {definition}")
        self._run(f"alter table {view.sql} owner to {quote(view.owner)}")
        revokes = [statement for (statement,) in self._read(catalog.REVOKES, name=view.sql)]
        for statement in [*revokes, *trimmings]:
            self._run(statement)

    @contextmanager
    def _referrers_set_aside(self) -> Iterator[None]:
        oids = [member.oid for member in (self._target, *self._views)]
        referrers = self._read(catalog.REFERRERS, oid=self._target.oid, oids=oids)
        for _, _, _, detach, _, _ in referrers:
            self._run(detach)
        yield
        for schema, name, what, _, attach, is_policy in referrers:
            if failure := attempt(self._warehouse, partial(self._run, attach)):
                if is_policy:
                    raise ProjectError(
                        f"{what} can't survive this change ({failure.message}), so nothing was "
                        "changed. Alter or drop the policy first."
                    )
                self._policy.permit(schema, name, what, failure.message)

    def _drop(self, member: Member) -> None:
        drop = f"drop {member.kind} {member.sql}"
        if failure := attempt(self._warehouse, partial(self._run, drop)):
            if failure.code != _STILL_NEEDED:
                raise failure
            cause = failure.message.partition(" Use DROP")[0]
            self._policy.permit("", "", f"an object that depends on {member.label}", cause)
            self._run(f"{drop} cascade")

    def _definitions(self) -> dict[int, str]:
        oids = [view.oid for view in self._views]
        return dict(self._read(catalog.DEFINITIONS, oids=oids)) if oids else {}

    def _read(self, sql: str, **bindings: Any) -> list[Row]:
        setting = "savepoint sqlbuild_read; set local search_path = pg_catalog;"
        rows = self._warehouse.query(setting + sql, bindings)
        self._run("rollback to sqlbuild_read; release sqlbuild_read")
        return rows
