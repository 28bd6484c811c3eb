"""Write a synthetic dbt project of any size that builds on DuckDB and Postgres.

The same arguments give the same files. Another seed gives another graph, so a
result can be checked on a project that nobody tuned to. Every model keeps the
columns (id, account_id, status, amount, updated_at) and one row per id; every
test passes.
"""

import random
from pathlib import Path

STATUSES = ["placed", "shipped", "returned"]

PROJECT = """\
name: synthetic
version: "1.0"
config-version: 2
profile: synthetic
vars:
  statuses: [placed, shipped, returned]
models:
  synthetic:
    staging: {+materialized: view, +tags: [staging]}
    intermediate: {+materialized: view}
    marts: {+materialized: table, +tags: [marts]}
"""

MACROS = """\
{% macro rounded(expression, places=2) -%}
  round(cast({{ expression }} as {{ dbt.type_numeric() }}), {{ places }})
{%- endmacro %}

{% macro amount_when(status, alias) -%}
  {{ return(adapter.dispatch('amount_when')(status, alias)) }}
{%- endmacro %}

{% macro default__amount_when(status, alias) -%}
  case when {{ alias }}.status = '{{ status }}' then {{ alias }}.amount else 0 end
{%- endmacro %}
"""


def staging_sql(seed_name: str) -> str:
    return f"""\
with source as (
    select * from {{{{ ref('{seed_name}') }}}}
)
select id, account_id, lower(status) as status, amount, updated_at
from source
"""


def joined_sql(parents: list[str], rng: random.Random, incremental: bool) -> str:
    """Join the parents on id; about half of the models use loops and macros."""
    config = "{{ config(materialized='incremental', unique_key='id') }}\n" if incremental else ""
    ctes = ",\n".join(
        f"p{i} as (\n    select * from {{{{ ref('{name}') }}}}\n)" for i, name in enumerate(parents)
    )
    mean = f"({' + '.join(f'p{i}.amount' for i in range(len(parents)))}) / {len(parents)}"
    if rng.random() < 0.5:
        amount = f"""\
    {{% for status in var('statuses') -%}}
    {{{{ amount_when(status, 'p0') }}}} as {{{{ status }}}}_amount,
    {{% endfor -%}}
    {{{{ rounded('{mean} + {rng.randint(1, 999)}') }}}} as amount,"""
    else:
        amount = f"    round(cast({mean} + {rng.randint(1, 999)} as numeric(18, 4)), 2) as amount,"
    joins = "".join(f"join p{i} on p{i}.id = p0.id\n" for i in range(1, len(parents)))
    newer = (
        "{% if is_incremental() %}\n"
        "where p0.updated_at >= (select max(updated_at) from {{ this }})\n"
        "{% endif %}\n"
        if incremental
        else ""
    )
    return (
        f"{config}with {ctes}\nselect\n    p0.id,\n    p0.account_id,\n    p0.status,\n"
        f"{amount}\n    p0.updated_at\nfrom p0\n{joins}{newer}"
    )


def properties(name: str, rng: random.Random) -> str:
    """Describe one model, with two tests on average."""
    key_tests = rng.choice(["[unique, not_null]", "[unique, not_null]", "[unique]"])
    status_test = (
        f"\n        data_tests:\n          - accepted_values:\n"
        f"              arguments: {{values: [{', '.join(STATUSES)}]}}"
        if rng.random() < 1 / 3
        else ""
    )
    return f"""\
  - name: {name}
    description: One row per order, as {name} sees it.
    columns:
      - name: id
        description: The order's key.
        data_tests: {key_tests}
      - name: status
        description: Where the order stands.{status_test}
      - name: amount
        description: The order's value in dollars.
"""


def seed_csv(rows: int, rng: random.Random) -> str:
    lines = [
        f"{i},{rng.randint(1, 50)},{rng.choice(STATUSES)},{rng.randint(100, 99999) / 100:.2f},"
        f"2026-{rng.randint(1, 12):02}-{rng.randint(1, 28):02} 12:00:00"
        for i in range(1, rows + 1)
    ]
    return "id,account_id,status,amount,updated_at\n" + "\n".join(lines) + "\n"


def project_files(models: int, rows: int, rng: random.Random) -> dict[str, str]:
    files = {"dbt_project.yml": PROJECT, "macros/amounts.sql": MACROS}
    seeds = [f"raw_{i}" for i in range(max(1, models // 25))]
    for name in seeds:
        files[f"seeds/{name}.csv"] = seed_csv(rows, rng)

    built: dict[str, list[str]] = {"staging": [], "intermediate": [], "marts": []}
    for i in range(models):
        layer = "staging" if i <= 0.3 * models else "intermediate" if i < 0.6 * models else "marts"
        name = f"{ {'staging': 'stg', 'intermediate': 'int', 'marts': 'fct'}[layer] }_{i}"
        if layer == "staging":
            sql = staging_sql(rng.choice(seeds))
        else:
            pool = built["staging"] + (built["intermediate"] + built["marts"]) * (layer == "marts")
            parents = rng.sample(pool, min(len(pool), rng.randint(1, 3)))
            sql = joined_sql(parents, rng, incremental=layer == "marts" and rng.random() < 0.25)
        folder = f"models/{layer}/area_{i // 20}"
        files[f"{folder}/{name}.sql"] = sql
        files.setdefault(f"{folder}/_models.yml", "version: 2\nmodels:\n")
        files[f"{folder}/_models.yml"] += properties(name, rng)
        built[layer].append(name)
    return files


def write_project(folder: Path, models: int, seed: int, rows: int = 200) -> Path:
    write_files(folder, project_files(models, rows, random.Random(seed)))
    return folder


def write_files(folder: Path, files: dict[str, str]) -> None:
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8")
