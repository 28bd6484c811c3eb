"""Throwaway warehouses, and a project to run commands on."""

import json
import os
import shlex
import subprocess
import sys
from contextlib import chdir, redirect_stderr, redirect_stdout
from decimal import Decimal
from io import StringIO
from pathlib import Path
from unittest import mock
from uuid import uuid4

import duckdb
import psycopg

from airflow_sqlbuild.cli import main

ROOT = Path(__file__).resolve().parent.parent
COMMAND = Path(sys.executable).with_name("airflow-sqlbuild")
PROJECT_HEAD = "name: shop\nprofile: shop\n"


class Postgres:
    name = "postgres"

    def __init__(self, port, database=None):
        self.port, self.database = port, database or f"db_{uuid4().hex[:12]}"
        if not database:
            Postgres(port, "postgres").query(f"create database {self.database}")

    def connect(self, user="postgres"):
        address = f"postgresql://{user}@127.0.0.1:{self.port}/{self.database}"
        return psycopg.connect(address, autocommit=True)

    def query(self, sql):
        with self.connect() as connection:
            cursor = connection.execute(sql)
            while cursor.nextset():
                pass
            return cursor.fetchall() if cursor.description else []

    def output(self):
        server = {"host": "127.0.0.1", "port": self.port, "dbname": self.database}
        return {"type": "postgres", "user": "postgres", "password": "hunter2-pw", **server}

    def connection_fields(self):
        server = {"host": "127.0.0.1", "port": self.port, "schema": self.database}
        return {"conn_type": "postgres", "login": "postgres", "password": "hunter2-pw", **server}


class DuckDB:
    name = "duckdb"

    def __init__(self, path):
        self.path = path

    def query(self, sql):
        with duckdb.connect(self.path) as connection:
            return connection.execute(sql).fetchall()

    def output(self):
        return {"type": "duckdb", "path": str(self.path)}

    def connection_fields(self):
        return {"conn_type": "duckdb", "host": str(self.path)}


def as_text(value):
    """Spell a value the same way whichever driver, or YAML, produced it."""
    if isinstance(value, float | Decimal):
        return format(Decimal(str(value)).normalize(), "f")
    return None if value is None else str(value)


def texts(rows):
    return [[as_text(value) for value in row] for row in rows]


def write_files(folder, files):
    for name, content in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if content is None:
            path.unlink()
        else:
            content = PROJECT_HEAD + content if name == "dbt_project.yml" else content
            path.write_bytes(content if isinstance(content, bytes) else content.encode())


class Project:
    """A project named `shop` that builds into the schema `analytics`."""

    def __init__(self, home, warehouse, files=None):
        self.home, self.folder, self.warehouse = home, home / "shop", warehouse
        self.write({"dbt_project.yml": "", **(files or {})})
        self.set_profile()

    def set_profile(self, **changes):
        output = {**self.warehouse.output(), "schema": "analytics", "threads": 4, **changes}
        profiles = {"shop": {"target": "dev", "outputs": {"dev": output}}}
        (self.home / "profiles.yml").write_text(json.dumps(profiles))

    def write(self, files):
        write_files(self.folder, files)

    def _arguments(self, command):
        return [*shlex.split(command), "--profiles-dir", str(self.home)]

    def call(self, command, env=None):
        """Run a command in this process, and return its exit code and output."""
        output = StringIO()
        with (
            chdir(self.folder),
            mock.patch.dict(os.environ, env or {}),
            redirect_stdout(output),
            redirect_stderr(output),
        ):
            return main.run(self._arguments(command)), output.getvalue()

    def run(self, command, env=None):
        code, output = self.call(command, env)
        assert code == 0, output
        return output

    def fails(self, command, env=None):
        code, output = self.call(command, env)
        assert code != 0, output
        return output

    def start(self, command, executable=COMMAND, **options):
        return subprocess.Popen(
            [executable, *self._arguments(command)],
            cwd=self.folder,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            **options,
        )

    def rows(self, sql):
        return self.warehouse.query(sql)

    def artifact(self, name):
        return json.loads((self.folder / "target" / name).read_text())

    def statuses(self):
        results = self.artifact("run_results.json")["results"]
        return {result["unique_id"].split(".")[2]: result["status"] for result in results}
