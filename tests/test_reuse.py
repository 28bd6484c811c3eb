"""`build --reuse` leaves unchanged nodes alone, and never leaves stale data."""

import random
import re
import shutil

import pytest

from tests.support import DuckDB, Postgres, Project, texts

SOURCES = """
sources:
  - name: raw
    tables:
      - {name: s0}
      - {name: s1}
      - {name: s2, config: {loaded_at_field: loaded, meta: {every_write_moves_loaded_at: true}}}
      - {name: filtered}
exposures: [{name: board, type: dashboard, owner: {email: a@example.com}, depends_on: [ref('top')]}]
"""
RAW = (
    "create schema raw;"
    + "".join(
        f"create table raw.s{n} as select id, id * 2 as n, 0 as loaded from generate_series(1, 5) as t (id);"
        for n in range(3)
    )
    + "create view raw.filtered as select * from raw.s0 where id > 1"
)
CHAIN = {
    "models/sources.yml": SOURCES,
    "seeds/codes.csv": "id,n\n1,1\n",
    "models/low.sql": "select id, n from {{ source('raw', 'filtered') }}",
    "models/mid.sql": "{{ config(materialized='ephemeral') }} select * from {{ ref('low') }}",
    "models/top.sql": "{{ config(materialized='table', post_hook='insert into raw.s1 (id) values (0)') }} select id, sum(n) as n from {{ ref('mid') }} group by 1",
    "models/latest.sql": """{{ config(materialized='incremental', unique_key='id') }} select * from {{ source('raw', 's2') }}
        {% if is_incremental() %} where loaded >= (select max(loaded) from {{ this }}) {% endif %}""",
    "tests/small.sql": "select * from {{ ref('top') }} where n > 100",
}
GROWING = """{{ config(materialized='incremental') }} select id from {{ source('raw', 's0') }}
    {%% if is_incremental() %%} where %s {%% endif %%}"""


def ran(project, arguments=""):
    project.call(f"build --reuse {arguments}")
    results = project.artifact("run_results.json")["results"]
    built = [r for r in results if r["status"] != "no-op" and "reused" not in (r["message"] or "")]
    return {result["unique_id"].split(".")[2] for result in built}


def test_only_what_changed_runs(project):
    project.write(CHAIN)
    project.rows(RAW)
    assert ran(project) == {"codes", "low", "top", "latest", "small"}
    assert ran(project) == {"latest"}  # whose incremental branch has not run yet
    assert ran(project) == set()
    assert project.rows("select count(*) from raw.s1") == [(6,)]

    project.rows("update raw.s0 set n = 3 where id = 2")
    plan = project.run("plan")
    assert "rebuild low: raw.filtered changed" in plan
    assert "reuse   latest" in plan
    assert "Downstream exposures: board" in plan
    assert ran(project) == {"low", "top", "small"}

    project.rows("update raw.s2 set loaded = 1 where id = 1; delete from analytics.codes")
    assert ran(project) == {"latest", "codes"}
    assert ran(project, "--gate") == set()
    assert ran(project, "--full-refresh -s latest") == ran(project) == {"latest"}

    project.rows("update raw.s0 set n = 500")
    assert ran(project) == ran(project) | {"low"} == {"low", "top", "small"}


@pytest.mark.parametrize(
    ("sql", "reason"),
    [
        ("select current_date as day", "current_date"),
        ("select random() as n", "rand"),
        ("select cast('today' = 'x' as int) as n", "current time"),
        ("select cast('now()' = 'x' as int) as n", "current time"),
        ("select version() as n", "version"),
        ("select * from raw.s0", "without ref"),
        (
            "with s0 as (select 1 as n) select * from s0 cross join (select id from raw.s0) as t",
            "without ref",
        ),
        ("{% do run_query('select 1') %} select 1 as n", "while it compiles"),
        (GROWING % "id > (select max(id) from {{ this }}) order by id limit 1", "its own rows"),
        (GROWING % "id - (select max(id) from {{ this }}) <= 2", "its own rows"),
        (GROWING % "id >= (select min(id) from {{ this }}) - 2", "its own rows"),
        (GROWING % "not id > (select max(id) from {{ this }}) + 2", "its own rows"),
        (
            "{{ config(materialized='table', post_hook='update {{ this }} set n = 2') }} select 1 as n",
            "a hook changes its rows",
        ),
    ],
)
def test_rebuilds_when_unsure(project, sql, reason):
    project.write({"models/sources.yml": SOURCES, "models/top.sql": sql})
    project.rows(RAW)
    assert [ran(project) for _ in range(3)] == [{"top"}] * 3
    assert re.search(f"rebuild top: .*{reason}", project.run("plan"))


