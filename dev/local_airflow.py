"""A real Airflow in a folder of its own, listening on loopback only."""

import json
import os
import secrets
import signal
import subprocess
import sys
import time
import urllib.request
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any
from urllib.parse import quote

from dev.postgres_server import free_port


def wait_for(
    condition: Callable[[], Any], what: str, seconds: float = 180, every: float = 0.25
) -> Any:
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"Gave up waiting for {what}.")
        time.sleep(every)
    return found


class LocalAirflow:
    def __init__(
        self,
        home: Path,
        dags: Path,
        database_url: str | None = None,
        port: int | None = None,
        bin_dir: Path = Path(sys.executable).parent,
    ) -> None:
        home.mkdir(parents=True, exist_ok=True)
        self.home, self.bin_dir = home, bin_dir
        self.url = f"http://127.0.0.1:{(port := port or free_port())}"
        self.env = {
            key: value for key, value in os.environ.items() if not key.startswith("AIRFLOW")
        }
        self.env.pop("PYTHONDONTWRITEBYTECODE", None)  # each task would compile Airflow again
        self.env |= {"AIRFLOW_HOME": str(home), "PATH": f"{bin_dir}:{os.environ['PATH']}"}
        self.env["no_proxy"] = "127.0.0.1,localhost"
        self.configure(
            core__dags_folder=dags,
            core__load_examples=False,
            core__dags_are_paused_at_creation=False,
            core__simple_auth_manager_all_admins=True,
            core__execution_api_server_url=f"{self.url}/execution/",
            api__host="127.0.0.1",
            api__port=port,
            api__base_url=self.url,
            api_auth__jwt_secret=secrets.token_hex(32),
            database__sql_alchemy_conn=database_url or f"sqlite:///{home}/airflow.db",
        )
        self._token = ""
        self._opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def configure(self, **settings: object) -> None:
        self.env |= {f"AIRFLOW__{key.upper()}": str(value) for key, value in settings.items()}

    def add_connection(self, conn_id: str, **fields: object) -> None:
        self.env[f"AIRFLOW_CONN_{conn_id.upper()}"] = json.dumps(fields)

    def command(self, *arguments: str, check: bool = True) -> subprocess.CompletedProcess[str]:
        done = subprocess.run(
            [self.bin_dir / "airflow", *arguments],
            env=self.env,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        if check and done.returncode:
            raise RuntimeError(f"airflow {' '.join(arguments)} failed:\n{done.stdout[-4000:]}")
        return done

    @contextmanager
    def process(self, name: str, *arguments: str, **env: str) -> Iterator[subprocess.Popen[bytes]]:
        with (self.home / f"{name}.log").open("ab") as output:
            started = subprocess.Popen(
                [self.bin_dir / "airflow", *arguments],
                env=self.env | env,
                stdout=output,
                stderr=subprocess.STDOUT,
                start_new_session=True,
            )
        try:
            yield started
        finally:
            with suppress(ProcessLookupError, subprocess.TimeoutExpired):
                os.killpg(started.pid, signal.SIGTERM)
                started.wait(5)
            with suppress(ProcessLookupError):
                os.killpg(started.pid, signal.SIGKILL)
            started.wait()

    @contextmanager
    def running(self) -> Iterator[None]:
        """Run the API server, the DAG processor and a scheduler."""
        with ExitStack() as stack:
            stack.enter_context(self.process("api-server", "api-server"))
            stack.enter_context(self.process("dag-processor", "dag-processor"))
            self._token = wait_for(self._log_in, f"the API server; see {self.home}/api-server.log")
            # The log server would listen on every interface.
            stack.enter_context(self.process("scheduler", "scheduler", "--skip-serve-logs"))
            yield

    def _log_in(self) -> str | None:
        with suppress(OSError), self._opener.open(f"{self.url}/auth/token") as response:
            return str(json.load(response)["access_token"])
        return None

    def api(self, path: str, body: object = None, method: str | None = None) -> Any:
        request = urllib.request.Request(
            f"{self.url}/api/v2/{path}",
            None if body is None else json.dumps(body).encode(),
            {"Authorization": f"Bearer {self._token}", "Content-Type": "application/json"},
            method=method,
        )
        with self._opener.open(request) as response:
            return json.loads(response.read() or "null")

    def trigger(self, dag_id: str, **fields: object) -> "Run":
        def is_parsed() -> bool:
            with suppress(OSError):
                return not self.api(f"dags/{dag_id}")["is_stale"]
            return False

        wait_for(is_parsed, f"the DAG {dag_id} to be parsed")
        created = self.api(f"dags/{dag_id}/dagRuns", {"logical_date": None, **fields})
        return Run(self, dag_id, created["dag_run_id"])


class Run:
    def __init__(self, airflow: LocalAirflow, dag_id: str, run_id: str) -> None:
        self.airflow, self.dag_id, self.run_id = airflow, dag_id, run_id
        self.path = f"dags/{dag_id}/dagRuns/{quote(run_id)}"

    def wait(self, seconds: float = 300, every: float = 0.25) -> str:
        def final_state() -> str | None:
            state = self.airflow.api(self.path)["state"]
            return state if state in ("success", "failed") else None

        return str(wait_for(final_state, f"a run of {self.dag_id} to end", seconds, every))

    def tasks(self) -> dict[str, dict[str, Any]]:
        found: dict[str, dict[str, Any]] = {}
        while True:
            page = self.airflow.api(f"{self.path}/taskInstances?limit=100&offset={len(found)}")
            found |= {task["task_id"]: task for task in page["task_instances"]}
            if len(found) >= page["total_entries"]:
                return found

    def states(self) -> dict[str, str | None]:
        return {task_id: task["state"] for task_id, task in self.tasks().items()}

    def clear(self, task_id: str) -> None:
        """Do what the UI's Clear button does, with its default of including downstream tasks."""
        choices = {"dry_run": False, "only_failed": False, "include_downstream": True}
        body = {"dag_run_id": self.run_id, "task_ids": [task_id], **choices}
        self.airflow.api(f"dags/{self.dag_id}/clearTaskInstances", body)

    def mark(self, task_id: str, state: str) -> None:
        self.airflow.api(f"{self.path}/taskInstances/{task_id}", {"new_state": state}, "PATCH")

    def log(self, task_id: str) -> str:
        folder = self.airflow.home / f"logs/dag_id={self.dag_id}/run_id={self.run_id}"
        return "".join(p.read_text() for p in sorted(folder.glob(f"task_id={task_id}/**/*.log")))
