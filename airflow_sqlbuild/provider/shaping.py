"""Which tasks a selection comes to, and in what order. Plain data, with no Airflow in it."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field
from graphlib import TopologicalSorter
from typing import TYPE_CHECKING

from airflow_sqlbuild.manifest.graph import nearest_kept, run_order
from airflow_sqlbuild.manifest.manifest import Manifest
from airflow_sqlbuild.manifest.nodes import REFABLE, TESTS, Entry
from airflow_sqlbuild.provider import naming

if TYPE_CHECKING:
    from airflow_sqlbuild.provider.project import BoundProject

TEST_MODES = ("each", "per_model", "inline", "gate", "after_all", "none")
START, END, DONE = "on-run-start", "on-run-end", "all-done"
# Within one task, unit tests come before their model, and data tests after it.
_TURNS = {"unit_test": 0, "test": 2}


@dataclass(slots=True)
class Step:
    """One task to be."""

    id: str
    label: str
    # The node whose type, colour and description the task takes. None if it has no such node.
    entry: Entry | None
    # The model, seed or source that the task sits with in the UI.
    owner: Entry | None = None
    unique_ids: list[str] = field(default_factory=list)
    # The nodes whose asset events this task's success sets off.
    announces: list[str] = field(default_factory=list)
    upstream: set[str] = field(default_factory=set)
    trigger_rule: str = "all_success"
    # Whether what comes before the whole group comes directly before this task.
    is_entrance: bool = False
    # The number of tasks on the longest path from here to the end.
    height: int = 1


def steps_for(project: "BoundProject", selected: Collection[str]) -> dict[str, Step]:
    """Give each node to a task."""
    manifest, tests = project.manifest, project.tests
    entries = [entry for key in selected if not (entry := manifest.entries[key]).is_ephemeral]
    running = {entry.unique_id for entry in entries}
    steps: dict[str, Step] = {}
    for entry in sorted(entries, key=lambda entry: _TURNS.get(entry.resource_type, 1)):
        step = _step_for(manifest, entry, tests, running)
        steps.setdefault(step.id, step).unique_ids.append(entry.unique_id)
    if project.given.get("assets", True):
        _place_asset_events(manifest, steps)
    for when in project.hook_task_ids:
        hooks = [hook.unique_id for hook in manifest.hooks(when)]
        steps[when] = Step(when, when if hooks else "artifacts", None, None, hooks)
    return steps


def _place_asset_events(manifest: Manifest, steps: dict[str, Step]) -> None:
    """An event waits for the node's tests. It takes a task of its own only if they are several."""
    testers = defaultdict(set)
    for step in steps.values():
        for key in step.unique_ids:
            if (test := manifest.entries[key]).resource_type == "test":
                # A generic test belongs to its subject, which comes last among its parents.
                is_singular = key.endswith(f".{test.name}")
                for parent in test.parents if is_singular else test.parents[-1:]:
                    testers[parent].add(step.id)
    for step in list(steps.values()):
        if (node := step.entry) and node.resource_type in REFABLE:
            last = testers[node.unique_id] - {step.id} or {step.id}
            if len(last) > 1:
                key = f"{step.id.partition('.')[0]}.ready"
                # In the node's group, waiting for a test outside it would make a cycle of groups.
                owner = node if all(steps[test].owner == node for test in last) else None
                steps[key] = Step(key, f"{naming.label(node)} ready", None, owner, upstream=last)
                last = {key}
            steps[last.pop()].announces.append(node.unique_id)


def near(manifest: Manifest, selected: Collection[str], step_id: str) -> list[str]:
    """Narrow a selection to the nodes of one step and their tests. Failing that, keep it all."""
    entries, root, stem = manifest.entries, manifest.root.name, step_id.partition(".")[0]
    owners: set[str] = set()
    # Most ids hold the start of their node's name, which is quicker to look for than to spell.
    for entry in [entry for entry in entries.values() if entry.name[:40] in stem]:
        if entry.resource_type not in TESTS:
            owners.update([entry.unique_id] if naming.stem(entry, root) == stem else ())
        elif naming.test_id(entry, root) == step_id:
            owners.update([entry.unique_id, *entry.parents])
    close = [
        key for key in selected if key in owners or not owners.isdisjoint(entries[key].parents)
    ]
    return close or list(selected)