def test_only_the_branch_that_is_built_is_compiled(project):
    purge = "{% do run_query('delete from ' ~ this) %} true"
    project.write({"models/sources.yml": SOURCES, "models/top.sql": GROWING % purge})
    project.rows(RAW)
    ran(project)
    assert project.rows("select count(*) from analytics.top") == [(5,)]


def test_another_time_zone_rebuilds(project):
    day = "cast(cast('2026-01-01 01:00:00+00' as timestamptz) as date) as day"
    project.write({"models/a.sql": "{{ config(materialized='table') }} select " + day})
    for zone, expected in (("UTC", "2026-01-01"), ("America/New_York", "2025-12-31")):
        if project.warehouse.name == "duckdb":
            project.set_profile(settings={"TimeZone": zone})
        else:
            project.rows(f"alter database {project.warehouse.database} set timezone = '{zone}'")
        ran(project)
        assert texts(project.rows("select day from analytics.a")) == [[expected]]


def test_deferring_leaves_the_other_environments_records_alone(project):
    joined = "select 1 from {{ ref('a') }} as a, {{ ref('b') }} as b where a.n <> b.n"
    project.write({"models/a.sql": "select 1 as n", "tests/same.sql": joined})
    project.write({"models/b.sql": "select * from {{ ref('a') }}"})
    ran(project)
    shutil.copytree(project.folder / "target", project.home / "prod")
    records = project.rows(query := "select * from analytics._sqlbuild_builds order by 1")
    project.set_profile(schema="dev")
    for change, status in (("", "pass"), ("+ 1", "fail")):
        project.write({"models/b.sql": "select n %s as n from {{ ref('a') }}" % change})
        ran(project, f"-s b --defer --state {project.home}/prod")
        assert project.statuses()["same"] == status
        assert project.rows(query) == records


def test_build_after_is_honoured(project):
    wait = "freshness={'build_after': {'count': 1, 'period': 'hour'}}"
    model = "{{ config(materialized='table', %s) }} select * from {{ source('raw', 's0') }}" % wait
    project.write({"models/sources.yml": SOURCES, "models/top.sql": model})
    project.rows(RAW)
    ran(project)
    project.rows("delete from raw.s0")
    assert ran(project) == set()
    project.write({"models/top.sql": model + " where id > 0"})
    assert ran(project) == {"top"}


