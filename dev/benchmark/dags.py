"""The DAG files that are compared."""

import json
from pathlib import Path

from dev.benchmark.bench import Bench

# Every DAG's tasks note their peak memory, at the same small cost.
_HEAD = """\
import resource

from airflow.sdk import DAG

def note_memory(context):
    print("PEAK_KB", resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)

DEFAULTS = dict(default_args={"on_success_callback": note_memory})
"""


def ours(dag_id: str, project: Path, tests: str, **more: object) -> str:
    return f"""{_HEAD}
from airflow_sqlbuild import PostgresTarget, SqlBuildDag

dag = SqlBuildDag(
    {dag_id!r}, project_dir={str(project)!r}, target=PostgresTarget("warehouse", "analytics"),
    tests={tests!r}, **DEFAULTS, **{more!r},
)
"""


def one_task(dag_id: str, project: Path) -> str:
    return f"""{_HEAD}
from airflow_sqlbuild import PostgresTarget, SqlBuildSelectionOperator

with DAG({dag_id!r}, **DEFAULTS):
    SqlBuildSelectionOperator(
        task_id="all", project_dir={str(project)!r}, target=PostgresTarget("warehouse", "analytics")
    )
"""


def floor(dag_id: str, upstream: dict[str, list[str]]) -> str:
    """The same shape as one of ours, with each task running `select 1` through PostgresHook."""
    return f"""{_HEAD}
from airflow.sdk import BaseOperator

class SelectOne(BaseOperator):
    def execute(self, context):
        from airflow.providers.postgres.hooks.postgres import PostgresHook

        PostgresHook("warehouse").run("select 1")

UPSTREAM = {json.dumps(upstream)}
with DAG({dag_id!r}, **DEFAULTS) as dag:
    tasks = {{task_id: SelectOne(task_id=task_id) for task_id in UPSTREAM}}
    for task_id, parents in UPSTREAM.items():
        tasks[task_id].set_upstream([tasks[parent] for parent in parents])
"""


def alone(dag_id: str, upstream: dict[str, list[str]]) -> str:
    """The floor, with a task's process building no other task. Any growth is Airflow's own."""
    narrowing = """from airflow.sdk import get_parsing_context
if running := get_parsing_context().task_id:
    UPSTREAM = {running: []}
with DAG("""
    return floor(dag_id, upstream).replace("with DAG(", narrowing)


def cosmos(bench: Bench, dag_id: str, project: Path, mode: str, active_tasks: int = 16) -> str:
    """From a prebuilt manifest, with dbt in the task's process and its partial parse in place."""
    manifest = project / "target/manifest.json"
    if not manifest.exists():
        bench.command("dbt", project, "parse --target-path target")
    return f"""{_HEAD}
from cosmos import DbtDag, ExecutionConfig, ProfileConfig, ProjectConfig, RenderConfig
from cosmos.constants import ExecutionMode, InvocationMode, LoadMode

dag = DbtDag(
    dag_id={dag_id!r}, max_active_tasks={active_tasks}, **DEFAULTS,
    project_config=ProjectConfig(
        {str(project)!r}, manifest_path={str(manifest)!r}, install_dbt_deps=False
    ),
    profile_config=ProfileConfig(
        "synthetic", "postgres", profiles_yml_filepath={str(bench.home / "profiles.yml")!r}
    ),
    render_config=RenderConfig(load_method=LoadMode.DBT_MANIFEST),
    execution_config=ExecutionConfig(
        execution_mode=ExecutionMode.{mode}, invocation_mode=InvocationMode.DBT_RUNNER
    ),
)
"""
