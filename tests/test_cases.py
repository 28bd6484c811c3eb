"""The behaviour suite: each case in cases/ runs on every warehouse, unless it names some.

A case has `files` and `steps`. A step's first key is one of the methods of `Trial`.
"""

import os
from pathlib import Path

import pytest
import yaml

from dev.local_airflow import wait_for
from tests.support import Project, texts

CASES = [
    pytest.param(kind, case, id=f"{file.stem}:{name}:{kind}")
    for file in sorted(Path(__file__).with_name("cases").glob("*.yml"))
    for name, case in yaml.safe_load(file.read_text("utf-8")).items()
    for kind in case.get("warehouses", ["duckdb", "postgres"])
]


class Trial:
    def __init__(self, project):
        self.project = project

    def _check_output(self, output, step):
        for words in step.get("says", []):
            assert words.lower() in output.lower(), output
        for words in step.get("hides", []):
            assert words not in output
            files = [path for path in self.project.folder.rglob("*") if path.is_file()]
            assert not [path for path in files if words.encode() in path.read_bytes()]

    def run(self, step):
        self._check_output(self.project.run(step["run"], step.get("env")), step)

    def fails(self, step):
        self._check_output(self.project.fails(step["fails"], step.get("env")), step)

    def statuses(self, step):
        assert self.project.statuses() == step["statuses"]

    def lists(self, step):
        output = self.project.run(f"ls -q --output name {step['lists']}", step.get("env"))
        assert sorted(output.split()) == sorted(step["names"])

    def together(self, step):
        for process in [self.project.start(command) for command in step["together"]]:
            output = process.communicate(timeout=120)[0]
            assert process.returncode == 0, output

    def kill(self, step):
        with self.project.start(step["kill"]) as process:
            wait_for(lambda: self.project.rows(step["while"]), "the query to start")
            process.kill()
        wait_for(lambda: not self.project.rows(step["while"]), "the query to end", step["gone_in"])

    def write(self, step):
        kept = [self.project.folder / name for name in step["write"] if step.get("keep_mtime")]
        times = {path: path.stat() for path in kept}
        self.project.write(step["write"])
        for path, before in times.items():
            os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))

    def profile(self, step):
        self.project.set_profile(**step["profile"])

    def sql(self, step):
        self.project.rows(step["sql"])

    def query(self, step):
        assert texts(self.project.rows(step["query"])) == texts(step["rows"])


@pytest.mark.parametrize(("warehouse", "case"), CASES, indirect=["warehouse"])
def test_case(warehouse, case, tmp_path):
    trial = Trial(Project(tmp_path, warehouse, case["files"]))
    for step in case["steps"]:
        print(step)
        getattr(trial, next(iter(step)))(step)