class Generated:
    """A random project, and random things that happen to it."""

    def __init__(self, seed):
        self.rng, self.clock, self.factor = random.Random(seed), 0, 1
        self.files = {
            "models/sources.yml": SOURCES.partition("exposures")[0],
            "seeds/codes.csv": "id,n\n1,1\n",
        }
        self.inputs = [f"source('raw', '{name}')" for name in ("s0", "s1", "s2", "filtered")] + [
            "ref('codes')"
        ]
        self.kinds = [
            self.rng.choice(["view", "table", "table", "ephemeral", "incremental"])
            for _ in range(8)
        ]
        for number in range(8):
            self.edit_model(number)
        self.edit_macro()

    def edit_model(self, number=None):
        number = self.rng.randrange(8) if number is None else number
        parents = self.rng.sample(self.inputs + [f"ref('m{n}')" for n in range(number)], 2)
        rows = " union all ".join(
            f"select id, n from {{{{ {parent} }}}} as p" for parent in parents
        )
        value = self.rng.choice(["sum(n)", "{{ bump('max(n)') }}", "min(n) * {{ var('factor') }}"])
        config = f"{{{{ config(materialized='{self.kinds[number]}', unique_key='id') }}}}"
        self.files[f"models/m{number}.sql"] = (
            f"{config} select id, cast({value} as bigint) as n from ({rows}) as u group by id"
        )
        if self.kinds[number] != "ephemeral":
            self.files[f"tests/t{number}.sql"] = (
                f"select * from {{{{ ref('m{number}') }}}} where n = 13"
            )

    def edit_macro(self):
        self.files["macros/m.sql"] = (
            "{%% macro bump(x) %%}{{ x }} + %d{%% endmacro %%}" % self.rng.randrange(9)
        )

    def edit_seed(self):
        self.files["seeds/codes.csv"] = f"id,n\n1,{self.rng.randrange(20)}\n"

    def edit_var(self):
        self.factor = self.rng.randint(1, 3)

    def write_source(self):
        self.clock += 1
        table, key, n = (
            f"raw.s{self.rng.randrange(3)}",
            self.rng.randint(1, 6),
            self.rng.randrange(20),
        )
        return self.rng.choice(
            [
                f"insert into {table} values ({key}, {n}, {self.clock})",
                f"update {table} set n = {n}, loaded = {self.clock} where id = {key}",
                f"delete from {table} where id = {key}",
            ]
        )

    def damage(self):
        tables = [
            f"analytics.m{n}"
            for n, kind in enumerate(self.kinds)
            if kind in ("table", "incremental")
        ]
        return self.rng.choice(
            ["drop table if exists {} cascade", "update {} set n = n + 1"]
        ).format(self.rng.choice([*tables, "analytics.codes"]))

    def change(self):
        edits = [self.edit_model, self.edit_macro, self.edit_seed, self.edit_var, self.damage, str]
        return self.rng.choice(edits + [self.write_source] * 4)()


def contents(project):
    names = project.rows(
        "select table_name from information_schema.tables where table_schema = 'analytics'"
    )
    own = [name for (name,) in names if not name.startswith("_sqlbuild")]
    return {name: attempt(project, f"select * from analytics.{name} order by 1, 2") for name in own}


def attempt(project, sql):
    try:
        return texts(project.rows(sql))
    except Exception:  # a relation that an earlier edit dropped, the same in both warehouses
        return None


@pytest.mark.parametrize("seed", range(2))
def test_reuse_gives_the_rows_of_a_full_build(tmp_path, warehouse, seed):
    twin = (
        Postgres(warehouse.port)
        if warehouse.name == "postgres"
        else DuckDB(tmp_path / "full/wh.duckdb")
    )
    reusing, full = Project(tmp_path, warehouse), Project(tmp_path / "full", twin)
    generated, sql, reused = Generated(seed), RAW, 0
    for step in range(20):
        # Some runs cover only part of the project, or fail halfway through a model.
        partial = generated.rng.choice(["", "", "", "-s m1 m3 m6", "--exclude m2"])
        broken = {"models/m4.sql": "select no_such_column"} if step % 7 == 5 else {}
        outputs = []
        for project, flag in ((reusing, "--reuse" if step % 9 != 4 else ""), (full, "")):
            project.write(generated.files | broken)
            if sql:
                attempt(project, sql)
            outputs.append(
                project.call(f"build {flag} {partial} --vars '{{factor: {generated.factor}}}'")
            )
        assert outputs[0][0] == outputs[1][0], outputs
        assert contents(reusing) == contents(full), (step, sql, outputs[0][1])
        reused += outputs[0][1].count("reused")
        sql = generated.change()
    assert reused > 20


def test_a_rebuild_reaches_children_when_names_are_not_quoted(project):
    table = "{{ config(materialized='table') }} "
    unquoted = "quoting: {database: false, schema: false, identifier: false}"
    project.warehouse.query(RAW)
    project.write(
        {
            "dbt_project.yml": unquoted,
            "models/sources.yml": SOURCES.partition("exposures")[0],
            "models/passed.sql": "select * from {{ source('raw', 's2') }}",
            "models/a.sql": table + "select n from {{ ref('passed') }}",
            "models/b.sql": table + "select max(n) as n from {{ ref('a') }}",
        }
    )
    project.run("build --reuse")
    project.warehouse.query("update raw.s2 set n = 99, loaded = 1 where id = 1")
    project.run("build --reuse")
    assert project.rows("select n from analytics.b") == [(99,)]
