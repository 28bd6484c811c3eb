"""Which tasks a selection comes to, and in what order. Plain data, with no Airflow in it."""

from collections.abc import Collection
from dataclasses import dataclass, field
from graphlib import TopologicalSorter

from airflow_sqlbuild.errors import ProjectError, did_you_mean
from airflow_sqlbuild.manifest.graph import nearest_kept, run_order
from airflow_sqlbuild.manifest.manifest import Manifest
from airflow_sqlbuild.manifest.nodes import TESTS, Entry
from airflow_sqlbuild.provider import naming

TEST_MODES = ("each", "per_model", "inline", "after_all", "none")
START, END, DONE = "on-run-start", "on-run-end", "all-done"


@dataclass
class Step:
    """One task to be."""

    id: str
    label: str
    # The node whose type, colour and description the task takes. None for an empty task.
    entry: Entry | None
    # The model, seed or source that the task sits with in the UI.
    owner: Entry | None = None
    unique_ids: list[str] = field(default_factory=list)
    upstream: set[str] = field(default_factory=set)
    trigger_rule: str = "all_success"
    # Whether what comes before the whole group comes directly before this task.
    is_entrance: bool = False
    # The number of tasks on the longest path from here to the end.
    height: int = 1


def shape(manifest: Manifest, selected: Collection[str], tests: str) -> dict[str, Step]:
    if tests not in TEST_MODES:
        advice = did_you_mean(tests, TEST_MODES, f"Use one of: {', '.join(TEST_MODES)}.")
        raise ProjectError(f"tests={tests!r} is not a mode.{advice}")
    entries = manifest.entries
    running = {key for key in selected if not entries[key].is_ephemeral}
    order = run_order(entries, running, tests_block=tests != "after_all")
    steps: dict[str, Step] = {}
    step_of: dict[str, str] = {}
    for key in order:
        step = _step_for(manifest, entries[key], tests, running)
        steps.setdefault(step.id, step).unique_ids.append(key)
        step_of[key] = step.id
    for key, parents in order.items():
        steps[step_of[key]].upstream.update(step_of[parent] for parent in parents)
        steps[step_of[key]].upstream.discard(step_of[key])
    if last := steps.get("all-tests"):
        last.upstream = _leaves({k: step for k, step in steps.items() if step is not last})
    tolerant = {step_of[key] for key in running if entries[key].continues_on_error}
    _add_ends(manifest, steps, tolerant)
    _measure(steps)
    return dict(sorted(steps.items()))


def _step_for(manifest: Manifest, entry: Entry, tests: str, running: set[str]) -> Step:
    root = manifest.root.name
    if entry.resource_type not in TESTS:
        step_id = f"{naming.stem(entry, root)}.{naming.verb(entry)}"
        return Step(step_id, naming.label(entry), entry, entry)
    if tests == "after_all":
        return Step("all-tests", "all tests", entry)
    # A test of several parents sits on its own: inside one parent's group it could make a cycle.
    if len(entry.parents) != 1:
        return Step(naming.test_id(entry, root), naming.label(entry), entry)
    owner = manifest.entries[entry.parents[0]]
    stem = naming.stem(owner, root)
    if tests == "inline" and owner.unique_id in running:
        return _step_for(manifest, owner, tests, running)
    if tests == "each":
        return Step(f"{stem}.{naming.test_id(entry, root)}", naming.label(entry), entry, owner)
    kind = f"{entry.resource_type}s"
    return Step(f"{stem}.{kind}", f"{naming.label(owner)} {kind.replace('_', ' ')}", entry, owner)


def _leaves(steps: dict[str, Step]) -> set[str]:
    return set(steps).difference(*(step.upstream for step in steps.values()))


def _add_ends(manifest: Manifest, steps: dict[str, Step], tolerant: set[str]) -> None:
    """Add the hooks, and whatever it takes for the group to behave like one task."""
    node_steps, leaves = set(steps), _leaves(steps)
    for step in steps.values():
        step.is_entrance = not step.upstream
    if tolerant:
        _let_children_continue(steps, tolerant)
    if hooks := manifest.hooks(START):
        for step in steps.values():
            step.upstream |= {START} if step.is_entrance else set()
            step.is_entrance = False
        steps[START] = Step(START, START, hooks[0], None, _ids(hooks), is_entrance=True)
    if hooks := manifest.hooks(END):
        # After every node, since a leaf counts as done as soon as any one ancestor has failed.
        steps[END] = Step(END, END, hooks[0], None, _ids(hooks), node_steps, "all_done")
    if hooks or tolerant:
        # A run is as red as its leaves, and these tasks would hide a failure above them.
        steps[DONE] = Step(
            DONE, "all done", None, upstream=leaves | tolerant | ({END} & set(steps))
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
            f"{key}-ended", "ended", None, steps[key].owner, [], {key}, "none_skipped"
        )


def _ids(entries: list[Entry]) -> list[str]:
    return [entry.unique_id for entry in entries]


def _measure(steps: dict[str, Step]) -> None:
    order = TopologicalSorter({key: step.upstream for key, step in steps.items()}).static_order()
    for key in reversed(list(order)):
        for parent in steps[key].upstream:
            steps[parent].height = max(steps[parent].height, steps[key].height + 1)
