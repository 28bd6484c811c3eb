"""Our DAGs against bare tasks and Cosmos, under a real scheduler with Airflow's defaults."""

import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from statistics import median
from uuid import uuid4

from dev.benchmark import dags
from dev.benchmark.bench import OUR_BIN, Bench, Usage, measured, typical
from dev.benchmark.command_line import forget, small_project
from dev.benchmark.projects import write_files
from dev.local_airflow import LocalAirflow, Run, wait_for

# Holds back every task but the probe, without a DAG file having to know.
_ONLY_PROBES = """\
def task_policy(task):
    if "probe" not in task.task_id:
        task.pool = "closed"
"""
_HOOKS = """
on-run-start: select 1
on-run-end: "{% for schema in schemas %} grant usage on schema {{ schema }} to public; {% endfor %}"
"""
_TIMED_IMPORT = """\
import runpy, sys, time
import airflow.sdk.execution_time.task_runner
from airflow.sdk import DAG, BaseOperator
began = time.perf_counter()
runpy.run_path(sys.argv[1])
print("SECONDS", time.perf_counter() - began)
"""


@contextmanager
def airflow_with(bench: Bench, bin_dir: Path, policy: str = "") -> Iterator[LocalAirflow]:
    home = bench.home / f"airflow_{uuid4().hex[:8]}"
    write_files(home, {"dags/.keep": "", "config/airflow_local_settings.py": policy})
    url = f"postgresql+psycopg2://postgres@127.0.0.1:{bench.port}/{bench.new_database()}"
    airflow = LocalAirflow(home, home / "dags", url, bin_dir=bin_dir)
    server = {"host": "127.0.0.1", "port": bench.port, "schema": bench.database}
    airflow.add_connection("warehouse", conn_type="postgres", login="postgres", **server)
    airflow.env["DO_NOT_TRACK"] = "1"
    # New files are found at once and parsed once, so that parsing takes no one's CPU.
    airflow.configure(
        dag_processor__refresh_interval=0,
        dag_processor__bundle_refresh_check_interval=2,
        dag_processor__min_file_process_interval=3600,
        cosmos__enable_telemetry=False,
    )
    airflow.command("db", "migrate")
    with airflow.running():
        airflow.api("pools", {"name": "closed", "slots": 0})
        # A new API server takes several seconds over its first task.
        finished_run(airflow, "warm_up", dags.floor("warm_up", {"probe": []}))
        yield airflow


def finished_run(airflow: LocalAirflow, dag_id: str, source: str, **fields: object) -> Run:
    write_files(airflow.home, {f"dags/{dag_id}.py": source})
    run = airflow.trigger(dag_id, **fields)
    if run.wait(3600, every=2) != "success":
        raise RuntimeError(f"{dag_id} failed: {run.states()}")
    return run


def whole_run(bench: Bench, airflow: LocalAirflow, dag_id: str, source: str) -> float:
    bench.sql("drop schema if exists analytics cascade")
    return wall_time(finished_run(airflow, dag_id, source))


def wall_time(run: Run) -> float:
    found = run.airflow.api(run.path)
    began, ended = (datetime.fromisoformat(found[key]) for key in ("start_date", "end_date"))
    return (ended - began).total_seconds()


def upstream_ids(airflow: LocalAirflow, dag_id: str) -> dict[str, list[str]]:
    tasks = airflow.api(f"dags/{dag_id}/tasks")["tasks"]
    upstream: dict[str, list[str]] = {task["task_id"]: [] for task in tasks}
    for task in tasks:
        for child in task["downstream_task_ids"]:
            upstream[child].append(task["task_id"])
    return upstream


