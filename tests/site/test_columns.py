"""Column lineage, as tables of SQL and what it is made from. `?` stands for unknown."""

import pytest

from airflow_sqlbuild.site.bundle import Item
from airflow_sqlbuild.site.columns import Parent, trace
from airflow_sqlbuild.site.content import Compiled, Content

PARENTS = (
    Parent("a", ("db", "s", "a"), ("id", "x", "Odd.Name")),
    Parent("b", ("db", "s", "b"), ("id", "y")),
    Parent("unlisted", ("db", "s", "unlisted"), None),
)


@pytest.mark.parametrize("dialect", ["postgres", "duckdb"])
@pytest.mark.parametrize(
    ("sql", "expected"),
    [
        ('select * from "db"."s"."b"', {"id": "b.id", "y": "b.y"}),
        ("select x + y as Z from s.a join s.b using (id)", {"z": "a.x b.y"}),
        ("with b as (select x as y from s.a) select * from b", {"y": "a.x"}),
        ("select x from s.a union all select y from s.b", {"x": "a.x b.y"}),
        ("select 1 as one, count(*) as n from s.a", {"one": "", "n": ""}),
        ("select (select max(y) from s.b) as top from s.a", {"top": "b.y"}),
        ("select sum(x) over (partition by id) as t from s.a", {"t": "a.id a.x"}),
        ('select "Odd.Name" from s.a', {"odd.name": "a.odd.name"}),
        ("select q from s.unlisted", {"q": "unlisted.q"}),
        ("with t as (select * from s.unlisted) select q as r from t", {"r": "unlisted.q"}),
        (
            "with t as (select * from s.unlisted), u as (select * from t) select q from u",
            {"q": "?"},
        ),
        ("select x from s.a where x > (select max(x) from s.itself)", {"x": "a.x"}),
        ("select q from other.a", {"q": "?"}),
        ("select a.x + o.q as z from s.a, other.o", {"z": "a.x ?"}),
        ("select q from s.unlisted, other.o", {"q": "?"}),
        ("select q from (select * from s.unlisted, other.o) t", {"q": "?"}),
    ],
)
def test_origins(sql, expected, dialect):
    lineage = trace(sql, dialect, PARENTS)
    found = {
        name: " ".join([*map(".".join, origin.sources), *"?" * (not origin.is_complete)])
        for name, origin in lineage.origins.items()
    }
    assert (found, lineage.gap) == (expected, "")


@pytest.mark.parametrize(
    ("sql", "gap"),
    [
        ("select * from s.unlisted", "can't be listed"),
        ("select columns('i.*') from s.unlisted", "can't be listed"),
        ("select from from (", "can't analyse"),
        ("drop table s.a", "not a query"),
    ],
)
def test_gaps(sql, gap):
    lineage = trace(sql, "duckdb", PARENTS)
    assert not lineage.origins and gap in lineage.gap


def test_columns_pass_down_a_chain_deeper_than_pythons_stack():
    common = {"kind": "model", "package": "p", "file": "", "dialect": "duckdb"}
    items = [
        Item(
            id=f"m{n}", name=f"m{n}", parents=[f"m{n - 1}"], relation=["d", "s", f"m{n}"], **common
        )
        for n in range(1100)
    ]

    def compiled(item):
        return Compiled(
            "select 1 as x" if item.id == "m0" else f"select * from s.{item.parents[0]}"
        )

    [column] = Content(items, compiled).details("m1099")["columns"]
    assert (column["name"], column["sources"]) == ("x", [("m1098", "x")])
