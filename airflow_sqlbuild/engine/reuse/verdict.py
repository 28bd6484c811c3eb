"""Whether a node can be left alone, and why or why not."""

import hashlib
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from typing import Any

from airflow_sqlbuild.engine.compiling import compile_node
from airflow_sqlbuild.engine.reuse.evidence import Evidence
from airflow_sqlbuild.engine.reuse.ledger import Ledger, Record, parents_read
from airflow_sqlbuild.engine.reuse.purity import Unsure, reads_of
from airflow_sqlbuild.errors import WarehouseError
from airflow_sqlbuild.manifest.inputs import digest
from airflow_sqlbuild.manifest.values import as_list
from airflow_sqlbuild.templating.invocation import Invocation
from airflow_sqlbuild.templating.scope import Scope
from airflow_sqlbuild.version import __version__
from airflow_sqlbuild.warehouses.relation import Relation

_REUSABLE = ("view", "table", "incremental", "materialized_view", "seed", "snapshot", "test")


@lru_cache(maxsize=1)
def _macros_of(invocation: Invocation) -> tuple[str, bool]:
    """Return a digest of all the project's macros, and whether any of them steers a build."""
    macros = [pair for package in invocation.manifest.macros.values() for pair in package.items()]
    built_ins, strategies = invocation.namespace.packages["dbt"], ("get_incremental_", "snapshot_")
    # What the generate_*_name macros decide shows in the relation's name.
    names = (name for name, _ in macros if not name.startswith("generate_"))
    has_overrides = any(name in built_ins or name.startswith(strategies) for name in names)
    return digest([macro.source for _, macro in macros]), has_overrides


class Verdict:
    """Compiles the node and compares it with its record. Changes nothing."""

    def __init__(self, scope: Scope) -> None:
        self.scope, self.ledger = scope, Ledger(scope)
        self.sql: str | None = None
        self.doubt: str | None = None
        statements = scope.warehouse.project_statements
        if scope.record.resource_type == "seed":
            with (scope.invocation.inputs.project_dir / scope.record.file).open("rb") as file:
                content = hashlib.file_digest(file, "sha256").hexdigest()
        else:
            content = self.sql = compile_node(scope)
        self.now, last = Record(digest(content), self._config_digest()), self.ledger.read()
        try:
            if scope.warehouse.project_statements != statements:
                raise Unsure("it queries the warehouse while it compiles")
            self._check_kind()
            self._analyse(last)
            self.now.inputs = self.input_evidence(Evidence(scope))
        except Unsure as doubt:
            self.doubt = str(doubt)
        except WarehouseError as error:
            if type(error) is not WarehouseError:
                raise
            self.doubt = f"an input can't be examined: {error.message}"
        self.is_reusable, self.reason = self._decide(last)

    def input_evidence(self, evidence: Evidence) -> dict[str, str]:
        parents = parents_read(self.scope, self.scope.record)
        return {parent.unique_id: evidence.of_input(parent) for parent in parents}

    def _config_digest(self) -> str:
        scope, node = self.scope, self.scope.record
        invocation = scope.invocation
        parts: list[Any] = [
            node.config,
            node.columns,
            node.description,
            node.properties,
            str(scope.this),
            scope.warehouse.settings(),
        ]
        # Hooks and overridden built-ins render later, and may use any macro or var.
        macros, has_overrides = _macros_of(invocation)
        if has_overrides or node.config.get("pre-hook") or node.config.get("post-hook"):
            parts += [macros, invocation.vars_for(node.package_name), invocation.manifest.reads]
        return digest(parts)

    def _check_kind(self) -> None:
        scope, node = self.scope, self.scope.record
        kind = node.config["materialized"]
        if (
            kind not in _REUSABLE
            or scope.invocation.namespace.materialization(kind).package_name != "dbt"
        ):
            raise Unsure(f"its materialization, {kind}, may do more than its SQL shows")
        if node.config.get("sql_header") or node.properties.get("language") == "python":
            raise Unsure("it runs code that can't be analysed")

    def _analyse(self, last: Record | None) -> None:
        """Parsing SQL is most of the cost of a verdict, so the same SQL is parsed only once."""
        invocation, now = self.scope.invocation, self.now
        parents = [invocation.relation(p) for p in parents_read(self.scope, self.scope.record)]
        basis = digest([__version__, now.sql, now.config, [str(parent) for parent in parents]])
        if self.sql is not None and not (last and last.analysed == basis):
            self._check_sql(self.sql, parents)
        now.analysed = basis

    def _check_sql(self, sql: str, parents: list[Relation]) -> None:
        scope, node = self.scope, self.scope.record
        for parent in parents:
            sql = sql.replace(parent.external, "(select 1)") if parent.external else sql
        reads = reads_of(sql, scope.invocation.dialect.name)
        own = scope.this if node.config["materialized"] == "incremental" else None
        for relation in reads.relations:
            if relation not in (*parents, own):
                raise Unsure(f"it names {relation} without ref() or source()")
        if own in reads.relations and str(scope.this.name).lower() in reads.unbounded:
            raise Unsure("it reads its own rows in a way that another run could take further")
        for predicate in ("incremental_predicates", "predicates", "updated_at"):
            for text in as_list(node.config.get(predicate)):
                if reads_of(f"select {text}", scope.invocation.dialect.name).relations:
                    raise Unsure(f"its {predicate} reads other tables")

    def _decide(self, last: Record | None) -> tuple[bool, str]:
        scope, now = self.scope, self.now
        if scope.invocation.inputs.flags.get("RERUN"):
            return False, "its task is being run again"
        is_test = scope.record.resource_type == "test"
        if not is_test and scope.should_full_refresh():
            return False, "this is a full refresh"
        if last is None:
            return False, "reuse has no success of it on record, or a test has failed since"
        if last.sql != now.sql:
            return False, "its file changed" if self.sql is None else "its SQL changed"
        if last.config != now.config:
            return False, "its config, or a setting such as the time zone, changed"
        if last.doubt:
            return False, last.doubt
        if not is_test and last.relation != Evidence(scope).of_itself(scope.this):
            return False, "its relation is no longer the one that was built"
        return self._decide_on_inputs(last)

    def _decide_on_inputs(self, last: Record) -> tuple[bool, str]:
        inputs, before = self.now.inputs, last.inputs or {}
        changed = [key for key, evidence in (inputs or {}).items() if before.get(key) != evidence]
        if inputs is not None and inputs == last.inputs:
            return True, f"its SQL, config and inputs are the same as at {last.at[:19]} UTC"
        rule = (self.scope.config.get("freshness") or {}).get("build_after") or {}
        wait = timedelta(**{f"{rule['period']}s": rule["count"]}) if rule.get("count") else None
        if wait and datetime.now(UTC) < datetime.fromisoformat(last.at) + wait:
            return True, f"build_after gives it {wait} from {last.at[:19]} UTC"
        if (
            rule.get("updates_on") == "all"
            and inputs
            and last.inputs
            and len(changed) < len(inputs)
        ):
            return True, "build_after waits for all of its inputs to change"
        names = ", ".join(key.split(".", 2)[2] for key in changed) or "what it reads"
        return False, self.doubt or f"{names} changed"
