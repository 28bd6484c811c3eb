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

  cd {name}
  airflow-sqlbuild build
  airflow-sqlbuild show -s customers

To run it in Airflow, put the folder in your DAGs folder, and add its connection:

  airflow connections add {name} --conn-json {connection}"""


def write_starter(name: str) -> None:
    if not PROJECT_NAME.fullmatch(name) or name == "dbt":
        raise ProjectError(f"{name!r} can't name a project. Use a name such as my_shop.")
    folder = Path(name)
    if folder.exists() and (folder.is_file() or any(folder.iterdir())):
        raise ProjectError(f"{name} is already here, so nothing was written. Give another name.")
    for file, text in _FILES.items():
        path = folder / file.replace("<name>", name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text.replace("<name>", name), "utf-8")
    fields = {"conn_type": "duckdb", "host": str(folder.resolve() / "warehouse.duckdb")}
    click.echo(_NEXT.format(name=name, connection=shlex.quote(json.dumps(fields))))
