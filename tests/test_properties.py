"""Seeded property tests of the three hand-written readers."""

import csv
import io
from contextlib import suppress
from decimal import Decimal

import jinja2
from hypothesis import given, settings
from hypothesis import strategies as st

from airflow_sqlbuild.errors import ProjectError
from airflow_sqlbuild.manifest.selectors import Criterion, parse_criterion, parse_text
from airflow_sqlbuild.templating.blocks import DEFINED_AS, as_jinja_macro, find_macros
from tests.test_seeds import read

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=250)

WORDS = st.text('abcé #,;|\t"\n', min_size=1, max_size=8).map(lambda text: f"w{text}z")
COLUMNS = st.sampled_from(
    [
        WORDS,
        st.integers(-(10**30), 10**30),
        st.decimals(-(10**20), 10**20, places=2),
        st.dates().filter(lambda day: day.year > 999),
        st.integers(0, 9999).map(lambda n: f"0{n}"),
    ]
)
TABLES = st.lists(COLUMNS, min_size=2, max_size=4).flatmap(
    lambda columns: st.lists(st.tuples(*columns), min_size=1, max_size=6)
)


@seeded
@given(
    rows=TABLES,
    delimiter=st.sampled_from(",;\t|"),
    ending=st.sampled_from(["\n", "\r\n", "\r"]),
    start=st.sampled_from(["", "\ufeff", "\n\n", "Monthly report\n", "Prices\n\n"]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    decimal_comma=st.booleans(),
)
def test_seed_keeps_every_value_however_it_is_saved(
    tmp_path_factory, rows, delimiter, ending, start, quoting, decimal_comma
):
    mark = "," if decimal_comma and delimiter != "," else "."
    text = io.StringIO()
    writer = csv.writer(text, delimiter=delimiter, lineterminator="\n", quoting=quoting)
    writer.writerow(f" c{n} " for n in range(len(rows[0])))
    writer.writerows(
        [str(v).replace(".", mark) if isinstance(v, Decimal) else v for v in row] for row in rows
    )
    columns, got = read(
        tmp_path_factory.getbasetemp(), (start + text.getvalue()).replace("\n", ending)
    )
    assert list(columns) == [f"c{n}" for n in range(len(rows[0]))]
    for row, cells in zip(rows, got, strict=True):
        for value, cell, kind in zip(row, cells, columns.values(), strict=True):
            if isinstance(value, int | Decimal):
                assert (
                    Decimal(repr(float(cell))) if kind == "double precision" else Decimal(cell)
                ) == value
            else:
                assert str(value) == cell


@seeded
@given(st.one_of(st.binary(max_size=40), st.text('a1,;."\n -e0', max_size=40)))
def test_any_seed_is_read_or_refused_by_line(tmp_path_factory, content):
    try:
        columns, rows = read(tmp_path_factory.getbasetemp(), content)
    except ProjectError as error:
        assert error.path and error.line
    else:
        assert all(len(row) == len(columns) for row in rows)


STEPS = st.one_of(st.none(), st.integers(0, 99))


@seeded
@given(
    method=st.sampled_from(["tag", "path", "config.meta.x", "fqn"]),
    value=st.text("ab1_.*:/é-", min_size=1),
    up=STEPS,
    down=STEPS,
)
def test_selector_reads_back_as_written(method, value, up, down):
    text = f"{'' if up is None else up}+{method}:{value}+{'' if down is None else down}"
    assert parse_criterion(text) == Criterion(method, value, up, down)


@seeded
@given(st.text("a1+@:, .\n", max_size=12))
def test_any_selector_is_read_or_refused(text):
    with suppress(ProjectError):
        union = parse_text([text])
        assert [len(part.parts) for part in union.parts] == [w.count(",") + 1 for w in text.split()]


DECOYS = st.sampled_from(
    [
        "plain 'text\n",
        "{# {% macro no() %} {% endmacro %} #}",
        "{{ '{% endmacro %}' }}",
        "{% raw %}{% endmacro %} {{ {% endraw %}",
        '{% set x = "%} \\" {% macro" %}',
        "{{ {'a': {'b': 1}}['a'] }}",
        "{%- if 5 % 2 -%} odd {% endif %}\n",
    ]
).map(str)
FILLER = st.lists(DECOYS, max_size=4).map("".join)


@seeded
@given(
    st.lists(
        st.tuples(FILLER, FILLER, st.sampled_from(["", "-"]), st.sampled_from([" ", "\n"])),
        max_size=4,
    )
)
def test_scanned_macros_render_as_jinja_renders_the_whole_file(parts):
    blocks = [
        f"{between}{{%{dash}{gap}macro m{n}(a='%}}'){dash}%}}{body}{{{{ a }}}}{{%{dash} endmacro %}}"
        for n, (between, body, dash, gap) in enumerate(parts)
    ]
    whole = jinja2.Template("".join(blocks)).module
    found = list(find_macros("".join(blocks), "p", "f.sql", "f.sql"))
    assert [macro.name for macro in found] == [f"m{n}" for n in range(len(parts))]
    for n, macro in enumerate(found):
        alone = getattr(jinja2.Template(as_jinja_macro(macro)).module, DEFINED_AS)
        assert alone() == getattr(whole, macro.name)()
        assert macro.line == 1 + ("".join(blocks[:n]) + parts[n][0]).count("\n")
