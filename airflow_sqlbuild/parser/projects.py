"""dbt_project.yml, the installed packages, and finding their files."""

import re
from collections.abc import Callable
from posixpath import basename, normpath
from typing import Any

from airflow_sqlbuild.errors import ProjectError
from airflow_sqlbuild.manifest.nodes import Package
from airflow_sqlbuild.manifest.values import as_list, plain
from airflow_sqlbuild.parser.rendering import HOOK_KEYS, rendered
from airflow_sqlbuild.parser.spelling import near_misses
from airflow_sqlbuild.parser.state import CONFIG_SECTIONS, Parse, Project, ProjectFile, config_at
from airflow_sqlbuild.parser.yamlfile import Located

FOLDERS = {
    "model": "models",
    "seed": "seeds",
    "snapshot": "snapshots",
    "analysis": "analyses",
    "function": "functions",
    "test": "tests",
    "macro": "macros",
}
INSTALL_PATH, USUAL_INSTALL_PATH = "packages-install-path", "dbt_packages"
PROJECT_NAME = re.compile(r"[^\d\W]\w*")
_RENDERED_LATER = HOOK_KEYS | {"on-run-start", "on-run-end", "vars", "query-comment"}
_DECIDING_KEYS = (
    *(f"{kind}-paths" for kind in FOLDERS),
    *(section for sections in CONFIG_SECTIONS.values() for section in sections),
    *("on-run-start", "on-run-end", "vars", "dispatch", "quoting"),
)


def load_projects(parse: Parse) -> None:
    if variables := _optional_yaml(parse, "vars"):
        parse.invocation.vars = variables.mapping("vars") | parse.invocation.vars
    parse.projects.append(root := _load_project(parse, "."))
    if variables:  # they count as the root project's, but dbt_project.yml may already use them
        root.package.vars |= variables.mapping("vars")
        parse.invocation.vars = dict(parse.inputs.vars)
    installed = normpath(root.settings.get(INSTALL_PATH) or USUAL_INSTALL_PATH)
    folders = parse.files.add(f"{installed}/*")
    for folder in folders:
        with parse.collecting(folder):
            project = _load_project(parse, folder)
            if any(other.name == project.name for other in parse.projects):
                raise project.settings.error(f"two projects are named {project.name!r}.", "name")
            parse.projects.append(project)
    _refuse_missing_packages(parse, installed, len(folders))
    if selectors := _optional_yaml(parse, "selectors"):
        names = parse.yaml_names(parse.inputs.vars)
        parse.selectors = plain(rendered(selectors, names).named("selectors"))
        for selector in parse.selectors:
            selector.setdefault("definition", None)


def _optional_yaml(parse: Parse, stem: str) -> Located | None:
    found = [*parse.files.add(f"{stem}.yml"), *parse.files.add(f"{stem}.yaml")]
    return parse.load_yaml(found[0]) if found else None


def _load_project(parse: Parse, folder: str) -> Project:
    raw = _optional_yaml(parse, normpath(f"{folder}/dbt_project"))
    if raw is None:
        where = normpath(f"{parse.inputs.project_dir}/{folder}")
        raise ProjectError(f"there is no dbt_project.yml in {where}. Point at a dbt project.")
    settings: Located = rendered(raw, parse.yaml_names(parse.invocation.vars), _RENDERED_LATER)
    for key, complaint in near_misses(settings, _DECIDING_KEYS):
        parse.errors.append(settings.error(complaint, key))
    name = settings.get("name")
    if not isinstance(name, str) or not PROJECT_NAME.fullmatch(name):
        raise settings.error("the project needs a 'name' of letters, digits and '_'.", "name")
    project = Project(Package(name=name, folder=folder), settings, raw)
    with parse.collecting(settings.file):
        _read_settings(project)
        _find_files(parse, project)
    return project


def _read_settings(project: Project) -> None:
    package, settings = project.package, project.settings
    package.version = str(settings.get("version") or "") or None
    package.profile = plain(settings.get("profile"))
    package.vars = settings.mapping("vars")
    package.quoting = {k: bool(v) for k, v in settings.mapping("quoting").items() if v is not None}
    package.flags = plain(settings.mapping("flags"))
    package.test_paths = folders_of(settings, "test")
    for rule in settings.listed("dispatch"):
        package.dispatch[rule["macro_namespace"]] = plain(as_list(rule["search_order"]))
    if "query-comment" in settings:
        comment = settings["query-comment"]
        package.query_comment = plain(
            comment if isinstance(comment, dict) else {"comment": comment}
        )


