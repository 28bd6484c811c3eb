"""Kill workers and cut connections at random, then compare the data with an undisturbed run's.

In each round the source changes, and two runs of the whole project overlap while readers poll.
Each try of a node is a process of its own that does what a task does, and is retried until it
succeeds. The seed fixes which faults are planned; how the processes interleave is up to the
machine.
"""

import argparse
import multiprocessing
import os
import random
import signal
import tempfile
import threading
import time
from collections import Counter
from contextlib import chdir, closing, contextmanager, nullcontext, suppress
from datetime import datetime
from itertools import count
from pathlib import Path

import duckdb
import yaml

from airflow_sqlbuild.engine.load import load_manifest
from airflow_sqlbuild.engine.nodes import is_worth_retrying, run_node
from airflow_sqlbuild.engine.session import Session
from airflow_sqlbuild.engine.start import start_invocation
from airflow_sqlbuild.manifest.graph import run_order
from airflow_sqlbuild.manifest.inputs import Inputs, TargetInfo
from airflow_sqlbuild.warehouses import dialect_named
from airflow_sqlbuild.warehouses.base import Warehouse
from airflow_sqlbuild.warehouses.journal import Attempt, Journal
from dev.postgres_server import postgres_server
from tests.support import DuckDB, Postgres, Project, texts

FILES = yaml.safe_load(Path(__file__).with_name("project.yml").read_text())
KINDS = ("killed before a statement", "killed during one", "killed after one", "connection cut")
ROWS = 300
FORK = multiprocessing.get_context("fork")


def invocation_for(project, run):
    output = project.warehouse.output()
    fields = dialect_named(output["type"]).describe_profile(output)
    target = TargetInfo(output["type"], "dev", "analytics", {"database": fields["database"]})
    window = {"EVENT_TIME_START": datetime(2026, 1, 1), "EVENT_TIME_END": datetime(2026, 1, 4)}
    inputs = Inputs(project.folder, target, {"run": run}, flags=window)
    return start_invocation(inputs, load_manifest(inputs))


def plant(fault, project, fired):
    """Make the fault happen at this process's nth statement."""
    kind, nth, delay = fault
    execute, numbers = Warehouse.execute, count(1)

    def die():
        os.kill(os.getpid(), signal.SIGKILL)

    def faulty(warehouse, sql, bindings=None):
        if next(numbers) != nth:
            return execute(warehouse, sql, bindings)
        fired.value = True
        if kind == KINDS[0]:
            die()
        elif kind == KINDS[1]:
            threading.Timer(delay, die).start()
        elif kind == KINDS[3] and project.warehouse.name == "postgres":
            cut = f"select pg_terminate_backend({warehouse._connection.info.backend_pid})"
            threading.Timer(delay, project.rows, [cut]).start()
        elif kind == KINDS[3]:
            threading.Timer(delay, warehouse.cancel).start()
        outcome = execute(warehouse, sql, bindings)
        return die() if kind == KINDS[2] else outcome

    Warehouse.execute = faulty


def one_try(project, invocation, key, attempt, fault, fired, verdict):
    os.chdir(project.folder)
    if fault:
        plant(fault, project, fired)
    opening = invocation.dialect.open_profile(project.warehouse.output())
    with opening as connect, closing(Session(connect)) as session:
        result = run_node(invocation, key, session, attempt, journal := Journal())
        if result.failed and not is_worth_retrying(result):
            print(f"{key} failed for good: {result.message}", flush=True)
            verdict.value = -1
        elif not result.failed:
            time.sleep(0.01 if fault else 0)  # a worker may die between the work and its report
            verdict.value = 1
            with suppress(Exception):
                journal.forget()


def whole_run(project, run, seed, tally):
    rng = random.Random(f"{seed} {run}")
    invocation = invocation_for(project, run)
    entries = invocation.manifest.entries
    for key in run_order(entries, {k for k in entries if not k.startswith("source.")}):
        for number in count(1):
            fault = rng.choice(KINDS), rng.randint(1, rng.choice([20, 30, 90])), rng.random() / 250
            fault = fault if seed is not None and number <= 4 else None
            fired, verdict = FORK.RawValue("b", 0), FORK.RawValue("b", 0)
            attempt = Attempt(f"{run} {key}", is_first=number == 1)
            arguments = (project, invocation, key, attempt, fault, fired, verdict)
            (worker := FORK.Process(target=one_try, args=arguments)).start()
            worker.join()
            assert verdict.value >= 0 and number < 30, f"{key} can't be built"
            if verdict.value:
                break
            if fired.value:  # only faults that cost a try are counted
                with tally.get_lock():
                    tally[KINDS.index(fault[0])] += 1


