"""Reading YAML with line numbers, limits, and no silently discarded keys."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import yaml
from yaml.constructor import SafeConstructor
from yaml.resolver import Resolver

from airflow_sqlbuild.errors import ProjectError

MAX_DEPTH = 100
MAX_VALUES = 2_000_000
_TEXT, _MERGE = "tag:yaml.org,2002:str", "tag:yaml.org,2002:merge"
# Losing one of these changes nothing that is built or tested.
_PROSE = {"description", "meta", "label", "docs", "owner", "version"}
_ADVICE = {
    "\t": "Indent with spaces, not tabs.",
    "\u00a0": "Replace the no-break spaces there with plain ones.",
    "```": "Remove the Markdown fence.",
    "": "Check the indentation, and put quotes around values that start with '{{' or hold ': '.",
}
_RESOLVER: Any = Resolver()
_MERGE_KEY, _NO_KEY = object(), object()


class Located(dict[Any, Any]):
    """A mapping that knows its file, its first line, and the line of each key."""

    def __init__(self, file: str, line: int = 1) -> None:
        self.file = file
        self.line = line
        self.lines: dict[Any, int] = {}

    def error(self, message: str, key: Any = None) -> ProjectError:
        return ProjectError(message, self.file, self.lines.get(key, self.line))

    def mapping(self, key: str) -> dict[str, Any]:
        if not isinstance(value := self.get(key) or {}, dict):
            raise self.error(f"{key!r} must be a mapping of names to values, not {value!r}.", key)
        return value

    def listed(self, key: str) -> list[Any]:
        if not isinstance(value := self.get(key) or [], list):
            raise self.error(f"{key!r} must be a list. Start each of its items with '- '.", key)
        return value

    def named(self, key: str) -> list["Located"]:
        for item in (items := self.listed(key)):
            if not isinstance(item, Located) or item.get("name") is None:
                place = item if isinstance(item, Located) else self
                raise place.error(f"each item of {key!r} needs a name. Write '- name: ...'.", key)
            item["name"] = str(item["name"])
        return items


@dataclass
class _Open:
    """A list or a mapping whose end hasn't been reached."""

    value: Any
    anchor: str | None
    values_before: int
    key: Any = _NO_KEY
    key_line: int = 0
    merged: list[Any] = field(default_factory=list)


def load(text: str, file: str, warn: Callable[[ProjectError], object]) -> Located:
    try:
        document = _Builder(file, warn).build(text)
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        cause = " ".join(filter(None, (getattr(error, k, None) for k in ("problem", "context"))))
        near = "".join(text.split("\n")[max(mark.line - 1, 0) : mark.line + 1]) if mark else ""
        advice = next((advice for sign, advice in _ADVICE.items() if sign in near), "")
        message = f"the YAML is not valid: {cause or getattr(error, 'reason', error)}. {advice}"
        raise ProjectError(message, file, mark.line + 1 if mark else None) from None
    if not isinstance(document, Located | None):
        raise ProjectError("the file must be a mapping, with keys such as 'models:'.", file, 1)
    return document or Located(file)


class _Builder:
    """Works from events, as PyYAML's own composer recurses in C and expands aliases unseen."""

    def __init__(self, file: str, warn: Callable[[ProjectError], object]) -> None:
        self._file, self._warn = file, warn
        self._documents: list[Any] = []
        self._stack = [_Open(self._documents, None, 0)]
        self._anchors: dict[str | None, tuple[Any, int]] = {}
        self._values = 0
        self._line = 1

    def build(self, text: str) -> Any:
        event: Any
        for event in yaml.parse(text, Loader=yaml.CSafeLoader):
            self._line = event.start_mark.line + 1
            kind = type(event)
            if kind is yaml.ScalarEvent:
                self._add(self._scalar(event), event.anchor, 1)
            elif kind is yaml.MappingStartEvent or kind is yaml.SequenceStartEvent:
                value = Located(self._file, self._line) if kind is yaml.MappingStartEvent else []
                self._stack.append(_Open(value, event.anchor, self._values))
                if len(self._stack) > MAX_DEPTH:
                    raise self._error(f"the YAML nests more than {MAX_DEPTH} deep. Flatten it.")
            elif kind is yaml.MappingEndEvent or kind is yaml.SequenceEndEvent:
                self._close(self._stack.pop())
            elif kind is yaml.AliasEvent:
                if event.anchor not in self._anchors:
                    raise self._error(f"no anchor &{event.anchor} comes before this alias. Add it.")
                value, size = self._anchors[event.anchor]
                self._add(value, None, size)
        documents = [document for document in self._documents if document is not None]
        if len(documents) > 1:
            self._line = getattr(documents[1], "line", self._line)
            raise self._error("a second YAML document starts here. Remove the '---' above it.")
        return documents[0] if documents else None

    def _scalar(self, event: Any) -> Any:
        tag = event.tag or _RESOLVER.resolve(yaml.ScalarNode, event.value, event.implicit)
        if tag in (_TEXT, _MERGE) or tag.endswith(":value"):
            return _MERGE_KEY if tag == _MERGE else event.value
        try:
            return SafeConstructor().construct_object(yaml.ScalarNode(tag, event.value))
        except (ValueError, yaml.YAMLError):
            raise self._error(f"{event.value!r} is not a valid {tag}. Put it in quotes.") from None

    def _close(self, closed: _Open) -> None:
        for source in closed.merged:
            if not isinstance(source, dict):
                raise self._error("only mappings can be merged with '<<'.")
            for key, value in source.items():
                closed.value.setdefault(key, value)
        size = self._values - closed.values_before + 1
        self._values = closed.values_before
        self._add(closed.value, closed.anchor, size)

    def _add(self, value: Any, anchor: str | None, size: int) -> None:
        self._anchors[anchor] = value, size
        self._values += size
        if self._values > MAX_VALUES:
            raise self._error(f"the file expands to over {MAX_VALUES:,} values. Use fewer aliases.")
        parent = self._stack[-1]
        if isinstance(parent.value, list):
            parent.value.append(value)
        elif parent.key is _NO_KEY:
            if isinstance(value, dict | list):
                raise self._error("a value that starts with '{{' needs quotes around it. Add them.")
            parent.key, parent.key_line = value, self._line
        else:
            self._set(parent, value)
            parent.key = _NO_KEY

    def _set(self, parent: _Open, value: Any) -> None:
        mapping, key = parent.value, parent.key
        if key is _MERGE_KEY:
            parent.merged += value if isinstance(value, list) else [value]
            return
        if mapping.get(key) not in (None, value):
            repeated = ProjectError(
                f"the key {key!r} is here and on line {mapping.lines[key]}, so the first would be "
                "lost. Join the two.",
                self._file,
                parent.key_line,
            )
            if _PROSE.isdisjoint(each.key for each in self._stack):
                raise repeated
            self._warn(repeated)
        mapping[key] = value
        mapping.lines[key] = parent.key_line

    def _error(self, message: str) -> ProjectError:
        return ProjectError(message, self._file, self._line)