def folders_of(settings: Located, kind: str) -> list[str]:
    older = {"model": "source-paths", "seed": "data-paths"}.get(kind, "")
    chosen = settings.get(f"{kind}-paths", settings.get(older, FOLDERS[kind]))
    return [normpath(folder) for folder in as_list(chosen)]


def _find_files(parse: Parse, project: Project) -> None:
    is_ignored = _ignore_rule(parse, project)
    folders = {kind: folders_of(project.settings, kind) for kind in FOLDERS}
    folders["docs"] = [normpath(folder) for folder in as_list(project.settings.get("docs-paths"))]
    for kind, searched in folders.items():
        project.files[kind] = []
        for folder in searched:
            place = project.path(folder)
            for file in parse.files.add(place):
                inner = file[len(place) + 1 :]
                if not is_ignored(original := normpath(f"{folder}/{inner}")):
                    project.files[kind].append(ProjectFile(file, original, inner))


def _ignore_rule(parse: Parse, project: Project) -> Callable[[str], bool]:
    for file in parse.files.add(project.path(".dbtignore")):
        from pathspec import GitIgnoreSpec

        return GitIgnoreSpec.from_lines(parse.files.text(file).splitlines()).match_file
    return lambda path: False


def _refuse_missing_packages(parse: Parse, installed: str, count: int) -> None:
    for listing in filter(None, (_optional_yaml(parse, s) for s in ("packages", "dependencies"))):
        if listing.get("projects"):
            cause = "refs to other projects ('projects:') are not supported. Use a package."
            raise listing.error(cause, "projects")
        wanted = [entry for entry in listing.listed("packages") if isinstance(entry, dict)]
        lock = _optional_yaml(parse, "package-lock") if wanted else None
        locked = [e for e in lock.listed("packages") if isinstance(e, dict)] if lock else []
        # A lock file also lists what packages need, and newer ones give each project's name.
        names = [str(entry["name"]) for entry in locked if entry.get("name")]
        if len(listed := max(locked, wanted, key=len)) > count and len(names) < len(listed):
            names = list(map(_likely_name, listed))
        packages = [project.package for project in parse.projects[1:]]
        present = {name for each in packages for name in (each.name, basename(each.folder))}
        if missing := [name for name in names if name not in present]:
            raise listing.error(
                f"{installed}/ lacks {', '.join(missing)}. Run `airflow-sqlbuild deps` before "
                "deploying the project.",
                "packages",
            )


def _likely_name(entry: dict[str, Any]) -> str:
    keys = ("name", "package", "git", "local", "private", "tarball")
    source = str(next((entry[key] for key in keys if entry.get(key)), "a package"))
    last = re.split(r"[/:@]", source.partition("?")[0].rstrip("/"))[-1]
    return last.removesuffix(".git").replace("-", "_")


def warn_of_unused_config(parse: Parse) -> None:
    """A config path that matches nothing is usually a typo, or a folder that has moved."""
    nodes = [*parse.nodes.values(), *parse.extras.disabled, *parse.extras.stranded_tests]
    used = {
        (section, *node.fqn[:length])
        for node in nodes
        for section in CONFIG_SECTIONS.get(node.resource_type, ())
        for length in range(1, len(node.fqn) + 1)
    }

    def walk(level: Any, section: str, path: tuple[str, ...]) -> None:
        for key, below in level.items():
            if not isinstance(below, Located) or key in config_at(level) or str(key)[:1] == "+":
                continue
            if (section, *path, key) in used:
                walk(below, section, (*path, key))
            elif below:
                dotted = ".".join(map(str, (section, *path, key)))
                advice = "Correct or remove it; if it is a config, write it with a leading '+'."
                parse.warn(level.error(f"the config path {dotted} matches nothing. {advice}", key))

    for section in dict.fromkeys(name for names in CONFIG_SECTIONS.values() for name in names):
        walk(parse.root.settings.mapping(section), section, ())
