"""Reading `--select` text and selectors.yml definitions into one small tree."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

from airflow_sqlbuild.errors import ProjectError
from airflow_sqlbuild.manifest.values import as_list

INDIRECT_MODES = ("eager", "cautious", "buildable", "empty")

_CRITERION = re.compile(
    r"(?P<at>@)?(?P<up>\d{0,9}\+)?(?:(?P<method>[\w.]+):)?(?P<value>.*?)(?P<down>\+\d{0,9})?", re.S
)


@dataclass(frozen=True)
class Criterion:
    method: str
    value: str
    # Steps to follow: 0 for none, None for all.
    up: int | None = 0
    down: int | None = 0
    childrens_parents: bool = False
    indirect: str | None = None

    def __str__(self) -> str:
        return self.value if self.method == "fqn" else f"{self.method}:{self.value}"


@dataclass(frozen=True)
class Combination:
    operation: str  # union, intersection or difference
    parts: tuple["Criterion | Combination", ...]


Spec = Criterion | Combination


def parse_text(texts: Iterable[str]) -> Spec:
    """Spaces make a union, and commas an intersection."""
    words = [word for text in texts for word in text.split()]
    parts = [Combination("intersection", tuple(map(parse_criterion, w.split(",")))) for w in words]
    return Combination("union", tuple(parts))


def parse_criterion(text: str) -> Criterion:
    match = _CRITERION.fullmatch(text)
    if not match or not match["value"] or (match["at"] and match["down"]):
        raise ProjectError(
            f"{text!r} is not a valid selector. Write it like orders, +orders, tag:daily+2 or "
            "@orders; '@' can't be combined with a trailing '+'."
        )
    value = match["value"]
    return Criterion(
        match["method"] or _implied_method(value),
        value,
        _steps(match["up"]),
        _steps(match["down"]),
        bool(match["at"]),
    )


def parse_definition(definition: Any) -> Spec:
    """Read the `definition` of one selector in selectors.yml."""
    if isinstance(definition, str):
        return parse_text([definition])
    if not isinstance(definition, dict) or not definition:
        raise ProjectError(f"{definition!r} is not a selector definition.", "selectors.yml")
    for operation in ("union", "intersection"):
        if operation in definition:
            items = as_list(definition[operation])
            exclusions = [i for i in items if isinstance(i, dict) and list(i) == ["exclude"]]
            parts = [parse_definition(item) for item in items if item not in exclusions]
            excluded = [part for item in exclusions for part in as_list(item["exclude"])]
            return _without(Combination(operation, tuple(parts)), excluded)
    if "method" in definition and "value" in definition:
        criterion = Criterion(
            definition["method"],
            str(definition["value"]),
            _depth(definition, "parents"),
            _depth(definition, "children"),
            bool(definition.get("childrens_parents")),
            definition.get("indirect_selection"),
        )
        return _without(criterion, as_list(definition.get("exclude")))
    if len(definition) == 1:
        ((method, value),) = definition.items()
        return replace(parse_criterion(str(value)), method=str(method))
    raise ProjectError(
        f"the selector definition {definition!r} needs 'method' and 'value', 'union' or "
        "'intersection'.",
        "selectors.yml",
    )


def _without(spec: Spec, excluded: list[Any]) -> Spec:
    return Combination("difference", (spec, *map(parse_definition, excluded))) if excluded else spec


def _implied_method(value: str) -> str:
    if "/" in value:
        return "path"
    return "file" if value.lower().endswith((".sql", ".py", ".csv")) else "fqn"


def _steps(operator: str | None) -> int | None:
    if operator is None:
        return 0
    return int(operator.strip("+")) if operator != "+" else None


def _depth(definition: dict[str, Any], direction: str) -> int | None:
    depth = definition.get(f"{direction}_depth")
    return (None if depth is None else int(depth)) if definition.get(direction) else 0
