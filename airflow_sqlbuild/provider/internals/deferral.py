"""Building only the running task in a task's own process.

Airflow executes the whole DAG file again for every try. The DAG's containers are swapped for
stand-ins that build the remaining tasks as soon as anyone but Airflow itself looks into them, so
DAG code, callbacks, policies and other providers all see what the scheduler sees.
"""

import gc
import sys
from collections.abc import Callable
from traceback import walk_stack
from typing import Any

from airflow.sdk import TaskGroup

# Frames that act for whoever called them, and those of Airflow's own loading and running of a DAG.
_GO_BETWEENS = ("airflow.sdk.definitions", "airflow.sdk.bases", "airflow_sqlbuild", "copy", "attr")
_AIRFLOW_ITSELF = ("airflow.dag_processing.", "airflow.sdk.", "airflow.models.dagbag")
# Declaring a task, a group or an edge of one's own shows nothing of ours.
_DECLARING = ("__init__", "__hash__", "add_task")
_OPERATIONS = "iter len contains repr eq delitem reversed or ror and rand sub rsub le ge"


def defer(
    group: TaskGroup, build_own: Callable[[], Any], build_all: Callable[[], list[str]]
) -> None:
    """Build only the running task now, and the rest as soon as anyone but Airflow looks for it.

    `build_all` returns the ids of all the tasks and inner groups, in their order.
    """
    if not (deferral := vars(group.dag).get("_sqlbuild_deferral")):
        deferral = vars(group.dag)["_sqlbuild_deferral"] = _Deferral()
    deferral.add(group, build_own, build_all)
    gc.freeze()  # the process is short-lived, and the manifest would only slow each collection


class _Deferral:
    def __init__(self) -> None:
        self._pending: list[tuple[Callable[[], list[str]], list[tuple[dict[str, Any], int]]]] = []
        self._watched: list[tuple[Any, str, Any]] = []

    def add(
        self, group: TaskGroup, build_own: Callable[[], Any], build_all: Callable[[], list[str]]
    ) -> None:
        shared = [self._watch(group.dag, "task_dict"), self._watch(group, "children")]
        self._pending.append((build_all, [(mapping, len(mapping)) for mapping in shared]))
        if task := build_own():
            self._watch(task, "upstream_task_ids")
            self._watch(task, "downstream_task_ids")
            children = self._watch(task.task_group, "children")
            if children is not shared[1]:
                self._pending[-1][1].append((children, 0))

    def _watch(self, owner: Any, name: str) -> Any:
        if not isinstance(real := getattr(owner, name), _Watched):
            self._watched.append((owner, name, real))
            setattr(owner, name, _Watched(real, self.complete))
        return getattr(owner, name)._real

    def complete(self) -> None:
        while self._watched:
            setattr(*self._watched.pop())
        while self._pending:
            build_all, places = self._pending.pop()
            later = [list(found)[size:] for found, size in places]
            built = build_all()
            # Restore the scheduler's order: this group's tasks, then what was declared after it.
            for (found, _), keys in zip(places, later, strict=True):
                ours = [key for key in built if key in found]
                for key in dict.fromkeys([*ours, *keys]):
                    found[key] = found.pop(key)


class _Watched:
    """Stands in for a dict or a set that lacks the deferred tasks."""

    def __init__(self, real: Any, complete: Callable[[], None]) -> None:
        self._real, self._complete = real, complete

    def _seen(self) -> Any:
        for frame, _ in walk_stack(sys._getframe()):
            module = frame.f_globals.get("__name__", "")
            if frame.f_code.co_name in _DECLARING and module.startswith("airflow.sdk."):
                break
            if not module.startswith(_GO_BETWEENS):
                if not module.startswith(_AIRFLOW_ITSELF):
                    self._complete()
                break
        return self._real

    def __getitem__(self, key: str) -> Any:
        if key not in self._real:
            self._complete()
        return self._real[key]

    def __setitem__(self, key: str, value: Any) -> None:
        self._real[key] = value

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self._seen(), name)

    def __reduce__(self) -> Any:
        self._complete()
        return type(self._real), (self._real,)


def _forward(name: str) -> None:
    setattr(_Watched, name, lambda self, *others: getattr(self._seen(), name)(*others))


for _name in _OPERATIONS.split():
    _forward(f"__{_name}__")
