"""The seed reader, as tables of input and output."""

import pytest

from airflow_sqlbuild.builtins.seeds.columns import infer
from airflow_sqlbuild.builtins.seeds.reader import SeedFile
from airflow_sqlbuild.errors import ProjectError


def read(folder, content, declared=None, delimiter=None):
    path = folder / "s.csv"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    file = SeedFile(path, "s.csv", delimiter)
    columns, _ = infer(file, declared or {})
    rows = [
        row
        for lines, cells in file.chunks()
        for row in zip(
            *(c.converted(v, lines) for c, v in zip(columns, cells, strict=True)), strict=True
        )
    ]
    return {column.name: column.sql_type for column in columns}, rows


@pytest.mark.parametrize(
    ("values", "sql_type", "loaded"),
    [
        (["1", " -2 ", "NULL"], "integer", ["1", "-2", None]),
        (["1.0", "2e3"], "integer", ["1", "2000"]),
        (["1", "2147483648"], "bigint", None),
        (["1", "1" * 30], "numeric(38,0)", None),
        (["1" * 40], "text", None),
        (["0.1", "0.30000000000000004", "NaN"], "double precision", None),
        (["0.12345678901234567891"], "numeric(38,20)", None),
        (['"$1,000.50"', "$2"], "double precision", ["1000.50", "2"]),
        (["$1", "1%"], "text", None),
        (["007", "1"], "text", None),
        (["+4712345678"], "text", None),
        (["1_000"], "text", None),
        (["١٢"], "text", None),
        (["nan"], "text", None),
        (["true", "False"], "boolean", None),
        (["yes", "NO"], "text", None),
        (["2026-1-2"], "date", ["2026-01-02"]),
        (["2026-02-30"], "text", None),
        (["01/02/2026"], "text", None),
        (["2026-01-02T03:04:05Z"], "timestamp", ["2026-01-02 03:04:05"]),
        (["2026-01-02T03:04:05-05:00"], "timestamp with time zone", ["2026-01-02 03:04:05-05:00"]),
        (["2026-01-02T03:04:05.123456789"], "text", None),
        (["1"] * 60_000 + ["2.75"], "double precision", None),
    ],
    ids=lambda value: str(value)[:30],
)
def test_inferred_types(tmp_path, values, sql_type, loaded):
    types, rows = read(tmp_path, "\n".join(["c", *values]))
    assert (types["c"], [cell for (cell,) in rows]) == (sql_type, loaded or values)


@pytest.mark.parametrize(
    ("sql_type", "values", "loaded"),
    [
        ("date", ["1/2/2026", "1/31/2026"], ["2026-01-02", "2026-01-31"]),
        ("date", ["01.02.26", "13.02.26"], ["2026-02-01", "2026-02-13"]),
        (
            "date",
            ["3 March 2026", '"Mar 4th, 2026"', "2026/03/05"],
            ["2026-03-03", "2026-03-04", "2026-03-05"],
        ),
        ("date", ["05/05/2026"], ["2026-05-05"]),
        ("timestamp", ["31/01/2026 12:30 am"], ["2026-01-31 00:30:00"]),
        ("timestamp", ["2026-01-01 10:00:00+02"], ["2026-01-01 08:00:00"]),
        ("varchar(5)", ["1.50"], ["1.50"]),
        ("integer", ["007", "2.0"], ["007", "2"]),
    ],
)
def test_declared_types(tmp_path, sql_type, values, loaded):
    assert [
        cell for (cell,) in read(tmp_path, "\n".join(["c", *values]), {"c": sql_type})[1]
    ] == loaded


@pytest.mark.parametrize(
    "content",
    [
        "a;b\n1.234,5;x\n",
        "sep=;\na;b\n1 234,5;x\n",
        "a\tb\r1234,5\tx\r",
        "Stock\nas of today\n\n a | b \n1234.5|x\n",
        '"Stock, by item",,\na,b,\n"1,234.5",x,\n',
        "a, b\n1234.5, x\n",
        "a,b\n\n   \n1234.5,x\n\n",
    ],
)
def test_same_table_as_a_clean_file(tmp_path, content):
    assert read(tmp_path, content) == ({"a": "double precision", "b": "text"}, [("1234.5", "x")])


def test_delimiter_config_wins(tmp_path):
    assert read(tmp_path, "a;b\n1;2\n", delimiter=",") == ({"a;b": "text"}, [("1;2",)])


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        ("", "s.csv:1: the file is empty"),
        ("\n,\n", "s.csv:1: the file is empty"),
        ("a,b\n1,2\n3\n", "s.csv:3: this row has 1 value,"),
        ("a,b\nx,y,z\np,q,r\n", "s.csv:2: this row has 3 values"),
        ('a,b\n"x\ny",2\n3,"open\n4,5\n', "s.csv:4: a quote opens here"),
        ("Who,,What,\na,b,c,d\n1,2,3,4\n", "s.csv:1: 2 columns have no name"),
        ("a,b, a\n1,2,3\n", "s.csv:1: the header has a duplicate column, 'a'"),
        ("a\nx\ncafé\n".encode("latin-1"), "s.csv:3: the file is not UTF-8"),
        ("a\nx\n".encode("utf-16"), "s.csv:1: the file is not UTF-8"),
        ("a;b\n1.234;x\n", "s.csv:2: in the column 'a', the number '1.234' is ambiguous"),
        ("a,day\n1,13/01/2026\n2,01/13/2026\n", "is not a date in the day and month order"),
    ],
)
def test_refusals(tmp_path, content, complaint):
    with pytest.raises(ProjectError) as caught:
        read(tmp_path, content, {"day": "date"})
    assert complaint in str(caught.value)
