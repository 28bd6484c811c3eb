"""Refusing a run that sets one of the project's vars to no effect."""

import re
from collections.abc import Mapping
from typing import Any

from airflow.sdk import DAG

from airflow_sqlbuild.errors import ProjectError
from airflow_sqlbuild.provider.project import BoundProject, projects_of

_VAR_CALL = re.compile(r"""\bvar\(\s*\\?["']([^"'\\]+)""")


def refuse_unexposed_vars(project: BoundProject, dag: DAG, conf: Mapping[str, Any]) -> None:
    """A key is someone else's if it is a param of the DAG, or if a template may read it."""
    nested = conf.get("vars")
    keys = {*conf, *(nested if isinstance(nested, dict) else ())}
    late = (pair for each in [project, *projects_of(dag)] for pair in each.late_vars.items())
    # A var that another task fills in may well come from the key of the same name.
    templates = [name if hasattr(value, "iter_references") else value for name, value in late]
    keys -= {*dag.params, *project.exposed_vars, *_words(templates)}
    # Most runs have no other keys, and so never pay for reading the whole project.
    keys = keys and keys & _vars_of(project)
    if keys and (names := sorted(keys - _words([getattr(t, "args", "") for t in dag.tasks]))):
        raise ProjectError(
            f"this run's conf sets {names[0]!r}, a var of the project that the DAG doesn't expose, "
            "so it would have no effect. Add it to exposed_vars or, if it is meant for another "
            "task, to the DAG's params."
        )


def _words(templates: object) -> set[str]:
    return set(re.findall(r"\w+", str(templates)))


def _vars_of(project: BoundProject) -> set[str]:
    """Name the vars that are passed, declared, or read by a node or a macro."""
    manifest = project.manifest
    names = {*project.fixed_vars, *project.late_vars}
    for package in manifest.packages.values():
        for name, value in package.vars.items():
            is_scope = name in manifest.packages and isinstance(value, dict)
            names |= set(value) if is_scope else {name}
    texts = [macro.source for macros in manifest.macros.values() for macro in macros.values()]
    # A var may be what keeps a node disabled.
    for node in [*map(manifest.node, manifest.entries), *manifest.extras.disabled]:
        texts += [node.raw_code, str(node.config), str(node.properties)]
    return names.union(*map(_VAR_CALL.findall, texts))