def runs(bench: Bench) -> None:
    project, ours = bench.project(100), {}
    with airflow_with(bench, OUR_BIN) as airflow:
        for tests in ("per_model", "each", "inline"):
            ours[tests] = whole_run(bench, airflow, tests, dags.ours(tests, project, tests))
        source = dags.floor("floor", upstream_ids(airflow, "per_model"))
        # One run varies by more than the target's margin, so these two take turns. The first run
        # of each doesn't count: it warms up the API server, and stores the Lineage tab's project.
        pair = (("floor", source), ("per_model", dags.ours("per_model", project, "per_model")))
        times = [whole_run(bench, airflow, *pair[turn % 2]) for turn in range(11)]
        floor, ours["per_model"] = median(times[2::2]), median(times[1::2])
        source = dags.ours("hooked", with_hooks(bench, 100), "per_model")
        ours["hooked"], floors = whole_run(bench, airflow, "hooked", source), {}
        for key in ("each", "hooked"):
            source = dags.floor(f"{key}_floor", upstream_ids(airflow, key))
            floors[key] = whole_run(bench, airflow, f"{key}_floor", source)
    bench.within("100 models, `per_model`", ours["per_model"], "bare tasks", floor, 1.25)
    for key, work in (("hooked", "The same, with project hooks"), ("each", "100 models, `each`")):
        bench.within(work, ours[key], "bare tasks", floors[key], 1.25)
    with (
        airflow_with(bench, bench.cosmos_bin) as airflow,
        airflow.process("triggerer", "triggerer", "--skip-serve-logs"),
    ):
        # Watcher mode at 8 active tasks is Cosmos's best setting on two cores.
        cosmos = whole_run(
            bench, airflow, "cosmos", dags.cosmos(bench, "cosmos", project, "WATCHER", 8)
        )
    for tests, target in (("per_model", 4.5), ("each", 3), ("inline", 8)):
        bench.faster(f"100 models, `{tests}`", ours[tests], "Cosmos watcher", cosmos, target)


def probe(airflow: LocalAirflow, dag_id: str, source: str, times: int) -> Usage:
    """Run one task again and again, while the rest of its DAG waits."""
    write_files(airflow.home, {f"dags/{dag_id}.py": source})
    run = airflow.trigger(dag_id)
    task_id = next(key for key in upstream_ids(airflow, dag_id) if "probe" in key)
    path, seconds = f"{run.path}/taskInstances/{task_id}", []
    for number in range(1, times + 2):

        def finished(number: int = number) -> object:
            task = airflow.api(path)
            return task["state"] == "success" and task["try_number"] == number and task["duration"]

        seconds.append(wait_for(finished, f"the probe of {dag_id}", every=2))
        if number <= times:
            run.clear(task_id)
    airflow.api(f"dags/{dag_id}", {"is_paused": True}, "PATCH")
    kilobytes = map(int, re.findall(r"PEAK_KB (\d+)", run.log(task_id)))
    return Usage(median(seconds[1:]), median(kilobytes) / 1024, "")


def variant(bench: Bench, models: int, name: str, files: dict[str, str]) -> Path:
    folder = bench.home / f"{name}_{models}"
    shutil.copytree(bench.project(models), folder, ignore=shutil.ignore_patterns("target"))
    write_files(folder, files)
    return folder


def with_hooks(bench: Bench, models: int) -> Path:
    settings = (bench.project(models) / "dbt_project.yml").read_text()
    return variant(bench, models, "hooked", {"dbt_project.yml": settings + _HOOKS})


def with_probe(bench: Bench, models: int) -> Path:
    return variant(bench, models, "probed", {"models/probe.sql": "select 1 as id"})


