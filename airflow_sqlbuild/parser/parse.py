"""The steps of a parse, in order."""

from airflow_sqlbuild.errors import combined
from airflow_sqlbuild.manifest.cache import Parsed
from airflow_sqlbuild.manifest.inputs import Inputs
from airflow_sqlbuild.manifest.manifest import Stored, pack
from airflow_sqlbuild.manifest.records import paged
from airflow_sqlbuild.manifest.values import plain, tagged
from airflow_sqlbuild.parser.declarations import load_declared_nodes
from airflow_sqlbuild.parser.linking import link
from airflow_sqlbuild.parser.macros import load_docs, load_macros
from airflow_sqlbuild.parser.models import load_hooks, load_nodes
from airflow_sqlbuild.parser.projects import load_projects, warn_of_unused_config
from airflow_sqlbuild.parser.properties import load_declarations
from airflow_sqlbuild.parser.sources import load_sources
from airflow_sqlbuild.parser.state import Parse


def parse_project(inputs: Inputs) -> Parsed:
    parse = Parse(inputs)
    load_projects(parse)
    if parse.errors:  # the rest would only report their consequences
        raise combined(parse.errors)
    parse.invocation.packages = {project.name: project.package for project in parse.projects}
    parse.invocation.root = parse.root.package
    macros = load_macros(parse)
    for project in parse.projects:
        load_docs(parse, project)
    declarations = [
        each for project in parse.projects for each in load_declarations(parse, project)
    ]
    load_nodes(parse, declarations)
    load_sources(parse, declarations)
    load_declared_nodes(parse, declarations)
    load_hooks(parse)
    link(parse)
    with parse.collecting(parse.root.settings.file):
        warn_of_unused_config(parse)
    nodes = list(parse.nodes.values())
    if parse.errors:
        raise combined(parse.errors)
    for project in parse.projects:
        project.package.vars = plain(project.package.vars, tagged)
    stored = Stored(
        packages=[project.package for project in parse.projects],
        entries=[node.entry() for node in nodes],
        pages=paged(nodes),
        macros=pack(macros),
        extras=pack(parse.extras),
        selectors=parse.selectors,
        warnings=list(dict.fromkeys([*parse.warnings, *(n.error for n in nodes if n.error)])),
        needs_late_vars=parse.needs_late_vars,
    )
    reads = [(kind, name, was) for (kind, name), was in sorted(parse.invocation.reads.items())]
    return Parsed(parse.files.places, parse.files.digests(), reads, memoryview(pack(stored)))
