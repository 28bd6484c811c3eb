"""Print ratios against bare Airflow, Cosmos and dbt-core, as a Markdown table."""

import argparse
import os
import platform
import random
import tempfile
from pathlib import Path

from dev.benchmark import command_line, features, in_airflow
from dev.benchmark.bench import Bench
from dev.benchmark.beyond import reuse_and_gate
from dev.benchmark.key_checks import key_checks
from dev.postgres_server import postgres_server

PARTS = {
    part.__name__: part
    for part in (
        *(in_airflow.runs, in_airflow.one_task, in_airflow.dag_building, in_airflow.column_tests),
        *(command_line.parsing, command_line.building, command_line.seeding),
        *(features.features, features.macro_heavy, features.selectors),
        *(key_checks, reuse_and_gate),
    )
}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
parser.add_argument("--seed", type=int, default=random.randrange(10**6), help="default: random")
parser.add_argument("--project", type=Path, help="also time a cold parse of this DuckDB project")
options = parser.parse_args()

print(f"Seed {options.seed}; {os.cpu_count()} cores; Python {platform.python_version()}.\n")
with tempfile.TemporaryDirectory() as home, postgres_server() as port:
    bench = Bench(Path(home), port, options.seed, options.project and options.project.resolve())
    bench.row("Work", "Ours", "Against", "Ratio", "Target")
    bench.row(*["---"] * 5)
    for name in options.only:
        PARTS[name](bench)
