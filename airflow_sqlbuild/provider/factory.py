"""Making a project's tasks inside a task group."""

import re
from collections import Counter
from functools import cached_property
from typing import Any, Unpack

from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.sdk import BaseOperator, TaskGroup, TriggerRule

from airflow_sqlbuild.engine.load import collector_paused
from airflow_sqlbuild.errors import ProjectError
from airflow_sqlbuild.logs import log
from airflow_sqlbuild.manifest.nodes import TESTS, Entry
from airflow_sqlbuild.provider import controls, internals, naming
from airflow_sqlbuild.provider.arguments import ProjectArguments
from airflow_sqlbuild.provider.internals import deferral
from airflow_sqlbuild.provider.node_settings import task_settings
from airflow_sqlbuild.provider.operators import (
    OPERATORS,
    SqlBuildHookOperator,
    SqlBuildReadyOperator,
)
from airflow_sqlbuild.provider.project import BoundProject
from airflow_sqlbuild.provider.shaping import END, START, Step, near, steps_for, wire

_SET_BY_ORDER = ("trigger_rule", "priority_weight")
_COLOUR = re.compile(r"#[0-9a-fA-F]{3}(?:[0-9a-fA-F]{3})?|[a-zA-Z]+")


def split_arguments(arguments: dict[str, Any]) -> Any:
    """Take the project's arguments out of `arguments`, leaving Airflow's."""
    for required in sorted(ProjectArguments.__required_keys__ - arguments.keys()):
        raise TypeError(f"The argument {required!r} is required.")
    return {key: arguments.pop(key) for key in ProjectArguments.__annotations__ if key in arguments}


class ProjectTasks:
    @collector_paused()
    def __init__(self, group: TaskGroup, **given: Unpack[ProjectArguments]) -> None:
        self._group = group
        self.project = project = BoundProject(given, group.dag)
        self._operator_args = dict(given.get("operator_args") or {})
        defaults = {**group.dag.default_args, **group.default_args, **self._operator_args}
        self._sets_weights = defaults.keys().isdisjoint(("weight_rule", "priority_weight"))
        project.select()
        project.publisher = project.a_root()
        group.dag.tags.add("sqlbuild")  # which DAGs get the Lineage tab
        self._show(project.warnings)
        self._tasks: dict[str, BaseOperator] = {}
        self._groups: dict[str, TaskGroup] = {}
        self._as_made: dict[str, Any] = {}
        project.prefix = f"{group.group_id}." if group.group_id and group.prefix_group_id else ""
        project.list_tasks = self._task_ids
        for when in (START, END):
            if project.manifest.hooks(when) or (when == END and given.get("artifacts_path")):
                project.hook_task_ids[when] = project.prefix + when
        if running := internals.running_task(group.dag):
            deferral.defer(group, lambda: self._build_one(running), self._build)
        else:
            self._build()
        controls.add_params(group.dag, project)

    @cached_property
    def _steps(self) -> dict[str, Step]:
        return steps_for(self.project, self.project.selected)

    def _task_ids(self) -> dict[str, str]:
        steps = (step for step in self._steps.values() if step.id not in (START, END))
        return {key: self.project.prefix + step.id for step in steps for key in step.unique_ids}

    def _build_one(self, task_id: str) -> BaseOperator | None:
        if not task_id.startswith(self.project.prefix):
            return None
        manifest, step_id = self.project.manifest, task_id.removeprefix(self.project.prefix)
        steps = steps_for(self.project, near(manifest, self.project.selected, step_id))
        self._sizes = _sizes(steps)
        return self._add(steps[step_id]) if step_id in steps else None

    def _build(self) -> list[str]:
        self._sizes = _sizes(self._steps)
        wire(self.project.manifest, self._steps, self.project.tests)
        order = []
        for _, step in sorted(self._steps.items()):
            # The user's trigger rule is the whole group's, so only its first tasks take it.
            settings: dict[str, Any] = {}
            if not step.is_entrance or step.upstream:
                settings["trigger_rule"] = TriggerRule(step.trigger_rule)
            if self._sets_weights:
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

    def _show(self, warnings: list[str]) -> None:
        """A provider can't add to Airflow's own DAG warnings, so these go into the DAG's docs."""
        dag = self._group.dag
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
                if getattr(task, name) == self._as_made[name] and name not in self._own(step):
                    setattr(task, name, value)
            return task
        self._tasks[step.id] = task = self._make_task(step, settings)
        self._as_made = self._as_made or {name: getattr(task, name) for name in _SET_BY_ORDER}
        if (customize := self.project.given.get("customize")) and step.entry:
            customize(task, self.project.manifest.node(step.entry.unique_id))
        return task

    def _own(self, step: Step) -> dict[str, Any]:
        """A node's tests have their own settings, but must use its connection."""
        parents = (
            step.entry.parents[-1:] if step.entry and step.entry.resource_type in TESTS else []
        )
        shared = task_settings(self.project.manifest.entries[parents[0]]) if parents else {}
        inherited = {"conn_id": shared["conn_id"]} if "conn_id" in shared else {}
        return inherited | (task_settings(step.entry) if step.entry else {})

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
        if self._sets_weights:
            # Airflow's default walks every task's descendants, which is slow in a large DAG.
            settings["weight_rule"] = "absolute"
        entry = step.entry
        if entry:
            operator = OPERATORS[entry.resource_type]
        elif step.announces or step.id in (START, END):
            operator = SqlBuildReadyOperator if step.announces else SqlBuildHookOperator
        else:
            return EmptyOperator(**settings)
        settings = self._operator_args | settings | self._own(step)
        task = operator(bound_project=self.project, unique_ids=step.unique_ids, **settings)
        if self.project.given.get("assets", True):
            task.declare_assets(step.announces)
        if entry and task.unique_id and entry.description and not task.doc_md:
            task.doc_md = f"{entry.description}\n"  # Airflow reads "*.md" as a file's name
        if entry and entry.color:
            task.ui_color = self._colour(entry)
        return task

    @staticmethod
    def _colour(entry: Entry) -> str:
        if entry.color and _COLOUR.fullmatch(entry.color):
            return entry.color
        return str(OPERATORS.get(entry.resource_type, SqlBuildHookOperator).ui_color)


def _sizes(steps: dict[str, Step]) -> Counter[str]:
    """Count the tasks that sit with each model, seed or source."""
    return Counter(step.owner.unique_id for step in steps.values() if step.owner)
