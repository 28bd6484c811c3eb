"""`init`: a small project that builds as it is, on the command line and in Airflow."""

import json
import shlex
from pathlib import Path

import click

from airflow_sqlbuild.errors import ProjectError
from airflow_sqlbuild.parser.projects import PROJECT_NAME

_FILES = {
    "dbt_project.yml": """\
name: "<name>"
profile: "<name>"
clean-targets: [target, dbt_packages]

models:
  "<name>":
    marts:
      +materialized: table
""",
    "profiles.yml": """\
# Only the command line reads this file. In Airflow the DAG's target takes its place.
"<name>":
  target: dev
  outputs:
    dev: {type: duckdb, path: warehouse.duckdb, schema: dev, threads: 4}
    prod: {type: duckdb, path: warehouse.duckdb, schema: main, threads: 4}
""",
    "<name>_dag.py": '''\
"""Builds the project in this folder, with a task for each seed, model and test."""

from pathlib import Path

from airflow_sqlbuild import DuckDBTarget, SqlBuildDag

dag = SqlBuildDag(
    dag_id="<name>",
    schedule=None,
    project_dir=Path(__file__).parent,
    target=DuckDBTarget(conn_id="<name>", schema="main", name="prod"),
)
''',
    "seeds/raw_orders.csv": """\
id,customer,ordered_on,cents
1,Ada,2026-01-05,1250
2,Grace,2026-01-05,800
3,Ada,2026-01-06,2100
4,Edsger,2026-01-07,475
""",
    "models/staging/orders.sql": """\
select id as order_id, customer, ordered_on, cents / 100 as amount
from {{ ref('raw_orders') }}
""",
    "models/marts/customers.sql": """\
select customer, count(*) as orders, sum(amount) as spent
from {{ ref('orders') }}
group by customer
""",
    "models/models.yml": """\
models:
  - name: orders
    description: One row for each order.
    columns:
      - name: order_id
        data_tests: [unique, not_null]
  - name: customers
    description: What each customer has ordered so far.
    columns:
      - name: customer
        data_tests: [unique]
""",
    ".gitignore": "target/\ndbt_packages/\n*.duckdb*\n",
    ".airflowignore": "target/\ndbt_packages/\n",
}
_NEXT = """\
Wrote the project {name}. Try it:

{cd}  airflow-sqlbuild build
  airflow-sqlbuild show -s customers

To run it in Airflow, put the folder in your DAGs folder, and add its connection:

  airflow connections add {name} --conn-json {connection}"""


def write_starter(place: str) -> None:
    """`place` is the name of a new or empty folder, or `.` for the current one."""
    folder, is_here = Path(place), Path(place) == Path()
    name = Path.cwd().name if is_here else place
    if not PROJECT_NAME.fullmatch(name) or name == "dbt":
        advice = "Rename this folder, or give a name" if is_here else "Use a name"
        raise ProjectError(f"{name!r} can't name a project. {advice} such as my_shop.")
    if folder.is_file() or (folder.is_dir() and any(map(_is_in_the_way, folder.iterdir()))):
        cause = "this folder is not empty" if is_here else f"{name} is already here"
        raise ProjectError(f"{cause}, so nothing was written. Give the name of a new folder.")
    for file, text in _FILES.items():
        path = folder / file.replace("<name>", name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text.replace("<name>", name), "utf-8")
    fields = {"conn_type": "duckdb", "host": str(folder.resolve() / "warehouse.duckdb")}
    cd = "" if is_here else f"  cd {name}\n"
    click.echo(_NEXT.format(name=name, cd=cd, connection=shlex.quote(json.dumps(fields))))


def _is_in_the_way(path: Path) -> bool:
    """A fresh folder often holds .git or .venv already."""
    return path.name in _FILES or not path.name.startswith(".")