def one_task(bench: Bench) -> None:
    small, large = with_probe(bench, 20), with_probe(bench, 1000)
    with airflow_with(bench, OUR_BIN, _ONLY_PROBES) as airflow:
        bare = probe(airflow, "floor", dags.floor("floor", {"probe": []}), 3)
        in_small = probe(airflow, "small", dags.ours("small", small, "per_model"), 31)
        in_large = probe(airflow, "large", dags.ours("large", large, "per_model"), 31)
        bare_small, bare_large = (
            probe(airflow, f"bare_{key}", dags.alone(f"bare_{key}", upstream_ids(airflow, key)), 31)
            for key in ("small", "large")
        )
    work = "One task among 1,000 models"
    bench.within(work, in_large.seconds, "among 20", in_small.seconds, 1.5)
    growth = f"{bare_large.seconds / bare_small.seconds:.2f}x"
    times = f"{bare_large.seconds:.2f} s", f"among 20 {bare_small.seconds:.2f} s"
    bench.row("A bare task that builds only itself, among 1,000", *times, growth, "")
    extra = in_large.megabytes - bare.megabytes
    verdict = "at most +30 MB" + (", MISSED" if extra > 30 else "")
    sizes = f"{in_large.megabytes:.0f} MB", f"bare task {bare.megabytes:.0f} MB"
    bench.row("Its peak memory", *sizes, f"{extra:+.0f} MB", verdict)
    with airflow_with(bench, bench.cosmos_bin, _ONLY_PROBES) as airflow:
        cosmos = probe(airflow, "cosmos", dags.cosmos(bench, "cosmos", large, "LOCAL"), 1)
    bench.faster(work, in_large.seconds, "Cosmos local", cosmos.seconds, 15)


def dag_build(bench: Bench, bin_dir: Path, source: str) -> Usage:
    """Time a DAG file, its own imports included, in a process that has only loaded Airflow."""
    write_files(bench.home, {"timed_dag.py": source})
    command = [bin_dir / "python", "-c", _TIMED_IMPORT, "timed_dag.py"]
    usage = measured(command, bench.home, AIRFLOW_HOME=str(bench.home / "airflow_idle"))
    usage.seconds = float(usage.output.rpartition("SECONDS")[2].split()[0])
    return usage


def dag_building(bench: Bench) -> None:
    project = bench.project(1000)
    ours, cosmos = dags.ours("d", project, "per_model"), dags.cosmos(bench, "d", project, "LOCAL")
    dag_build(bench, OUR_BIN, ours)
    bench.faster(
        "Building the 1,000-model DAG",
        typical(lambda: dag_build(bench, OUR_BIN, ours).seconds, 9),
        "Cosmos",
        typical(lambda: dag_build(bench, bench.cosmos_bin, cosmos).seconds, 9),
        5,
    )
    cold = {}
    for models in (500, 5000):
        forget(bench.project(models))("ours")
        cold[models] = dag_build(bench, OUR_BIN, dags.ours("d", bench.project(models), "each"))
    work = "Cold parse and DAG build, 5,000 models"
    bench.within(work, cold[5000].seconds, "500 models", cold[500].seconds, 12)
    bench.within(work, cold[5000].seconds, "import timeout", 30, 1)
    bench.within(
        "Its peak memory", cold[5000].megabytes, "500 models", cold[500].megabytes, 12, "MB"
    )


def column_tests(bench: Bench) -> None:
    columns = {"id": "unique, not_null", **{f"c{n}": "not_null" for n in range(7)}}
    columns |= {f"k{n}": "{accepted_values: {arguments: {values: [0, 1, 2]}}}" for n in range(3)}
    listed = ", ".join(
        f"{{name: {name}, data_tests: [{tests}]}}" for name, tests in columns.items()
    )
    source = f"sources: [{{name: raw, tables: [{{name: wide, columns: [{listed}]}}]}}]"
    project = small_project(bench, "wide", {"models/p.yml": source})
    values = ", ".join(f"n % 3 as {name}" for name in columns if name != "id")
    rows = f"select n as id, {values} from generate_series(1, 10000000) n"
    bench.sql(f"create schema raw; create table raw.wide as {rows}")
    bench.sql("vacuum analyze raw.wide")
    with airflow_with(bench, OUR_BIN) as airflow:
        run = finished_run(airflow, "wide", dags.ours("wide", project, "per_model"))
        (task,) = run.tasks().values()
    theirs = bench.command("dbt", project, "test").seconds
    bench.faster("12 column tests, 10 million rows", task["duration"], "dbt", theirs, 2)
    bench.sql("drop schema raw cascade")
