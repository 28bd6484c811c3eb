"""The ways in which a Postgres table can change, and the servers that reuse must work on."""

from functools import partial
from unittest import mock

import pytest

from airflow_sqlbuild.warehouses.postgres.warehouse import Postgres as Driver
from tests.test_reuse import RAW, SOURCES, ran

WATCHED = {
    "models/sources.yml": SOURCES.partition("exposures")[0],
    "models/kept.sql": "{{ config(materialized='incremental', unique_key='id') }} select id, n from {{ source('raw', 's0') }}",
    "models/total.sql": "{{ config(materialized='table') }} select sum(n) as n from {{ ref('kept') }}",
}
WRITE = "update analytics.kept set n = 0"


@pytest.fixture
def watched(postgres_project):
    postgres_project.write(WATCHED)
    postgres_project.rows(RAW)
    assert [ran(postgres_project) for _ in range(2)] == [{"kept", "total"}, set()]
    return postgres_project


@pytest.mark.parametrize(
    "sql",
    [
        WRITE,
        "truncate analytics.kept",
        f"set session_replication_role = replica; {WRITE}",
        f"drop table analytics._sqlbuild_writes; {WRITE}",
        f"drop function analytics._sqlbuild_writes cascade; {WRITE}",
        f"alter table analytics.kept disable trigger all; {WRITE}; alter table analytics.kept enable always trigger _sqlbuild_writes",
        "alter schema analytics rename to blue; update blue.kept set n = 0; alter schema blue rename to analytics",
        "alter table analytics.kept alter n type int using 0",
        "alter table analytics.kept drop n; alter table analytics.kept add n int",
        "create table whole (id int, n int); alter table analytics.kept inherit whole; update whole set n = 0",
    ],
)
def test_any_write_to_a_watched_table_is_seen(watched, sql):
    watched.rows(sql)
    assert ran(watched) == {"kept", "total"}
    assert watched.rows("select n from analytics.total") == [(30,)]
    assert ran(watched) == set()


def test_a_write_from_before_the_build_is_seen_when_it_commits(watched):
    with watched.warehouse.connect() as writer:
        writer.execute("begin isolation level repeatable read")
        writer.execute("insert into analytics.kept values (9, 9)")
        assert ran(watched) == set()
        watched.rows("update raw.s0 set n = n")
        assert ran(watched) == {"kept", "total"}
        writer.execute("commit")
    assert ran(watched) == {"kept", "total"}


def test_writers_need_no_rights_on_the_log(watched):
    role = watched.warehouse.database
    watched.rows(f"""create role {role} login; grant usage on schema analytics to {role};
        grant update on analytics.kept to {role}""")
    with watched.warehouse.connect(role) as writer:
        writer.execute(WRITE)
    assert ran(watched) == {"kept", "total"}


def test_reusing_reads_no_built_table_and_opens_few_connections(watched):
    watched.write({f"tests/t{n}.sql": "select from {{ ref('total') }} limit 0" for n in range(9)})
    ran(watched)
    spy = partial(mock.patch.object, Driver, autospec=True)
    with (
        spy("_execute", side_effect=Driver._execute) as execute,
        spy("__init__", side_effect=Driver.__init__) as connect,
    ):
        assert ran(watched, "--threads 1") == set()
    scans = [call.args[1] for call in execute.call_args_list if "group by xmin" in call.args[1]]
    assert len(scans) == 1 and '"raw"."s0"' in scans[0]
    assert connect.call_count <= 3


COPY = "{{ config(materialized='table', %s) }} select n::text from {{ source('raw', 's0') }}"
FOREIGN_PARTITION = """create extension postgres_fdw;
    create server here foreign data wrapper postgres_fdw
        options (host '127.0.0.1', port '{port}', dbname '{database}');
    create user mapping for postgres server here options (user 'postgres');
    create table raw.far as select 'old' as n;
    create table raw.s0 (n text) partition by list (n);
    create foreign table raw.part partition of raw.s0 default server here options (table_name 'far')"""


@pytest.mark.parametrize(
    ("source", "change"),
    [
        (FOREIGN_PARTITION, "update raw.far set n = 'new'"),
        (
            "create type state as enum ('old'); create table raw.s0 as select 'old'::state as n",
            "alter type state rename value 'old' to 'new'",
        ),
    ],
    ids=["foreign partition", "enum label"],
)
def test_a_change_that_writes_no_row_here_is_seen(postgres_project, source, change):
    project = postgres_project
    project.rows("create schema raw;" + source.format(**vars(project.warehouse)))
    project.write({"models/sources.yml": WATCHED["models/sources.yml"], "models/a.sql": COPY % ""})
    assert [ran(project) for _ in range(2)] == [{"a"}, set()]
    project.rows(change)
    ran(project)
    assert project.rows("select n from analytics.a") == [("new",)]


@pytest.mark.parametrize(
    "setting",
    [
        "create publication everything for all tables",
        "alter database {database} set default_transaction_isolation = 'repeatable read'",
    ],
)
def test_bookkeeping_suits_the_server(postgres_project, setting):
    project = postgres_project
    project.rows(RAW + ";" + setting.format(**vars(project.warehouse)))
    project.write({f"models/a{n}.sql": COPY % "" for n in range(8)})
    project.write({"models/sources.yml": WATCHED["models/sources.yml"]})
    project.run("build --reuse")
    assert ran(project) == set()


def test_roles_that_build_in_one_schema_share_its_bookkeeping(postgres_project):
    project = postgres_project
    first, second, late = (project.warehouse.database + mark for mark in "abc")
    project.rows(f"""{RAW}; create schema analytics;
        create role {first} login; create role {second} login; create role {late} login;
        grant usage on schema raw to public; grant select on raw.s0 to public;
        grant all on schema analytics to {first}, {second}""")
    project.write({f"models/{name}.sql": COPY % "" for name in "abc"})
    project.write({"models/sources.yml": WATCHED["models/sources.yml"]})
    for role, model in ((first, "a"), (second, "b")):
        project.set_profile(user=role)
        project.run(f"build --reuse -s {model}")
        assert ran(project, f"-s {model}") == set()
    project.rows(f"grant all on schema analytics to {late}")
    project.set_profile(user=late)
    assert "delete on _sqlbuild_builds to this role" in project.fails("build --reuse -s c")
