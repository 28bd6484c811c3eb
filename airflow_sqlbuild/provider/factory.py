"""Making a project's tasks inside a task group."""

import os
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, Literal, NotRequired, TypedDict, Unpack

from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.sdk import BaseOperator, TaskGroup, TriggerRule

from airflow_sqlbuild.engine.load import collector_paused
from airflow_sqlbuild.engine.plan import selected_nodes
from airflow_sqlbuild.errors import ProjectError
from airflow_sqlbuild.logs import log
from airflow_sqlbuild.manifest.nodes import BUILDABLE, TESTS, Entry
from airflow_sqlbuild.manifest.selection import Selection
from airflow_sqlbuild.manifest.values import as_list
from airflow_sqlbuild.provider import internals, naming
from airflow_sqlbuild.provider.internals import deferral
from airflow_sqlbuild.provider.operators import OPERATORS, SqlBuildHookOperator
from airflow_sqlbuild.provider.project import BoundProject
from airflow_sqlbuild.provider.shaping import END, START, Step, near, steps_for, wire
from airflow_sqlbuild.provider.targets import Target

_COLOUR = re.compile(r"#[0-9a-fA-F]{3}(?:[0-9a-fA-F]{3})?|[a-zA-Z]+")


class ProjectArguments(TypedDict):
    """What `SqlBuildDag` and `SqlBuildTaskGroup` both take. docs/airflow.md describes each."""

    project_dir: str | os.PathLike[str]
    target: Target
    select: NotRequired[str | Sequence[str] | None]
    exclude: NotRequired[str | Sequence[str] | None]
    selector: NotRequired[str | None]
    indirect_selection: NotRequired[Literal["eager", "cautious", "buildable", "empty"]]
    vars: NotRequired[Mapping[str, Any] | None]
    full_refresh: NotRequired[bool | str]
    tests: NotRequired[Literal["each", "per_model", "inline", "after_all", "none"]]
    exclusive: NotRequired[bool]
    reuse: NotRequired[Literal[False]]
    operator_args: NotRequired[Mapping[str, Any] | None]


def split_arguments(arguments: dict[str, Any]) -> Any:
    """Take the project's arguments out of `arguments`, leaving Airflow's."""
    for required in sorted(ProjectArguments.__required_keys__ - arguments.keys()):
        raise TypeError(f"The argument {required!r} is required.")
    return {key: arguments.pop(key) for key in ProjectArguments.__annotations__ if key in arguments}


