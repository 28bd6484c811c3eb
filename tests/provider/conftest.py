"""One real Airflow, with a scheduler, for all the tests that need one."""

import textwrap
from uuid import uuid4

import pytest

from dev.local_airflow import LocalAirflow
from tests.support import Postgres, write_files

PRELUDE = """\
from datetime import datetime, timedelta

from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.sdk import DAG, TaskGroup, task
from airflow.sdk.exceptions import AirflowSkipException

from airflow_sqlbuild import *

"""


class Deployment:
    """Puts a project and its DAG file where the running Airflow finds them."""

    def __init__(self, airflow, warehouse, folder):
        self.airflow, self.warehouse = airflow, warehouse
        self.name = f"t_{uuid4().hex[:10]}"
        self.folder = folder / "shop"

    def connect(self, conn_id):
        fields = self.warehouse.connection_fields()
        self.airflow.api("connections", {"connection_id": conn_id, **fields})

    def write(self, files):
        write_files(self.folder, files)

    def deploy(self, files, dag="SqlBuildDag(NAME, **PROJECT, **ARGS)", **arguments):
        self.write({"dbt_project.yml": "", **files})
        self.connect(self.name)
        target = {"postgres": "PostgresTarget", "duckdb": "DuckDBTarget"}[self.warehouse.name]
        head = (
            f"NAME = {self.name!r}\nARGS = {arguments!r}\n"
            f"PROJECT = dict(project_dir={str(self.folder)!r}, target={target}(NAME, 'analytics'))\n"
        )
        path = self.airflow.home / "dags" / f"{self.name}.py"
        path.write_text(PRELUDE + head + textwrap.dedent(dag))

    def trigger(self, **fields):
        return self.airflow.trigger(self.name, **fields)


@pytest.fixture(scope="session")
def airflow(tmp_path_factory, postgres_port):
    home = tmp_path_factory.mktemp("airflow")
    (home / "dags").mkdir()
    metadata = Postgres(postgres_port)
    url = f"postgresql+psycopg2://postgres@127.0.0.1:{postgres_port}/{metadata.database}"
    airflow = LocalAirflow(home, home / "dags", url)
    airflow.configure(
        core__parallelism=6,
        dag_processor__refresh_interval=0,
        dag_processor__bundle_refresh_check_interval=1,
        dag_processor__min_file_process_interval=3600,
        scheduler__scheduler_idle_sleep_time=0.2,
        workers__min_heartbeat_interval=1,
    )
    airflow.command("db", "migrate")
    with airflow.running():
        yield airflow


@pytest.fixture
def deployment(airflow, warehouse, tmp_path):
    return Deployment(airflow, warehouse, tmp_path)
