"""Previews: `show`, `compile --inline` and `seed --show`."""

import json
from collections.abc import Callable
from contextlib import closing
from decimal import Decimal
from functools import partial
from typing import Any

from airflow_sqlbuild.cli.console import answer
from airflow_sqlbuild.cli.running import Run, answer_sql
from airflow_sqlbuild.cli.workspace import Workspace
from airflow_sqlbuild.engine.compiling import compile_node, open_scope
from airflow_sqlbuild.engine.nodes import reporting
from airflow_sqlbuild.engine.results import Result
from airflow_sqlbuild.engine.session import Session
from airflow_sqlbuild.errors import ProjectError
from airflow_sqlbuild.logs import log
from airflow_sqlbuild.manifest.config import defaults
from airflow_sqlbuild.manifest.nodes import Node
from airflow_sqlbuild.secrets import scrub
from airflow_sqlbuild.templating.invocation import Invocation
from airflow_sqlbuild.templating.scope import Scope
from airflow_sqlbuild.warehouses.base import Outcome

_SHOWN = ("model", "seed", "snapshot", "test", "analysis")
_INLINE = "inline_query"
_SEED_ROWS = 10
_WIDEST = 60


def show(workspace: Workspace) -> bool:
    options = workspace.options

    def preview(scope: Scope) -> None:
        name = None if options["inline"] else scope.record.name
        outcome = _first_rows(scope, options["limit"])
        if options["output"] == "json":
            rows = [dict(zip(outcome.columns, row, strict=True)) for row in outcome.rows]
            content = ({"node": name} if name else {}) | {"show": rows}
            answer(json.dumps(content, indent=2, default=_jsonable))
        else:
            log.info("%s:", name or "The query")
            answer(_table(outcome))

    if options["inline"]:
        return _each(workspace, [_inline_node(workspace)], preview)
    workspace.invocation.selected = keys = workspace.select(_SHOWN)
    if not keys:
        raise ProjectError("the selection holds nothing with a query. Select a model or a test.")
    return _each(workspace, list(map(workspace.invocation.node, keys)), preview)


def compile_inline(workspace: Workspace) -> bool:
    nodes = [_inline_node(workspace)]
    return _each(workspace, nodes, lambda scope: answer_sql(workspace, None, compile_node(scope)))


def run_and_show_seed(invocation: Invocation, run: Run, unique_id: str, session: Session) -> Result:
    result, node = run(unique_id, session), invocation.manifest.node(unique_id)
    if node.resource_type == "seed" and not result.failed:
        rows = _first_rows(Scope(invocation, invocation.node(unique_id), session), _SEED_ROWS)
        answer(f"\n{node.schema}.{node.alias}:\n{_table(rows)}\n")
    return result


def _inline_node(workspace: Workspace) -> Node:
    """An operation, since those may ref any node without an edge to it."""
    project, place = workspace.manifest.root.name, "--inline"
    return Node(
        unique_id=f"sql_operation.{project}.{_INLINE}",
        resource_type="operation",
        package_name=project,
        fqn=[project, _INLINE],
        schema=workspace.inputs.target.schema,
        config=dict(defaults("operation")),
        raw_code=workspace.options["inline"],
        name=_INLINE,
        alias=_INLINE,
        path=place,
        original_file_path=place,
        file=place,
    )


def _each(workspace: Workspace, nodes: list[Node], work: Callable[[Scope], None]) -> bool:
    went_well = True
    with workspace.connected() as connect:
        for node in nodes:
            with closing(Session(connect)) as session, reporting(node, session) as result:
                scope = open_scope(workspace.invocation, node, session)
                session.interruptibly(partial(work, scope))
            if result.failed:
                log.error("%s", result.message)
                went_well = False
    return went_well


def _first_rows(scope: Scope, limit: int) -> Outcome:
    node = scope.record
    if node.properties.get("language") == "python":
        raise ProjectError("a Python model has no query. Build it, then use show --inline.")
    sql = f"select * from {scope.this}" if node.resource_type == "seed" else compile_node(scope)
    header = scope.render(node.config.get("sql_header") or "")
    scope.warehouse.begin()  # and never committed: a preview leaves nothing behind
    limited = scope.get_limit_subquery_sql(sql, None if limit < 0 else limit)
    return scope.execute(f"{header}\n{limited}".lstrip())


def _jsonable(value: Any) -> Any:
    if isinstance(value, Decimal) and value.is_finite():
        return int(value) if value == int(value) else float(value)
    return value.isoformat() if hasattr(value, "isoformat") else str(value)


def _table(outcome: Outcome) -> str:
    def cell(value: Any) -> str:
        text = "" if value is None else scrub(str(value))
        text = "".join(each if each.isprintable() else " " for each in text)
        return text if len(text) <= _WIDEST else f"{text[: _WIDEST - 3]}..."

    head, *body = [list(map(cell, row)) for row in (outcome.columns, *outcome.rows)]
    widths = [max(map(len, column)) for column in zip(head, *body, strict=True)]
    rows = [head, ["-" * width for width in widths], *body]
    return "\n".join(f"| {' | '.join(map(str.ljust, row, widths))} |" for row in rows)