class ProjectTasks:
    @collector_paused()
    def __init__(self, group: TaskGroup, **given: Unpack[ProjectArguments]) -> None:
        if given.get("reuse"):
            raise ProjectError("reuse=True is not supported. Remove it.")
        self._group = group
        self._operator_args = dict(given.get("operator_args") or {})
        self._defaults = {**group.dag.default_args, **group.default_args, **self._operator_args}
        self.project = project = BoundProject(
            given["project_dir"],
            given["target"],
            given.get("vars"),
            given.get("full_refresh", False),
            group.dag,
            given.get("exclusive", True),
        )
        self._tests = given.get("tests", "each")
        self._select(given)
        self._tasks: dict[str, BaseOperator] = {}
        self._groups: dict[str, TaskGroup] = {}
        self._prefix = group.child_id("")
        project.list_tasks = self._task_ids
        for when in filter(project.manifest.hooks, (START, END)):
            project.hook_task_ids[when] = self._prefix + when
        if running := internals.running_task(group.dag):
            deferral.defer(group, lambda: self._build_one(running), self._build)
        else:
            self._build()

    @cached_property
    def _steps(self) -> dict[str, Step]:
        return steps_for(self.project.manifest, self.project.selected, self._tests)

    def _task_ids(self) -> dict[str, str]:
        steps = (step for step in self._steps.values() if step.id not in (START, END))
        return {key: self._prefix + step.id for step in steps for key in step.unique_ids}

    def _build_one(self, task_id: str) -> BaseOperator | None:
        if not task_id.startswith(self._prefix):
            return None
        manifest, step_id = self.project.manifest, task_id.removeprefix(self._prefix)
        steps = steps_for(manifest, near(manifest, self.project.selected, step_id), self._tests)
        self._sizes = _sizes(steps)
        return self._add(steps[step_id]) if step_id in steps else None

    def _build(self) -> list[str]:
        self._sizes = _sizes(self._steps)
        wire(self.project.manifest, self._steps, self._tests)
        is_weighted = not self._defaults.keys().isdisjoint(("weight_rule", "priority_weight"))
        order = []
        for _, step in sorted(self._steps.items()):
            # The user's trigger rule is the whole group's, so only its first tasks take it.
            settings: dict[str, Any] = {}
            if not step.is_entrance or step.upstream:
                settings["trigger_rule"] = TriggerRule(step.trigger_rule)
            if not is_weighted:
                settings["priority_weight"] = step.height
            order += [self._add(step, **settings).task_id, self._place(step)[0].node_id]
        for key, step in self._steps.items():
            internals.connect([self._tasks[parent] for parent in step.upstream], self._tasks[key])
        return order

    def entrances(self) -> list[BaseOperator]:
        return [self._tasks[key] for key, step in self._steps.items() if step.is_entrance]

    def task_for(self, name: str) -> BaseOperator:
        try:
            entry = self.project.find(name, self.project.task_ids)
        except ProjectError as error:
            raise KeyError(error.message) from None
        task: Any = self._group.dag.task_dict[self.project.task_ids[entry.unique_id]]
        return task  # type: ignore[no-any-return]

    def _select(self, given: ProjectArguments) -> None:
        manifest, tests = self.project.manifest, self._tests
        selection = Selection(
            as_list(given.get("select")),
            as_list(given.get("exclude")),
            given.get("selector"),
            given.get("indirect_selection")
            or manifest.root.flags.get("indirect_selection", "eager"),
        )
        kinds = BUILDABLE if tests == "none" else BUILDABLE | TESTS
        self.project.selected, unmatched = selected_nodes(manifest, selection, kinds)
        if all(manifest.entries[key].is_ephemeral for key in self.project.selected):
            raise ProjectError(
                f"select={given.get('select')!r} and exclude={given.get('exclude')!r} leave "
                "nothing to run. Try them with `airflow-sqlbuild ls`."
            )
        self._show([*manifest.warnings, *unmatched])

    def _show(self, warnings: list[str]) -> None:
        """A provider can't add to Airflow's own DAG warnings, so these go into the DAG's docs."""
        dag = self._group.dag
        self.project.warnings = warnings
        if new := [text for text in warnings if text.partition("\n")[0] not in (dag.doc_md or "")]:
            # Indented, to be shown as text whatever it holds.
            block = "\n".join(f"    {line}" for text in new for line in text.splitlines())
            name = self.project.manifest.root.name
            dag.doc_md = f"{dag.doc_md or ''}\n\n### Warnings from `{name}`\n\n{block}\n".lstrip()
            for text in new if internals.running_task(dag) is None else ():
                log.warning("%s", text)

    def _add(self, step: Step, **settings: Any) -> BaseOperator:
        if task := self._tasks.get(step.id):  # built early, as the one that this process runs
            for name, value in settings.items():
                setattr(task, name, value)
        else:
            self._tasks[step.id] = task = self._make_task(step, settings)
        return task

    def _place(self, step: Step) -> tuple[TaskGroup, str]:
        """A node with no tests needs no group of its own. Its task's id is the same either way."""
        if not step.owner or self._sizes[step.owner.unique_id] < 2:
            return self._group, step.id
        stem, _, name = step.id.partition(".")
        if stem not in self._groups:
            self._groups[stem] = TaskGroup(
                stem,
                group_display_name=naming.label(step.owner),
                parent_group=self._group,
                dag=self._group.dag,
                ui_color=self._colour(step.owner),
            )
        return self._groups[stem], name

    def _make_task(self, step: Step, settings: dict[str, Any]) -> BaseOperator:
        parent, name = self._place(step)
        settings |= {"task_id": name, "task_display_name": step.label}
        settings |= {"task_group": parent, "dag": self._group.dag}
        if self._defaults.keys().isdisjoint(("weight_rule", "priority_weight")):
            # Airflow's default walks every task's descendants, which is slow in a large DAG.
            settings["weight_rule"] = "absolute"
        if step.entry is None:
            return EmptyOperator(**settings)
        operator = OPERATORS.get(step.entry.resource_type, SqlBuildHookOperator)
        task = operator(
            bound_project=self.project, unique_ids=step.unique_ids, **self._operator_args | settings
        )
        if task.unique_id and step.entry.description and not task.doc_md:
            task.doc_md = f"{step.entry.description}\n"  # Airflow reads "*.md" as a file's name
        if step.entry.color:
            task.ui_color = self._colour(step.entry)
        return task

    @staticmethod
    def _colour(entry: Entry) -> str:
        if entry.color and _COLOUR.fullmatch(entry.color):
            return entry.color
        return str(OPERATORS.get(entry.resource_type, SqlBuildHookOperator).ui_color)


def _sizes(steps: dict[str, Step]) -> Counter[str]:
    """Count the tasks that sit with each model, seed or source."""
    return Counter(step.owner.unique_id for step in steps.values() if step.owner)
