"""In a task's own process only that task is built, yet DAG code sees the scheduler's DAG."""

import textwrap
from unittest import mock

import pytest
from airflow.dag_processing.dagbag import DagBag

from airflow_sqlbuild.manifest import cache
from airflow_sqlbuild.provider.factory import ProjectTasks
from airflow_sqlbuild.provider.shaping import TEST_MODES
from tests.provider.conftest import PRELUDE
from tests.provider.test_dag_building import CHAIN
from tests.support import write_files

GROUPS = """
with DAG("d", default_args={"trigger_rule": "none_failed"}) as dag:
    EmptyOperator(task_id="first") >> EmptyOperator(task_id="second")
    one = SqlBuildTaskGroup("one", **PROJECT)
    between = EmptyOperator(task_id="between")
    two = SqlBuildTaskGroup("two", tests="per_model", **PROJECT)
    last = EmptyOperator(task_id="last")
"""
LOOKS = {
    "loop": "seen = [t.task_id for t in dag.tasks]",
    "count": "seen = len(dag.task_dict)",
    "lookup": "seen = two['side'].task_id",
    "by id": "seen = dag.get_task('one.c.run').upstream_task_ids",
    "presence": "seen = dag.has_task('two.c.run')",
    "group loop": "seen = [t.task_id for t in one]",
    "own edges": "seen = sorted(dag.get_task('one.a.run').downstream_task_ids)",
    "own siblings": "seen = list(dag.get_task('one.a.run').task_group.children)",
    "wiring": "between >> two >> last; seen = sorted(last.upstream_task_ids)",
    "inside another group": "with TaskGroup('x'): seen = dag.task_ids",
}


@pytest.fixture
def load(tmp_path, monkeypatch):
    write_files(tmp_path / "shop", CHAIN)

    def load(source, running=None):
        head = f"PROJECT = dict(project_dir={str(tmp_path / 'shop')!r}, target=DuckDBTarget('absent'))\n"
        (path := tmp_path / "dag.py").write_text(PRELUDE + head + textwrap.dedent(source))
        if running:
            monkeypatch.setenv("_AIRFLOW_PARSING_CONTEXT_DAG_ID", "d")
            monkeypatch.setenv("_AIRFLOW_PARSING_CONTEXT_TASK_ID", running)
        bag = DagBag(str(path))
        assert not bag.import_errors
        return bag.dags["d"]

    return load


def described(dag):
    return [
        (t.task_id, t.upstream_task_ids, t.downstream_task_ids, t.trigger_rule, t.priority_weight)
        for t in dag.tasks
    ], {key: list(group.children) for key, group in dag.task_group.get_task_group_dict().items()}


@pytest.mark.parametrize(
    ("source", "running", "built"),
    [(GROUPS, "one.a.run", 1), (GROUPS, "last", 0), ("SqlBuildDag('d', **PROJECT)", "a.run", 1)],
)
def test_only_the_running_task_is_built_until_someone_looks(load, source, running, built):
    whole = described(load(source))
    with mock.patch.object(
        ProjectTasks, "_make_task", autospec=True, side_effect=ProjectTasks._make_task
    ) as made:
        dag = load(source, running)
        assert dag.task_dict[running].task_id == running
        assert made.call_count == built
    assert described(dag) == whole


@pytest.mark.parametrize("tests", TEST_MODES)
def test_each_task_built_alone_is_the_schedulers(load, tmp_path, tests):
    related = "{relationships: {arguments: {to: ref('a'), field: id}}}"
    more = {
        "models/größe.sql": "select * from {{ ref('a') }}",
        "models/q.yml": f"models: [{{name: c, columns: [{{name: id, data_tests: [{related}]}}]}}]",
    }
    write_files(tmp_path / "shop", more)
    source = f"SqlBuildDag('d', tests={tests!r}, **PROJECT)"

    def work(task):
        return type(task), task.label, task.unique_ids, task.outlets, task.inlets

    for task_id, whole in {task.task_id: work(task) for task in load(source).tasks}.items():
        assert work(load(source, task_id).task_dict[task_id]) == whole


@pytest.mark.parametrize("look", LOOKS)
def test_dag_code_sees_the_same_as_in_the_scheduler(load, look):
    source = f"{GROUPS}    {LOOKS[look]}\n    dag.description = repr(seen)"
    in_scheduler, in_task = load(source), load(source, "one.a.run")
    assert in_task.description == in_scheduler.description
    assert described(in_task) == described(in_scheduler)


def test_many_groups_and_dags_read_the_project_once(load):
    source = """
    for name in ("d", "e"):
        with DAG(name):
            for n in range(5):
                SqlBuildTaskGroup(f"g{n}", select="a", **PROJECT)
    """
    with mock.patch.object(cache, "read", wraps=cache.read) as read:
        load(source)
        load(source)
    assert read.call_count == 2
