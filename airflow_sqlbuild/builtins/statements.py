"""Running SQL and hooks."""

import json
from collections.abc import Callable
from typing import Any

from airflow_sqlbuild.builtins.registry import macro
from airflow_sqlbuild.errors import ProjectError
from airflow_sqlbuild.logs import log
from airflow_sqlbuild.manifest.config import as_hook
from airflow_sqlbuild.templating.environment import Tolerant
from airflow_sqlbuild.templating.results import Response, StatementResult
from airflow_sqlbuild.templating.scope import Scope
from airflow_sqlbuild.warehouses.sqltext import (
    literal,
    quote,
    tables_read,
    without_leading_comments,
)

Caller = Callable[[], str]


@macro
def statement(
    node: Scope,
    name: str | None = None,
    fetch_result: bool = False,
    auto_begin: bool = True,
    language: str = "sql",
    caller: Caller = str,
) -> str:
    if node.capture:
        return ""
    if language != "sql":
        raise ProjectError(f"statement(language={language!r}) is not supported. Use SQL.")
    sql = str(caller())
    if name == "main":
        node.main_sql = sql
        log.info("%s", sql.strip(), extra={"task_log_only": True})
    if auto_begin:
        node.warehouse.begin()
    outcome = node.execute(sql)
    if name:
        node.results[name] = StatementResult(Response.of(outcome), outcome)
    return ""


@macro
def noop_statement(
    node: Scope,
    name: str | None = None,
    message: str = "",
    code: str | None = None,
    rows_affected: int | None = None,
    res: Any = None,
    caller: Caller = str,
) -> str:
    if name == "main":
        node.main_sql = caller()
    if name:
        node.results[name] = StatementResult(Response(message, code, rows_affected), table=res)
    return ""


@macro
def run_query(node: Scope, sql: str) -> Any:
    if node.capture:
        node.capture.spelt_tables |= tables_read(str(sql))
        return Tolerant()
    node.statement("run_query_statement", fetch_result=True, auto_begin=False, caller=lambda: sql)
    return node.results["run_query_statement"].table


@macro
def run_hooks(node: Scope, hooks: list[Any], inside_transaction: bool = True) -> str:
    is_post = bool(hooks) and hooks is node.config.get("post-hook")
    if is_post:
        node.journal.record("data")
    for index, hook in enumerate(map(as_hook, hooks)):
        step = f"post-hook {index}"
        if hook["transaction"] != inside_transaction or (is_post and node.journal.has(step)):
            continue
        if not inside_transaction:
            node.warehouse.commit()
        node.is_in_hook = True
        sql = node.render(hook["sql"]).strip()
        if without_leading_comments(sql):
            node.statement(auto_begin=inside_transaction, caller=sql.strip)
        node.is_in_hook = False
        if is_post:
            node.journal.record(step)
    return ""


@macro
def make_hook_config(node: Scope, sql: str, inside_transaction: bool) -> str:
    return json.dumps({"sql": sql, "transaction": inside_transaction})


@macro
def before_begin(node: Scope, sql: str) -> Any:
    return node.make_hook_config(sql, inside_transaction=False)


@macro
def after_commit(node: Scope, sql: str) -> Any:
    return node.make_hook_config(sql, inside_transaction=False)


@macro
def in_transaction(node: Scope, sql: str) -> Any:
    return node.make_hook_config(sql, inside_transaction=True)


@macro
def set_sql_header(node: Scope, config: Any, caller: Caller = str) -> Any:
    return config.set("sql_header", caller())


def _config_or_flag(node: Scope, key: str) -> bool:
    configured = None if node.capture else node.config.get(key)
    return bool(node.invocation.flags[key.upper()] if configured is None else configured)


@macro
def should_full_refresh(node: Scope) -> bool:
    return _config_or_flag(node, "full_refresh")


@macro
def should_store_failures(node: Scope) -> bool:
    return not node.capture and _config_or_flag(node, "store_failures")


@macro
def is_incremental(node: Scope) -> bool:
    if node.capture or node.config.get("materialized") != "incremental":
        return False
    existing = node.load_relation(node.this)
    return bool(existing and existing.is_table and not node.should_full_refresh())


@macro
def sqlbuild_literal(node: Scope, text: Any) -> str:
    return literal(str(text))


@macro
def sqlbuild_quote(node: Scope, name: str) -> str:
    return quote(name)
