"""What the measurements share: peers, a Postgres, projects, and the table of ratios."""

import json
import os
import shlex
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from statistics import median
from uuid import uuid4

import psycopg

from dev.benchmark.projects import write_project

ROOT = Path(__file__).resolve().parents[2]
OUR_BIN = Path(sys.executable).parent
ENV = {k: v for k, v in os.environ.items() if k != "PYTHONDONTWRITEBYTECODE"} | {
    "DO_NOT_TRACK": "1"
}


@dataclass
class Usage:
    seconds: float
    megabytes: float
    output: str


def measured(command: list[str | Path], cwd: Path, **env: str) -> Usage:
    began = time.perf_counter()
    process = subprocess.Popen(
        command, cwd=cwd, env=ENV | env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )
    assert process.stdout
    output = process.stdout.read()
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError(f"{command} failed:\n{output[-3000:]}")
    return Usage(time.perf_counter() - began, usage.ru_maxrss / 1024, output)


def typical(measure: Callable[[], float], times: int = 3) -> float:
    return median(measure() for _ in range(times))


class Bench:
    def __init__(self, home: Path, port: int, seed: int, extra_project: Path | None) -> None:
        self.home, self.port, self.seed, self.extra_project = home, port, seed, extra_project
        self.engines = {"ours": OUR_BIN / "airflow-sqlbuild", "dbt": ROOT / ".venv-dbt/bin/dbt"}
        self.database = ""
        self.new_warehouses()

    @cached_property
    def cosmos_bin(self) -> Path:
        venv, wanted = ROOT / ".venv-cosmos", Path(__file__).with_name("cosmos.txt")
        subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv], check=True)
        install = ["pip", "install", "-q", "--compile-bytecode", "--python", venv, "-r", wanted]
        subprocess.run([OUR_BIN / "uv", *install], check=True)
        return venv / "bin"

    def sql(self, sql: str, database: str | None = None) -> None:
        address = f"postgresql://postgres@127.0.0.1:{self.port}/{database or self.database}"
        with psycopg.connect(address, autocommit=True) as connection:
            connection.execute(sql.encode())

    def new_database(self) -> str:
        self.sql(f"create database {(name := f'db_{uuid4().hex[:8]}')}", "postgres")
        return name

    def new_warehouses(self) -> None:
        self.database = self.new_database()
        server = {"host": "127.0.0.1", "port": self.port, "user": "postgres", "password": "unused"}
        outputs = {
            "postgres": {"type": "postgres", "dbname": self.database, **server},
            "duckdb": {"type": "duckdb", "path": str(self.home / f"{self.database}.duckdb")},
        }
        outputs = {k: v | {"schema": "analytics", "threads": 4} for k, v in outputs.items()}
        profile = {"target": "postgres", "outputs": outputs}
        (self.home / "profiles.yml").write_text(json.dumps({"synthetic": profile}))

    def project(self, models: int) -> Path:
        folder = self.home / f"project_{models}"
        return folder if folder.exists() else write_project(folder, models, self.seed)

    def command(self, engine: str, project: Path, arguments: str) -> Usage:
        places = ["--profiles-dir", self.home, "--profile", "synthetic"]
        command = [self.engines[engine], *shlex.split(arguments), *places]
        return measured(command, project, DBT_TARGET_PATH=f"target/{engine}")

    def faster(
        self, work: str, ours: float, peer: str, theirs: float, target: float | None
    ) -> None:
        verdict = f"{target:g}x{'' if theirs / ours >= target else ', MISSED'}" if target else ""
        self.row(
            work, f"{ours:.2f} s", f"{peer} {theirs:.2f} s", f"{theirs / ours:.1f}x faster", verdict
        )

    def within(
        self, work: str, ours: float, peer: str, theirs: float, limit: float, unit: str = "s"
    ) -> None:
        verdict = f"at most {limit:g}x{'' if ours / theirs <= limit else ', MISSED'}"
        self.row(
            work,
            f"{ours:.2f} {unit}",
            f"{peer} {theirs:.2f} {unit}",
            f"{ours / theirs:.2f}x",
            verdict,
        )

    @staticmethod
    def row(*cells: str) -> None:
        print("| " + " | ".join(cells) + " |", flush=True)
