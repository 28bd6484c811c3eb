import os
import signal
import tempfile

import pytest

from dev.postgres_server import HOW_TO_INSTALL, find_pg_ctl, postgres_server
from tests.support import DuckDB, Postgres, Project

# Set before any test imports Airflow, which would otherwise write to ~/airflow.
_SCRATCH = tempfile.TemporaryDirectory()
os.environ["AIRFLOW_HOME"] = os.environ["XDG_CACHE_HOME"] = _SCRATCH.name
# A shell's background job ignores Ctrl-C, and the commands under test would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


def skip_unless_ci(reason):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


@pytest.fixture(scope="session")
def postgres_port():
    if not find_pg_ctl():
        skip_unless_ci(HOW_TO_INSTALL)
    with postgres_server() as port:
        yield port


@pytest.fixture
def postgres(postgres_port):
    return Postgres(postgres_port)


@pytest.fixture
def duckdb_file(tmp_path):
    return DuckDB(tmp_path / "wh.duckdb")


@pytest.fixture(params=["duckdb", "postgres"])
def warehouse(request):
    return request.getfixturevalue({"duckdb": "duckdb_file", "postgres": "postgres"}[request.param])


@pytest.fixture
def project(tmp_path, warehouse):
    return Project(tmp_path, warehouse)


@pytest.fixture
def duckdb_project(tmp_path, duckdb_file):
    return Project(tmp_path, duckdb_file)


@pytest.fixture
def postgres_project(tmp_path, postgres):
    return Project(tmp_path, postgres)
