"""Finding a node's SQL in its task's rendered field."""

import pytest

from airflow_sqlbuild.ui.records import own_sql

TWO = "-- model.p.a\nselect 1\n\n-- test.p.t.abc\nselect 2"


def cut(text, keep):
    from airflow.sdk._shared.template_rendering import TRUNCATE_PREFIX, TRUNCATE_SUFFIX

    return TRUNCATE_PREFIX + text[:keep] + TRUNCATE_SUFFIX


@pytest.mark.parametrize(
    ("text", "keep", "code", "is_whole"),
    [
        ("select 1", None, "select 1", True),
        ("select 1 from t", 8, "select 1...", False),
        (TWO, None, "select 1", True),
        (TWO, -3, "select 1", True),
        (TWO, 16, "sel...", False),
        (TWO.replace("model.p.a", "unit_test.p.a.u"), None, "", False),
    ],
)
def test_own_sql(text, keep, code, is_whole):
    found = own_sql(cut(text, keep) if keep else text, "model.p.a")
    assert (found.code, not found.gap) == (code, is_whole)
