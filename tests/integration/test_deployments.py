"""Celery workers, a versioned bundle and OpenLineage. `make integration` installs their providers."""

import json
import os
import shutil
import signal
import subprocess
from contextlib import ExitStack, contextmanager

from dev.local_airflow import LocalAirflow, wait_for
from dev.postgres_server import free_port
from tests.provider.conftest import PRELUDE
from tests.support import Postgres, write_files

DAG_FILE = """
from pathlib import Path

SqlBuildDag(
    "shop", project_dir=Path(__file__).parent / "shop", target=PostgresTarget("warehouse", "analytics"),
    operator_args={"retries": 2, "retry_delay": timedelta(0)},
)
"""
SLEEPERS = (
    "select 1 from pg_stat_activity where wait_event = 'PgSleep' and datname = current_database()"
)


def prepared(home, postgres, files):
    write_files(home / "dags/shop", {"dbt_project.yml": "", **files})
    (home / "dags/shop.py").write_text(PRELUDE + DAG_FILE)
    metadata = f"postgres@127.0.0.1:{postgres.port}/{Postgres(postgres.port).database}"
    airflow = LocalAirflow(home, home / "dags", f"postgresql+psycopg2://{metadata}")
    airflow.add_connection("warehouse", **postgres.connection_fields())
    airflow.configure(core__parallelism=4, celery__result_backend=f"db+postgresql://{metadata}")
    airflow.command("db", "migrate")
    return airflow


@contextmanager
def redis_server(home):
    assert shutil.which("redis-server"), "Install Redis, with `apt-get install redis-server`."
    port = free_port()
    command = ["redis-server", "--bind", "127.0.0.1", "--port", str(port), "--save", ""]
    with subprocess.Popen(command, cwd=home, stdout=subprocess.DEVNULL) as server:
        try:
            yield f"redis://127.0.0.1:{port}/0"
        finally:
            server.terminate()


def descendants(pid):
    children = subprocess.run(
        ["pgrep", "-P", str(pid)], capture_output=True, text=True
    ).stdout.split()
    return [pid, *(found for child in children for found in descendants(int(child)))]


def test_celery_worker_is_killed_midway(tmp_path, postgres):
    postgres.query("create sequence tries")
    late_hook = """after_commit("select pg_sleep(600) where nextval('tries') = 1")"""
    files = {
        "seeds/s.csv": "id\n1\n2\n",
        "models/a.sql": "{{ config(materialized='incremental', post_hook=%s) }} select * from {{ ref('s') }}"
        % late_hook,
        "models/b.sql": "{{ config(materialized='table') }} select count(*) as n from {{ ref('a') }}",
    }
    airflow = prepared(tmp_path, postgres, files)
    with ExitStack() as stack:
        airflow.configure(
            core__executor="CeleryExecutor",
            celery__broker_url=stack.enter_context(redis_server(tmp_path)),
            celery__worker_concurrency=2,
            scheduler__task_instance_heartbeat_timeout=15,
            scheduler__task_instance_heartbeat_timeout_detection_interval=2,
        )
        workers = []
        for name in ("one", "two"):  # each has its own copy of the project, and its own cache
            own = tmp_path / name
            shutil.copytree(tmp_path / "dags", own / "dags")
            places = {
                "AIRFLOW_HOME": own,
                "AIRFLOW__CORE__DAGS_FOLDER": own / "dags",
                "XDG_CACHE_HOME": own,
            }
            command = ("celery", "worker", "--skip-serve-logs", "--celery-hostname", name)
            workers.append(
                stack.enter_context(
                    airflow.process(name, *command, **{k: str(v) for k, v in places.items()})
                )
            )
        stack.enter_context(airflow.running())
        run = airflow.trigger("shop")
        wait_for(lambda: postgres.query(SLEEPERS), "the rows to be committed")
        task_pid = run.tasks()["a.run"]["pid"]
        (family,) = (pids for worker in workers if task_pid in (pids := descendants(worker.pid)))
        for pid in family:
            os.kill(pid, signal.SIGKILL)
        assert run.wait() == "success"
        assert run.tasks()["a.run"]["try_number"] == 2
    assert postgres.query("select n from analytics.b") == [(2,)]
    assert all((tmp_path / name / "dags/shop/target/sqlbuild").is_dir() for name in ("one", "two"))


def test_task_runs_its_own_runs_version_and_reports_lineage(tmp_path, postgres):
    files = {
        "models/a.sql": "{{ config(materialized='table') }} select pg_advisory_xact_lock(7)::text as id",
        "models/b.sql": "{{ config(materialized='table') }} select 'first' as version from {{ ref('a') }}",
        "models/p.yml": "models: [{name: b, columns: [{name: version, data_tests: [unique]}]}]",
    }
    airflow, repository = prepared(tmp_path, postgres, files), tmp_path / "dags"

    def commit():
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
        for command in (
            ["init", "-qb", "main"],
            ["add", "."],
            [*identity, "commit", "-qm", "Change"],
        ):
            subprocess.run(["git", *command], cwd=repository, check=True)

    commit()
    airflow.add_connection("repository", conn_type="git", host=str(repository))
    options = {"git_conn_id": "repository", "tracking_ref": "main", "refresh_interval": 1}
    bundle = {
        "name": "git",
        "classpath": "airflow.providers.git.bundles.git.GitDagBundle",
        "kwargs": options,
    }
    transport = {"type": "file", "log_file_path": str(tmp_path / "lineage.jsonl"), "append": True}
    airflow.configure(
        dag_processor__dag_bundle_config_list=json.dumps([bundle]),
        dag_processor__dag_bundle_storage_path=tmp_path / "bundles",
        dag_processor__bundle_refresh_check_interval=1,
        openlineage__transport=json.dumps(transport),
    )
    with airflow.running(), postgres.connect() as holder:
        holder.execute("select pg_advisory_lock(7)")
        run = airflow.trigger("shop")
        wait_for(lambda: run.states()["a.run"] == "running", "the run to start")
        write_files(
            repository / "shop", {"models/b.sql": files["models/b.sql"].replace("first", "second")}
        )
        commit()
        wait_for(
            lambda: airflow.api("dags/shop/dagVersions")["total_entries"] == 2, "a new DAG version"
        )
        holder.execute("select pg_advisory_unlock(7)")
        assert run.wait() == "success"
        assert postgres.query("select version from analytics.b") == [("first",)]
        assert airflow.trigger("shop").wait() == "success"
        assert postgres.query("select version from analytics.b") == [("second",)]

    events = map(json.loads, (tmp_path / "lineage.jsonl").read_text().splitlines())
    complete = {e["job"]["name"]: e for e in events if e["eventType"] == "COMPLETE"}
    model, (test,) = complete["shop.b.run"], [e for name, e in complete.items() if "unique" in name]
    place = f"postgres://127.0.0.1:{postgres.port}"
    for side, name in (("inputs", "a"), ("outputs", "b")):
        assert [(d["namespace"], d["name"]) for d in model[side]] == [
            (place, f"{postgres.database}.analytics.{name}")
        ]
    assert "as version" in model["job"]["facets"]["sql"]["query"]
    (assertion,) = test["inputs"][0]["facets"]["dataQualityAssertions"]["assertions"]
    assert (assertion["success"], assertion["column"]) == (True, "version")
