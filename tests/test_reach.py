"""Whether the end hooks may read `results`."""

import pytest

from airflow_sqlbuild.engine.load import load_manifest
from airflow_sqlbuild.engine.reach import end_hooks_may_read_results
from airflow_sqlbuild.engine.start import start_invocation
from airflow_sqlbuild.manifest.inputs import Inputs, TargetInfo
from tests.support import write_files

MACROS = """
{% macro counts() %}{{ results | length if execute }}{% endmacro %}
{% macro outer() %}{{ shop.counts() if execute }}{% endmacro %}
{% macro default__chosen() %}{{ outer() }}{% endmacro %}
{% macro loops(n) %}{{ loops(n - 1) if n }}{% endmacro %}
"""


@pytest.mark.parametrize(
    ("hook", "reads"),
    [
        ("grant usage on schema {{ schemas | join(',') }} to public", False),
        ("{{ loops(2) }}", False),
        ("{{ results | length }}", True),
        ("{{ outer() }}", True),
        ("{{ adapter.dispatch('chosen')() }}", True),
        ("{{ var('declared') }}", True),
        ("{{ var('passed-in') }}", True),
        ("{{ context['cou' ~ 'nts']() }}", True),
    ],
)
def test_end_hook(tmp_path, hook, reads):
    settings = f'vars: {{declared: "{{{{ outer() }}}}"}}\non-run-end: "{hook}"'
    write_files(tmp_path, {"dbt_project.yml": settings, "macros/m.sql": MACROS})
    inputs = Inputs(tmp_path, TargetInfo("duckdb", "dev", "s"), {"passed-in": "{{ counts() }}"})
    assert end_hooks_may_read_results(start_invocation(inputs, load_manifest(inputs))) == reads
