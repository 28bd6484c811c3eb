"""Macros and doc blocks."""

from airflow_sqlbuild.builtins import library
from airflow_sqlbuild.builtins.overrides import idle_override
from airflow_sqlbuild.errors import ProjectError
from airflow_sqlbuild.manifest.nodes import Macro
from airflow_sqlbuild.parser.state import Parse, Project, ProjectFile
from airflow_sqlbuild.templating import environment
from airflow_sqlbuild.templating.blocks import as_jinja_macro, find_blocks, find_macros
from airflow_sqlbuild.templating.namespace import Namespace


def load_macros(parse: Parse) -> dict[str, dict[str, Macro]]:
    invocation = parse.invocation
    macros = {project.name: _macros_of(parse, project) for project in parse.projects}
    builtins = library(invocation.dialect)
    invocation.namespace = Namespace(macros, builtins, invocation.root, invocation.dialect)
    for package in dict.fromkeys([parse.root.name, *invocation.root.dispatch.get("dbt", [])]):
        for macro in macros.get(package, {}).values():
            if name := idle_override(macro.name, invocation.dialect.name):
                complaint = (
                    f"{macro.name} overrides dbt's {name}, which airflow-sqlbuild never calls when "
                    "it builds. If your data depends on it, move that into a hook."
                )
                parse.warn(ProjectError(complaint, macro.file, macro.line))
    return macros


def _macros_of(parse: Parse, project: Project) -> dict[str, Macro]:
    generic_tests = [file for file in project.files["test"] if file.folders[:1] == ["generic"]]
    found: dict[str, Macro] = {}
    for file in (*project.files["macro"], *generic_tests):
        if not file.is_a(".sql"):
            continue
        with parse.collecting(file.file):
            text = parse.files.text(file.file)
            for macro in find_macros(text, project.name, file.original, file.file):
                if other := found.get(macro.name):
                    cause = f"the macro {macro.name!r} is also at {other.file}:{other.line}."
                    raise ProjectError(f"{cause} Rename one of them.", macro.file, macro.line)
                found[macro.name] = macro
    # Packages have been through their own tests, and are large: theirs are checked when called.
    for macro in found.values() if project is parse.root else ():
        with parse.collecting(macro.file):
            environment.parse(as_jinja_macro(macro), macro.file, macro.line)
    return found


def load_docs(parse: Parse, project: Project) -> None:
    for file in all_files(project, ".md"):
        with parse.collecting(file.file):
            for block in find_blocks(parse.files.text(file.file), ("docs",), file.file):
                text = environment.render(block.body, {}, file.file, block.body_line)
                unique_id = f"doc.{project.name}.{block.name}"
                parse.extras.docs[unique_id] = {
                    "name": block.name,
                    "resource_type": "doc",
                    "package_name": project.name,
                    "path": file.inner,
                    "original_file_path": file.original,
                    "unique_id": unique_id,
                    "block_contents": text.strip(),
                }


def all_files(project: Project, *suffixes: str) -> list[ProjectFile]:
    """Return the files of a type from every searched folder, once each."""
    found = {f.file: f for files in reversed(project.files.values()) for f in files}
    return [file for _, file in sorted(found.items()) if file.is_a(*suffixes)]
