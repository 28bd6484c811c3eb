"""Input past the limits is refused quickly; below them, memory doesn't follow size."""

import resource
import tracemalloc

import pytest

from airflow_sqlbuild.builtins.seeds.columns import infer
from airflow_sqlbuild.builtins.seeds.reader import SeedFile

BOMB = "anchors:\n  - &a0 [x, x, x, x, x, x, x, x, x]\n" + "".join(
    f"  - &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]\n" for n in range(1, 30)
)
CASES = {
    "aliases": ({"models/p.yml": BOMB}, "expands to over"),
    "nesting": ({"models/p.yml": "a: " + "[" * 150 + "]" * 150}, "nests more than"),
    "more nesting": ({"models/p.yml": "a: " + "[" * 200_000}, "nest"),
    "size": ({"models/a.sql": "-" * 21_000_000}, "over the limit"),
    "recursion": (
        {"macros/m.sql": "{% macro f() %}{{ f() }}{% endmacro %}", "models/a.sql": "{{ f() }}"},
        "too deeply",
    ),
    "var loop": (
        {"dbt_project.yml": "vars: {x: \"{{ var('x') }}\"}", "models/a.sql": "{{ var('x') }}"},
        "too deeply",
    ),
    "parentheses": ({"models/a.sql": "{{ " + "(" * 5000 + "1" + ")" * 5000 + " }}"}, "too deeply"),
    "open tags": ({"macros/m.sql": "{% if '" * 300_000}, "never closed"),
}


def capped():
    resource.setrlimit(resource.RLIMIT_AS, (2**30, 2**30))
    resource.setrlimit(resource.RLIMIT_CPU, (20, 20))


@pytest.mark.parametrize("name", CASES)
def test_past_a_limit(duckdb_project, name):
    files, complaint = CASES[name]
    duckdb_project.write(files)
    process = duckdb_project.start("parse", preexec_fn=capped)
    output = process.communicate()[0]
    assert process.returncode == 2, output
    assert complaint in output
    assert "Traceback" not in output


def test_seeds_stream(tmp_path):
    def peak(rows):
        path = tmp_path / "s.csv"
        path.write_text("a,b,c\n" + "".join(f"{n},x{n},{n}.5\n" for n in range(rows)))
        tracemalloc.start()
        file = SeedFile(path, "s.csv")
        columns, count = infer(file, {})
        for lines, cells in file.chunks():
            columns[2].converted(cells[2], lines)
        used = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert count == rows
        return used

    assert peak(400_000) < 1.5 * peak(40_000)
