"""What the checks of keys cost: their share of a node's time in the warehouse."""

import time
from contextlib import chdir
from unittest import mock

from airflow_sqlbuild.builtins import keys
from airflow_sqlbuild.cli.main import run
from dev.benchmark.bench import Bench
from dev.benchmark.features import events_sql, feature_project

ROWS = 5_000_000


def key_checks(bench: Bench) -> None:
    project, spent = feature_project(bench), []

    def timed(name: str) -> object:
        check = getattr(keys, name)

        def call(*arguments: object, **named: object) -> None:
            began = time.perf_counter()
            check(*arguments, **named)
            spent.append(time.perf_counter() - began)

        return call

    checks = {name: timed(name) for name in ("note_null_keys", "refuse_bad_keys")}
    for name in ("delete_insert", "merge", "snapshot"):
        bench.new_warehouses()
        bench.sql(events_sql(ROWS))
        bench.command("ours", project, f"build -s {name}")
        bench.sql("update raw.events set amount = -1 where id % 10 = 0; analyze")
        spent.clear()
        began = time.perf_counter()
        with chdir(project), mock.patch.multiple(keys, **checks):
            assert run(["build", "-q", "-s", name, "--profiles-dir", str(bench.home)]) == 0
        total = time.perf_counter() - began
        bench.within(f"{name}, {ROWS:,} rows", total, "less its checks", total - sum(spent), 1.1)
        bench.sql(f"drop database {bench.database}", "postgres")
    bench.new_warehouses()
