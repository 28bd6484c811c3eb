"""Run the example project in a real Airflow, on SQLite and DuckDB."""

import argparse
import signal
from contextlib import suppress
from pathlib import Path

import duckdb

from dev.local_airflow import LocalAirflow

ROOT = Path(__file__).resolve().parent.parent
HOME = ROOT / ".demo"
WAREHOUSE = HOME / "shop.duckdb"


def demo_airflow(port: int | None = None) -> LocalAirflow:
    airflow = LocalAirflow(HOME, ROOT / "dags_examples", port=port)
    airflow.add_connection("shop_duckdb", conn_type="duckdb", host=str(WAREHOUSE))
    # The Postgres examples have no connection here, and SQLite takes few writers.
    airflow.configure(core__dags_are_paused_at_creation=True, core__parallelism=4)
    print("Starting Airflow ...", flush=True)
    airflow.command("db", "migrate")
    return airflow


def run_example() -> int:
    airflow = demo_airflow()
    with airflow.running():
        run = airflow.trigger("shop_duckdb")
        airflow.api("dags/shop_duckdb", {"is_paused": False}, "PATCH")
        print("Running the DAG shop_duckdb ...\n", flush=True)
        state = run.wait()
        for task in sorted(run.tasks().values(), key=lambda task: task["end_date"] or ""):
            print(f"  {task['state']:16}{task['operator_name']:10}{task['task_display_name'][:60]}")
    print(f"\nThe run ended in {state}.")
    if state == "success":
        with duckdb.connect(WAREHOUSE, read_only=True) as connection:
            connection.sql("from customers order by spent desc").show()
    print("To look at it in Airflow's UI, run `make ui` and open http://127.0.0.1:8080")
    return int(state != "success")


def serve_ui(port: int) -> int:
    airflow = demo_airflow(port)
    with airflow.running(), suppress(KeyboardInterrupt):
        print(f"Open {airflow.url}/dags/shop_duckdb. Ctrl-C stops Airflow.", flush=True)
        signal.pause()
    return 0


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ui", type=int, metavar="PORT", help="serve the UI instead")
    ui_port = parser.parse_args().ui
    raise SystemExit(serve_ui(ui_port) if ui_port else run_example())
