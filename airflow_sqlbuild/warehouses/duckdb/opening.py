"""Opening a DuckDB file in turn, and setting the process up to use it."""

import re
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import duckdb
from filelock import FileLock, Timeout

from airflow_sqlbuild.errors import ProjectError, TransientError, WarehouseError
from airflow_sqlbuild.logs import log
from airflow_sqlbuild.secrets import scrub
from airflow_sqlbuild.warehouses.base import Connect
from airflow_sqlbuild.warehouses.duckdb import DIALECT, describe_path
from airflow_sqlbuild.warehouses.duckdb.warehouse import DuckDB
from airflow_sqlbuild.warehouses.sqltext import literal, quote

_HOLDER = re.compile(r"lock is held in (.*?\(PID \d+\))")


@contextmanager
def in_turn(
    path: str, read_only: bool, connect: Callable[[], duckdb.DuckDBPyConnection]
) -> Iterator[duckdb.DuckDBPyConnection]:
    """Open a database once no other process stands in the way.

    Writers keep a lock file beside it until they close. Readers only pass through that lock, so
    they share the database with each other and can't starve a waiting writer. The database file
    itself is never opened here: closing it would drop DuckDB's own lock.
    """
    with ExitStack() as stack:
        turnstile = None
        if not path.startswith((":memory:", "md:")) and "://" not in path:
            if not Path(path).parent.is_dir():
                raise ProjectError(f"the folder of {path} does not exist. Create it first.")
            turnstile = FileLock(f"{Path(path).resolve()}.lock", thread_local=False)
            stack.callback(turnstile.release)
            try:
                turnstile.acquire(timeout=1, poll_interval=0.01)
            except Timeout:
                log.info("Waiting for another airflow-sqlbuild process to finish with %s.", path)
                turnstile.acquire(poll_interval=0.02)
            except OSError as error:
                raise ProjectError(
                    f"can't lock {path}: {error}. Make its folder writable."
                ) from None
        connection = stack.enter_context(_once_free(path, connect))
        if turnstile and read_only:
            turnstile.release()
        yield connection


def _once_free(
    path: str, connect: Callable[[], duckdb.DuckDBPyConnection]
) -> duckdb.DuckDBPyConnection:
    holder, pause = None, 0.02
    while True:
        try:
            return connect()
        except duckdb.Error as error:
            if "Could not set lock" not in str(error):
                cause = re.sub(r"token=[^&\s]*", "token=*****", str(error))
                raise TransientError(f"could not open the DuckDB database: {cause}") from None
            named = _HOLDER.search(str(error))
            if (now := named[1] if named else "another process") != holder:
                log.info("Waiting for %s, which has %s open.", holder := now, path)
            time.sleep(pause := min(pause * 1.5, 2))


def set_up(warehouse: DuckDB, options: dict[str, Any]) -> None:
    """Apply the `secrets`, `attach` and `module_paths` of a profile or a connection."""
    for index, secret in enumerate(options.get("secrets") or []):
        fields = dict(secret)
        name = quote(fields.pop("name", f"_sqlbuild_secret_{index}"))
        _run_quietly(warehouse, f"create or replace secret {name} ({_options(fields)})", fields)
    for database in options.get("attach") or []:
        given = {key: database[key] for key in ("type", "secret", "read_only") if database.get(key)}
        given |= database.get("options") or {}
        alias = f" as {quote(database['alias'])}" if database.get("alias") else ""
        sql = f"attach if not exists {literal(database['path'])}{alias}"
        sql += f" ({_options(given)})" if given else ""
        _run_quietly(warehouse, sql, given | {"path": database["path"]})
    sys.path.extend(set(options.get("module_paths") or []) - set(sys.path))


def _options(fields: dict[str, Any]) -> str:
    def spelt(value: Any) -> str:
        if isinstance(value, dict):
            return "map {" + ", ".join(f"{spelt(k)}: {spelt(v)}" for k, v in value.items()) + "}"
        if isinstance(value, list):
            return f"[{', '.join(map(spelt, value))}]"
        return literal(value) if isinstance(value, str) else str(value)

    return ", ".join(f"{key} {spelt(value)}" for key, value in fields.items())


def _run_quietly(warehouse: DuckDB, sql: str, fields: dict[str, Any]) -> None:
    """These statements hold credentials, which DuckDB's errors would repeat."""
    try:
        warehouse.execute(sql)
    except WarehouseError as error:
        hidden = [str(value) for key, value in fields.items() if key != "type"]
        cause = scrub(error.message, hidden)
        raise type(error)(f"DuckDB refused one of the target's settings: {cause}") from None


@contextmanager
def open_profile(output: dict[str, Any]) -> Iterator[Connect]:
    """Open the database on first use, and give each node a connection of its own to it."""
    for key in DIALECT.unsupported_profile_keys:
        if output.get(key):
            raise ProjectError(f"the DuckDB setting {key!r} is not supported.", "profiles.yml")
    path = output.get("path") or ":memory:"
    settings = output.get("settings") or {}
    opened: list[duckdb.DuckDBPyConnection] = []
    opening = threading.Lock()

    def open_once(stack: ExitStack) -> None:
        config = output.get("config_options") or {}
        shown = describe_path(path)["path"]
        root = stack.enter_context(
            in_turn(shown, False, lambda: duckdb.connect(path, config=config))
        )
        first = DuckDB(root)
        for extension in output.get("extensions") or []:
            wanted = extension if isinstance(extension, dict) else {"name": extension}
            origin = f" from {wanted['repo']}" if wanted.get("repo") else ""
            try:
                first.execute(f"load {quote(wanted['name'])}")
            except WarehouseError:
                first.execute(f"install {quote(wanted['name'])}{origin}")
                first.execute(f"load {quote(wanted['name'])}")
        set_up(first, output)
        opened.append(root)

    with ExitStack() as stack:

        def connect() -> DuckDB:
            with opening:
                if not opened:
                    open_once(stack)
                cursor = opened[0].cursor()
            warehouse = DuckDB(cursor, output.get("database"))
            for key, value in settings.items():
                _run_quietly(warehouse, f"set {quote(key)} = {literal(str(value))}", {key: value})
            return warehouse

        yield connect
