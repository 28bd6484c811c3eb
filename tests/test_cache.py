"""The parse cache is never stale and never needed."""

import os
import shutil
from datetime import date
from unittest import mock

import pytest

from airflow_sqlbuild.engine.load import load_manifest
from airflow_sqlbuild.manifest.inputs import Inputs, TargetInfo
from airflow_sqlbuild.parser import parse
from tests.support import write_files


@pytest.fixture
def folder(tmp_path):
    files = {
        "dbt_project.yml": "",
        "models/a.sql": "{{ config(alias=env_var('NAME', 'a')) }} select 1",
    }
    write_files(tmp_path / "shop", files)
    return tmp_path / "shop"


def parses(folder, schema="s", **more):
    with mock.patch.object(parse, "parse_project", wraps=parse.parse_project) as parser:
        load_manifest(Inputs(folder, TargetInfo("duckdb", "dev", schema), **more))
    return parser.called


def test_only_what_the_project_reads_counts(folder, monkeypatch):
    assert parses(folder)
    monkeypatch.setenv("UNREAD", "1")
    assert not parses(folder, flags={"FULL_REFRESH": True})
    monkeypatch.setenv("NAME", "b")
    assert parses(folder)
    assert parses(folder, schema="other")
    assert parses(folder, vars={"x": 1})
    monkeypatch.delenv("NAME")
    assert not parses(folder)


@pytest.mark.parametrize(
    "change",
    [
        {"models/new/b.sql": "select 1"},
        {"models/a.sql": None},
        {"seeds/s.csv": "a\n"},
        {"dbt_packages/kit/dbt_project.yml": "name: kit"},
        {"selectors.yml": "selectors: []"},
        {".dbtignore": "a.sql"},
        {".env": "NAME=from_file"},
    ],
)
def test_any_change_of_files_counts(folder, change):
    parses(folder)
    write_files(folder, change)
    assert parses(folder)


@pytest.mark.parametrize(
    ("edit", "needs_a_parse"),
    [
        (
            "\n{{ config(alias=env_var('NAME', 'a')) }} select 2 as {{ env_var('MORE', 'x') }}",
            False,
        ),
        ("{{ config(alias='other') }} select 1", True),
        ("{{ config(alias=env_var('NAME', 'a')) }} select * from {{ ref('b') }}", True),
        ("{{ config(alias=model.alias) }} select 1", True),
    ],
)
def test_an_edit_gives_what_a_full_parse_gives(folder, edit, needs_a_parse):
    write_files(folder, {"models/b.sql": "select 1"})
    parses(folder)
    write_files(folder, {"models/a.sql": edit})
    assert parses(folder) == needs_a_parse
    inputs = Inputs(folder, TargetInfo("duckdb", "dev", "s"))
    cached, fresh = load_manifest(inputs), load_manifest(inputs, use_cache=False)
    assert (cached.entries, cached.reads) == (fresh.entries, fresh.reads)
    assert cached.node("model.shop.a") == fresh.node("model.shop.a")


def test_runs_share_a_parse_and_only_the_last_few_are_kept(folder):
    write_files(folder, {"dbt_project.yml": "models: {+schema: \"{{ var('day') }}\"}"})

    def schema_and_parses(**values):
        inputs = Inputs(folder, TargetInfo("duckdb", "dev", "s"), {"day": "d"}, frozenset({"day"}))
        inputs.set_late_vars(values)
        with mock.patch.object(parse, "parse_project", wraps=parse.parse_project) as parser:
            return load_manifest(inputs).entries["model.shop.a"].schema, parser.call_count

    assert schema_and_parses() == ("s_d", 1)
    (own,) = (folder / "target/sqlbuild").iterdir()
    os.utime(own, (0, 0))
    for day in (f"d{n}" for n in range(12)):
        assert schema_and_parses(day=day) == (f"s_{day}", 1)
        assert schema_and_parses(day=day) == (f"s_{day}", 0)
    assert schema_and_parses(day="d") == ("s_d", 0)
    assert len(list((folder / "target/sqlbuild").iterdir())) == 1 + 8


@pytest.mark.parametrize(
    "values", [("2026-01-01", date(2026, 1, 1)), ({"a": 1, "b": 2}, {"b": 2, "a": 1})]
)
def test_vars_that_a_template_can_tell_apart_count(folder, values):
    assert [parses(folder, vars={"v": value}) for value in values] == [True, True]


def test_a_parse_that_holds_a_secret_is_not_kept(folder, monkeypatch):
    monkeypatch.setenv("DBT_ENV_SECRET_KEY", secret := "s3cr3t-" * 4)
    assert [parses(folder), parses(folder)] == [True, False]
    write_files(folder, {"models/b.sql": f"select '{secret}'"})
    assert [parses(folder), parses(folder)] == [True, True]


def test_an_edit_among_many_nodes_changes_only_its_own(folder):
    write_files(folder, {f"models/m{n}.sql": f"select {n}" for n in range(100)})
    parses(folder)
    write_files(folder, {"models/m70.sql": "select -70"})
    assert not parses(folder)
    manifest = load_manifest(Inputs(folder, TargetInfo("duckdb", "dev", "s")))
    codes = [manifest.node(f"model.shop.m{n}").raw_code for n in range(100)]
    assert codes == [f"select {-n if n == 70 else n}" for n in range(100)]


def test_survives_a_move(folder):
    parses(folder)
    assert not parses(folder.rename(folder.with_name("moved")))


def test_damaged_cache_is_ignored(folder):
    parses(folder)
    for path in (folder / "target/sqlbuild").iterdir():
        path.write_bytes(path.read_bytes()[:50])
    assert parses(folder)


def test_project_that_cannot_be_written_to(folder, tmp_path, monkeypatch):
    (folder / "target").write_text("a file, so not even root can make a folder here")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    assert parses(folder)
    assert not parses(folder)
    shutil.rmtree(tmp_path / "cache")
    (tmp_path / "cache").write_text("")
    assert parses(folder)


def test_link_to_an_ancestor_does_not_loop(folder):
    (folder / "models/up").symlink_to(folder / "models")
    assert list(load_manifest(Inputs(folder, TargetInfo("duckdb", "dev", "s"))).entries) == [
        "model.shop.a"
    ]
