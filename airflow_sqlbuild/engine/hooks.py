"""What runs once for a whole invocation: the project's hooks, and `run-operation`."""

from collections.abc import Callable, Collection, Mapping
from datetime import datetime
from functools import cache
from typing import Any

from airflow_sqlbuild.engine.compiling import ensure_schema, open_scope
from airflow_sqlbuild.engine.nodes import reporting
from airflow_sqlbuild.engine.results import Result, timestamp
from airflow_sqlbuild.engine.session import Session
from airflow_sqlbuild.errors import ProjectError, did_you_mean
from airflow_sqlbuild.manifest.config import defaults
from airflow_sqlbuild.manifest.nodes import BUILDABLE, REFABLE, Node
from airflow_sqlbuild.manifest.values import plain
from airflow_sqlbuild.templating.invocation import Invocation
from airflow_sqlbuild.templating.scope import Scope
from airflow_sqlbuild.warehouses.journal import Journal
from airflow_sqlbuild.warehouses.sqltext import without_leading_comments

# What only the end hooks see, each worked out if and when a hook names it.
Values = Mapping[str, Callable[[], Any]]


class Record(dict[str, Any]):
    """Templates read these as objects and as mappings."""

    def to_dict(self, **options: Any) -> Any:
        return plain(self, lambda v: timestamp(v) if isinstance(v, datetime) else str(v))


class _Config(Record):
    def __missing__(self, key: str) -> None:
        """A setting that this type of node lacks reads as none."""


def create_schemas(invocation: Invocation, session: Session) -> None:
    """Start hooks may count on the schemas of all the selected nodes."""
    for unique_id in invocation.selected:
        if invocation.manifest.entries[unique_id].resource_type in (*BUILDABLE, "test"):
            scope = Scope(invocation, invocation.node(unique_id), session)
            if scope.record.resource_type != "test" or scope.should_store_failures():
                ensure_schema(scope, scope.this)


def run_project_hooks(
    invocation: Invocation,
    when: str,
    session: Session,
    values: Values | None = None,
    journal: Journal | None = None,
) -> list[Result]:
    """Run the `on-run-start` or `on-run-end` hooks in order, up to the first that fails."""
    hooks, journal = invocation.manifest.hooks(when), journal or Journal()
    outcomes: list[Result] = []
    for hook in hooks:
        node = invocation.manifest.node(hook.unique_id)
        with reporting(node, session) as result:
            result.thread_id, result.failures = "main", 0
            if any(earlier.failed for earlier in outcomes):
                result.status = "skipped"
            # A start hook that already ran is still rendered, for what it stores in `graph`.
            elif when == "on-run-start" or not journal.has(hook.unique_id):
                scope = open_scope(invocation, node, session)
                scope.on_demand = values or {}
                _run_hook(scope, result, only_render=journal.has(hook.unique_id))
                journal.record(hook.unique_id)
                session.commit()
        outcomes.append(result)
    return outcomes


def _run_hook(scope: Scope, result: Result, only_render: bool) -> None:
    with result.timed("compile"):
        result.compiled_code = sql = scope.render(scope.record.raw_code).strip()
    with result.timed("execute"):
        if without_leading_comments(sql) and not only_render:
            scope.execute(sql)
    result.message = "OK"


def end_values(
    invocation: Invocation, unique_ids: Collection[str], result_of: Callable[[str], Result]
) -> Values:
    @cache
    def database_schemas() -> list[tuple[str, str]]:
        built = set()
        for node in (invocation.node(key) for key in unique_ids if key.split(".")[0] in REFABLE):
            place = node.database or invocation.database, node.schema
            if place not in built and result_of(node.unique_id).status == "success":
                built.add(place)
        return sorted(built)

    return {
        "results": cache(lambda: [_record(invocation, result_of(key)) for key in unique_ids]),
        "schemas": lambda: sorted({schema for _, schema in database_schemas()}),
        "database_schemas": database_schemas,
    }


def _record(invocation: Invocation, result: Result) -> Record:
    shape = Record(invocation.shape(invocation.node(result.unique_id)))
    shape["config"] = _Config(shape["config"])
    if result.compiled_code is not None:
        shape.update(compiled=True, compiled_code=result.compiled_code)
    timing = [
        Record({k: v if k == "name" else datetime.fromisoformat(v) for k, v in phase.items()})
        for phase in result.timing
    ]
    return Record(result.summary() | result.freshness, node=shape, timing=timing)


def run_operation(
    invocation: Invocation, name: str, arguments: dict[str, Any], session: Session
) -> Result:
    package, _, short = name.rpartition(".")
    packages = invocation.namespace.packages
    owners = [package] if package else [invocation.root.name, *packages]
    found = next((packages[o][short] for o in owners if short in packages.get(o, {})), None)
    if found is None:
        known = [macro for macros in packages.values() for macro in macros]
        raise ProjectError(f"no macro is named {name!r}.{did_you_mean(short, known)}")
    owner = found.package_name if found.package_name != "dbt" else invocation.root.name
    file = getattr(found, "file", "dbt_project.yml")
    node = Node(
        unique_id=f"macro.{found.package_name}.{short}",
        resource_type="operation",
        name=short,
        package_name=owner,
        path=file,
        original_file_path=file,
        file=file,
        line=getattr(found, "line", 1),
        fqn=[owner, short],
        schema=invocation.inputs.target.schema,
        alias=short,
        config=dict(defaults("operation")),
    )
    with reporting(node, session) as result, result.timed("execute"):
        open_scope(invocation, node, session).bind(found)(**arguments)
        session.commit()
    return result
