"""Compiling and rendering Jinja in the sandbox, with errors that name a file and a line."""

import ast
import re
import sys
from collections.abc import Iterator
from functools import lru_cache, partial
from traceback import walk_stack, walk_tb
from types import CodeType, FrameType
from typing import Any

from jinja2 import ChainableUndefined, Template, TemplateSyntaxError, UndefinedError, nodes
from jinja2.nativetypes import NativeCodeGenerator
from jinja2.runtime import Context
from jinja2.sandbox import SandboxedEnvironment

from airflow_sqlbuild.errors import ProjectError, SqlBuildError

BUILT_IN = "<built-in>"
_SHOWN_CALLS = 12


class Return(Exception):
    """`return()` leaves a macro from anywhere, with a native value."""

    def __init__(self, value: Any) -> None:
        self.value = value


class Tolerant(ChainableUndefined):
    """Parsing renders with no warehouse, so it shrugs at what is missing. Running does not."""

    def __call__(self, *args: Any, **kwargs: Any) -> "Tolerant":  # type: ignore[override]
        return self


class Sandbox(SandboxedEnvironment):
    def __init__(self, **options: Any) -> None:
        super().__init__(extensions=["jinja2.ext.do", "jinja2.ext.loopcontrols"], **options)
        self.filters["is_list"] = lambda value: isinstance(value, list)
        for name in (*_CONVERSIONS, "as_text"):
            self.filters[name] = lambda value: value

    def is_safe_attribute(self, obj: Any, attr: str, value: Any) -> bool:
        # Query results could otherwise read and write the worker's files.
        if attr.endswith(("_csv", "_json", "chart", "plot")) and callable(value):
            return not getattr(value, "__module__", "").startswith("agate")
        return super().is_safe_attribute(obj, attr, value)


class _NativeGenerator(NativeCodeGenerator):
    def _output_child_to_const(self, node: nodes.Expr, frame: Any, finalize: Any) -> Any:
        if not isinstance(node, nodes.TemplateData):
            raise nodes.Impossible  # folding would turn `{{ true }}` into text
        return super()._output_child_to_const(node, frame, finalize)


class _Marked(str):
    """Text that becomes a bool or a number if, and only if, it is all that a YAML value renders."""

    filter_name: str

    def converted(self) -> Any:
        kinds, text = _CONVERSIONS[self.filter_name], str(self)
        try:
            value = ast.literal_eval(text.capitalize() if bool in kinds else text)
        except (ValueError, SyntaxError):
            value = text
        if kinds and type(value) not in kinds:
            raise ProjectError(f"{self.filter_name} can't convert {text!r}. Check the value.")
        return value


def _mark(filter_name: str, value: Any) -> str:
    marked = _Marked(value)
    marked.filter_name = filter_name
    return marked


_CONVERSIONS: dict[str, tuple[type, ...]] = {
    "as_bool": (bool,),
    "as_number": (int, float),
    "as_native": (),
}


@lru_cache
def environment(native: bool = False, tolerant: bool = False) -> Sandbox:
    sandbox = Sandbox(undefined=Tolerant) if tolerant else Sandbox()
    if native:
        sandbox.code_generator_class = _NativeGenerator
        sandbox.filters.update({name: partial(_mark, name) for name in _CONVERSIONS}, as_text=str)
    return sandbox


def has_jinja(text: str) -> bool:
    return "{{" in text or "{%" in text or "{#" in text


def parse(source: str, path: str, line: int) -> nodes.Template:
    try:
        return environment().parse(source)
    except TemplateSyntaxError as error:
        raise _syntax_error(error, path, line) from None


@lru_cache(maxsize=8192)
def _code(source: str, native: bool) -> CodeType:
    return environment(native).compile(source)


@lru_cache(maxsize=4096)
def template(source: str, path: str, line: int, native: bool, tolerant: bool) -> Template:
    try:
        code = _code(source, native)
    except TemplateSyntaxError as error:
        raise _syntax_error(error, path, line) from None
    except (RecursionError, SyntaxError):
        raise ProjectError(
            "the Jinja nests too deeply. Split it into macros.", path, line
        ) from None
    # The globals are never consulted for names, so they can carry the template's origin.
    return Template.from_code(environment(native, tolerant), code, {"origin": (path, line)})


def _syntax_error(error: TemplateSyntaxError, path: str, line: int) -> ProjectError:
    cause = (error.message or "").rstrip(".")
    message = f"the Jinja is not valid: {cause}. Check the braces, quotes and tags there."
    return ProjectError(message, path, line + error.lineno - 1)


def new_context(compiled: Template, names: Any) -> Context:
    """Look names up in `names` itself, one by one, where Jinja would copy them all."""
    return Context(compiled.environment, names, None, {})


def render(
    source: str, names: Any, path: str, line: int = 1, native: bool = False, tolerant: bool = False
) -> Any:
    """Render to text or, if `native`, to the value of a lone expression."""
    if not has_jinja(source):
        return source
    compiled = template(source, path, line, native, tolerant)
    try:
        parts = list(compiled.root_render_func(new_context(compiled, names)))
        if len(parts) == 1 and isinstance(parts[0], _Marked):
            return parts[0].converted()
    except Return as returned:
        parts = [returned.value]
    except Exception as error:
        raise located(error).at(path, line) from None
    return parts[0] if native and len(parts) == 1 else "".join(map(str, parts))


_OUR_OBJECT = re.compile(r"'airflow_sqlbuild[\w.]+ object' has no attribute")


def located(error: Exception) -> SqlBuildError:
    """Point an error at the user's innermost template line, with the calls that led there."""
    places = list(dict.fromkeys(_places(walk_tb(error.__traceback__))))
    if isinstance(error, SqlBuildError):
        found = error
    elif isinstance(error, RecursionError):
        found = ProjectError("macros call each other too deeply. Check that the recursion ends.")
    elif isinstance(error, UndefinedError):
        cause = _OUR_OBJECT.sub("there is no macro or field", str(error))
        found = ProjectError(
            f"{cause}. Check the spelling, and that any package it comes from is in dbt_packages/."
        )
    else:
        found = ProjectError(f"{type(error).__name__}: {str(error).rstrip('.')}.")
    if places and found.path is None:
        found.at(*places.pop())
    if not found.calls:
        callers = [place for place in reversed(places) if place != (found.path, found.line)]
        found.calls = [f"called from {path}:{line}" for path, line in callers[:_SHOWN_CALLS]]
    return found


def current_line(path: str) -> int | None:
    """Return the line of the file `path` that is being rendered now."""
    return next((n for p, n in _places(walk_stack(sys._getframe())) if p == path), None)


def _places(frames: Iterator[tuple[FrameType, int]]) -> Iterator[tuple[str, int]]:
    for frame, number in frames:
        if compiled := frame.f_globals.get("__jinja_template__"):
            path, first = compiled.globals["origin"]
            if path != BUILT_IN:
                yield path, first + compiled.get_corresponding_lineno(number) - 1