def read_until(stop, project, reads):
    """Readers must always find each relation, holding one round's rows in full."""
    check = "select count(*), count(distinct id), count(distinct amount) from {}"
    while not stop.is_set():
        for relation in ("report", "analytics.as_table", "analytics.as_view"):
            try:
                assert project.rows(check.format(relation)) == [(ROWS, ROWS, 1)]
                reads.value += 1
            except duckdb.IOException as error:
                assert "lock" in str(error)  # one process at a time has a DuckDB file
            time.sleep(0.01 if project.warehouse.name == "postgres" else 0.2)


@contextmanager
def alongside(*jobs):
    processes = [FORK.Process(target=job[0], args=job[1:]) for job in jobs]
    for process in processes:
        process.start()
    yield
    for process in processes:
        process.join()
    assert not any(process.exitcode for process in processes), "see the error above"


def change_source(project, number):
    project.rows(
        f"""create schema if not exists raw; create table if not exists raw.audit (model text, run int);
        create table if not exists raw.events (id int, amount int, day date, changed date);
        delete from raw.events;
        insert into raw.events select n, {number}, date '2026-01-01' + cast(n % 3 as int), date '2026-01-01' + {number}
        from generate_series({10 * number + 1}, {10 * number + ROWS}) as numbers (n)"""
    )
    project.write({"seeds/codes.csv": f"id,code_{number // 2}\n1,{number}\n"})


def contents(project):
    found = {}
    names = "select table_schema, table_name, column_name from information_schema.columns"
    where = "table_schema like 'analytics%' or table_name in ('audit', 'report')"
    for schema, table, column in project.rows(
        f"{names} where {where} order by 1, 2, ordinal_position"
    ):
        is_clock = table == "by_check" and column.startswith("dbt_") and column != "dbt_is_deleted"
        if table != "_sqlbuild_commits":
            found.setdefault(f"{schema}.{table}", []).append(
                f"{column} is null" if is_clock else column
            )
    with chdir(project.folder):
        return {
            name: Counter(
                map(tuple, texts(project.rows(f"select {', '.join(columns)} from {name}")))
            )
            for name, columns in found.items()
        }


def isolated(function, *arguments):
    """DuckDB's threads don't survive a fork, so the process that forks never opens it."""
    with FORK.Pool(1) as pool:
        return pool.apply(function, arguments)


def torment(faulty, clean, faults, seed):
    """Run rounds until so many faults have struck. Return them by kind, and the readers' count."""
    tally, reads = FORK.Array("i", len(KINDS)), FORK.RawValue("i", 0)
    for number in count():
        runs = (10 * number, 10 * number + 1)
        for project in (faulty, clean):
            isolated(change_source, project, number)
        stop = FORK.Event()
        with alongside(*[(read_until, stop, faulty, reads)] * (number > 0)):
            try:
                with alongside(*((whole_run, faulty, run, seed, tally) for run in runs)):
                    pass
            finally:
                stop.set()
        for run in runs:
            with alongside((whole_run, clean, run, None, tally)):
                pass
        for project in (faulty, clean) if number == 0 else ():
            isolated(project.rows, "create view report as select id, amount from analytics.as_view")
        got, wanted = isolated(contents, faulty), isolated(contents, clean)
        wrong = [name for name in got | wanted if got.get(name) != wanted.get(name)]
        assert not wrong, f"round {number} left these different from a clean run's: {wrong}"
        if number and sum(tally) >= faults:
            return dict(zip(KINDS, tally, strict=True)), reads.value
    raise AssertionError


def projects(home, kind, port):
    for name in ("faulty", "clean"):
        (home / kind / name).mkdir(parents=True)
        warehouse = (
            Postgres(port) if kind == "postgres" else DuckDB(home / kind / name / "wh.duckdb")
        )
        yield Project(home / kind / name, warehouse, FILES)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--faults", type=int, default=600, help="for each warehouse")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--warehouse", choices=["postgres", "duckdb"], action="append")
    options = parser.parse_args()
    for kind in options.warehouse or ["postgres", "duckdb"]:
        server = postgres_server() if kind == "postgres" else nullcontext()
        with tempfile.TemporaryDirectory() as home, server as port:
            struck, reads = torment(*projects(Path(home), kind, port), options.faults, options.seed)
        print(
            f"{kind}: {sum(struck.values())} faults, {reads} reads, nothing lost or doubled. {struck}"
        )


if __name__ == "__main__":
    main()
