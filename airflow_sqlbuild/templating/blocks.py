"""Finding a file's top-level blocks (macros, tests, snapshots, docs) without compiling it."""

import re
from collections.abc import Collection, Iterator
from typing import NamedTuple

from airflow_sqlbuild.errors import ProjectError
from airflow_sqlbuild.manifest.nodes import Macro

# The name under which every macro is defined in its own template. A macro that calls itself
# then goes through the namespace, like any other call.
DEFINED_AS = "sqlbuild_macro"

_STRING = r""""(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+'"""
_OPENER = re.compile(r"\{[{%#]")
_ENDS = {
    "{#": re.compile(r".*?#\}", re.S),
    "{{": re.compile(rf"""(?:[^'"}}]++|{_STRING}|\}}(?!\}}))*+\}}\}}""", re.S),
    "{%": re.compile(rf"""(?:[^'"%]++|{_STRING}|%(?!\}}))*+%\}}""", re.S),
}
_TAG = re.compile(r"\{%[-+]?\s*(\w*)\s*(\w*)")
_END_RAW = re.compile(r"\{%[-+]?\s*endraw\s*[-+]?%\}")
_ADAPTER = re.compile(r"""adapter\s*=\s*['"](\w+)['"]""")


class Block(NamedTuple):
    kind: str
    name: str
    line: int
    opening: str
    body: str
    closing: str

    @property
    def body_line(self) -> int:
        return self.line + self.opening.count("\n")


def find_blocks(text: str, kinds: Collection[str], path: str) -> Iterator[Block]:
    opened: tuple[str, str, int, int] | None = None
    depth, line, counted = 0, 1, 0
    for word, name, start, end in _tags(text, path):
        if opened is None and word in kinds:
            line += text.count("\n", counted, start)
            counted, depth, opened = start, 1, (word, name, start, end)
            if not name:
                raise ProjectError(f"this {word} has no name. Give it one.", path, line)
        elif opened and word in (opened[0], f"end{opened[0]}"):
            depth += 1 if word == opened[0] else -1
            if not depth:
                kind, name, first, inner = opened
                yield Block(kind, name, line, text[first:inner], text[inner:start], text[start:end])
                opened = None
    if opened:
        kind, name = opened[:2]
        raise ProjectError(f"the {kind} {name!r} never ends. Add {{% end{kind} %}}.", path, line)


def _tags(text: str, path: str) -> Iterator[tuple[str, str, int, int]]:
    """Yield the first two words and the span of each tag outside comments and raw blocks."""
    position = 0
    while opener := _OPENER.search(text, position):
        end = _ENDS[opener[0]].match(text, opener.end())
        tag = _TAG.match(text, opener.start())
        if end and tag and tag[1] == "raw":
            end = _END_RAW.search(text, end.end())
        elif end and tag:
            yield tag[1], tag[2], opener.start(), end.end()
        if not end:
            line = text.count("\n", 0, opener.start()) + 1
            raise ProjectError(
                f"this {opener[0]} is never closed. Check its quotes and its end.", path, line
            )
        position = end.end()


def find_macros(text: str, package: str, original_path: str, file: str) -> Iterator[Macro]:
    for block in find_blocks(text, ("macro", "test", "data_test", "materialization"), file):
        name = block.name if block.kind == "macro" else f"test_{block.name}"
        if block.kind == "materialization":
            adapter = _ADAPTER.search(block.opening)
            name = f"materialization_{block.name}_{adapter[1] if adapter else 'default'}"
        source = block.opening + block.body + block.closing
        yield Macro(name, package, original_path, file, block.line, source)


def as_jinja_macro(macro: Macro) -> str:
    """Respell a macro, test or materialization as a plain Jinja macro, line for line."""
    source = macro.source
    tag = _TAG.match(source)
    opening = _ENDS["{%"].match(source, 2)
    assert tag and opening  # find_blocks matched both
    rest = source[tag.end() : opening.end()]
    if tag[1] == "materialization" or "(" not in rest:
        rest = "()" + "\n" * rest.count("\n") + (" -%}" if rest.endswith("-%}") else " %}")
    newlines = "\n" * source.count("\n", tag.start(1), tag.end())
    body, _, closing = source[opening.end() :].rpartition(f"end{tag[1]}")
    return f"{source[: tag.start(1)]}macro {newlines}{DEFINED_AS}{rest}{body}endmacro{closing}"