def wire(manifest: Manifest, steps: dict[str, Step], tests: str) -> None:
    """Put the steps in order, adding whatever it takes for them to behave like one task."""
    hooks = {when: steps.pop(when) for when in (START, END) if when in steps}
    step_of = {key: step for step in steps.values() for key in step.unique_ids}
    for key, parents in run_order(manifest.entries, step_of, tests != "after_all").items():
        step = step_of[key]
        step.upstream.update(step_of[parent].id for parent in parents)
        step.upstream.discard(step.id)
    if last := steps.get("all-tests"):
        last.upstream = _leaves({k: step for k, step in steps.items() if step is not last})
    tolerant = {step.id for k, step in step_of.items() if manifest.entries[k].continues_on_error}
    _add_ends(steps, hooks, tolerant)
    _measure(steps)


def _step_for(manifest: Manifest, entry: Entry, tests: str, running: set[str]) -> Step:
    root = manifest.root.name
    if entry.resource_type not in TESTS:
        return Step(naming.node_id(entry, root), naming.label(entry), entry, entry)
    if tests == "after_all":
        return Step("all-tests", "all tests", entry)
    # A test of several parents sits on its own: inside one parent's group it could make a cycle.
    if len(entry.parents) != 1:
        return Step(naming.test_id(entry, root), naming.label(entry), entry)
    owner = manifest.entries[entry.parents[0]]
    stem = naming.stem(owner, root)
    if (
        tests in ("inline", "gate")
        and owner.unique_id in running
        and owner.resource_type != "source"
    ):
        return _step_for(manifest, owner, tests, running)
    if tests == "each":
        return Step(f"{stem}.{naming.test_id(entry, root)}", naming.label(entry), entry, owner)
    kind = f"{entry.resource_type}s"
    return Step(f"{stem}.{kind}", f"{naming.label(owner)} {kind.replace('_', ' ')}", entry, owner)


def _leaves(steps: dict[str, Step]) -> set[str]:
    return set(steps).difference(*(step.upstream for step in steps.values()))


def _add_ends(steps: dict[str, Step], hooks: dict[str, Step], tolerant: set[str]) -> None:
    node_steps, leaves = set(steps), _leaves(steps)
    for step in steps.values():
        step.is_entrance = not step.upstream
    if tolerant:
        _let_children_continue(steps, tolerant)
    if START in hooks:
        for step in steps.values():
            step.upstream |= {START} if step.is_entrance else set()
            step.is_entrance = False
        hooks[START].is_entrance = True
    if END in hooks:
        # After every node, since a leaf counts as done as soon as any one ancestor has failed.
        hooks[END].upstream, hooks[END].trigger_rule = node_steps, "all_done"
    steps.update(hooks)
    if END in hooks or tolerant:
        # A run is as red as its leaves, and these tasks would hide a failure above them.
        steps[DONE] = Step(
            DONE, "all done", None, upstream=leaves | tolerant | (hooks.keys() & {END})
        )


def _let_children_continue(steps: dict[str, Step], tolerant: set[str]) -> None:
    """For `on_error: continue`: children wait for the node to end, and for its parents to pass."""
    firm = nearest_kept(
        {key: step.upstream for key, step in steps.items()}, steps.keys() - tolerant
    )
    for key, step in steps.items():
        step.upstream = firm[key] | {f"{parent}-ended" for parent in step.upstream & tolerant}
        step.is_entrance = not firm[key]
    for key in tolerant:
        steps[f"{key}-ended"] = Step(
            f"{key}-ended",
            "ended",
            None,
            steps[key].owner,
            upstream={key},
            trigger_rule="none_skipped",
        )


def _measure(steps: dict[str, Step]) -> None:
    order = TopologicalSorter({key: step.upstream for key, step in steps.items()}).static_order()
    for key in reversed(list(order)):
        for parent in steps[key].upstream:
            steps[parent].height = max(steps[parent].height, steps[key].height + 1)
