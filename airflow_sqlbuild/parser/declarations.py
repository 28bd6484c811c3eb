"""What exists only in YAML: unit tests, exposures, groups and the semantic layer."""

from collections.abc import Iterable
from typing import Any

from airflow_sqlbuild.errors import did_you_mean
from airflow_sqlbuild.manifest.nodes import Node
from airflow_sqlbuild.manifest.values import as_list, plain
from airflow_sqlbuild.parser.properties import Declared
from airflow_sqlbuild.parser.state import Parse, new_node
from airflow_sqlbuild.parser.yamlfile import Located
from airflow_sqlbuild.templating.references import Reference
from airflow_sqlbuild.templating.scope import Scope

References = dict[Reference, int | None]
_METRIC_PARAMETERS = (
    *("measure", "numerator", "denominator", "expr", "window", "grain_to_date"),
    *("conversion_type_params", "cumulative_type_params"),
)
_ELEMENT: dict[str, Any] = dict.fromkeys(["description", "label", "expr"]) | {
    "config": {"meta": {}}
}
_ELEMENTS = {
    "entities": _ELEMENT | {"role": None},
    "measures": _ELEMENT
    | dict.fromkeys(["agg_params", "non_additive_dimension", "agg_time_dimension"])
    | {"create_metric": False},
    "dimensions": _ELEMENT | {"is_partition": False, "type_params": None, "metadata": None},
}
_MEASURE_INPUT = {"join_to_timespine": False, "fill_nulls_with": None}


def load_declared_nodes(parse: Parse, declarations: list[Declared]) -> None:
    for section, add in _ADDERS.items():
        for declared in declarations:
            if declared.section == section:
                with parse.collecting(declared.file.file, declared.data.line):
                    add(declared)


def _node(declared: Declared, kind: str, *folders: str) -> Node:
    node = new_node(declared.project, declared.file, kind, declared.name, line=declared.data.line)
    node.fqn[-1:-1] = folders
    node.description = declared.description(declared.data)
    tags = {"tags": as_list(declared.data.get("tags"))}
    node.config = declared.parse.config(declared.project, kind, node.fqn, tags, declared.config())
    return node


def _fields(declared: Declared, *keys: str) -> dict[str, Any]:
    return {key: plain(declared.data.get(key)) for key in keys}


def _calls(declared: Declared, node: Node, calls: Iterable[str]) -> References:
    """Evaluate text such as `ref('orders')`."""
    scope = Scope(declared.parse.invocation, node)
    assert scope.capture
    for call in calls:
        scope.render(f"{{{{ {call} }}}}")
    return scope.capture.references


def _owner(declared: Declared) -> dict[str, Any]:
    return {"email": None, "name": None, **plain(declared.data.mapping("owner"))}


def _add_unit_test(declared: Declared) -> None:
    parse, data = declared.parse, declared.data
    for key in ("model", "given", "expect"):
        if key not in data:
            raise data.error(f"the unit test needs {key!r}.{did_you_mean(key, data, 'Add it.')}")
    wanted = (declared.project.name, data["model"])
    models = [n for n in parse.nodes.values() if (n.package_name, n.name) == wanted]
    if not models and not any(node.name == data["model"] for node in parse.extras.disabled):
        advice = did_you_mean(data["model"], [node.name for node in parse.nodes.values()])
        raise data.error(f"no model is named {data['model']!r}.{advice}", "model")
    versions = {key: list(map(str, value)) for key, value in data.mapping("versions").items()}
    fixture = {"rows": None, "format": "dict", "fixture": None}
    for model in (node for node in models if node.resource_type == "model"):
        version = model.properties["version"]
        included = versions.get("include", [str(version)])
        if str(version) not in included or str(version) in versions.get("exclude", []):
            continue
        node = _node(declared, "unit_test", model.name)
        suffix = "" if version is None else f"_v{version}"
        node.unique_id = f"unit_test.{node.package_name}.{model.name}.{node.name}{suffix}"
        node.properties = _fields(declared, "model", "versions") | {
            "given": [fixture | plain(given) for given in data.listed("given")],
            "expect": fixture | plain(data.mapping("expect")),
            "overrides": {"macros": {}, "vars": {}, "env_vars": {}}
            | plain(data.mapping("overrides")),
            "version": version,
            "schema": model.schema,
            "checksum": None,
        }
        parse.add(node, {Reference("ref", model.name, model.package_name, version): None})


def _add_exposure(declared: Declared) -> None:
    node = _node(declared, "exposure")
    node.properties = _fields(declared, "type", "label", "maturity", "url")
    node.properties |= {"owner": _owner(declared), "refs": [], "sources": [], "metrics": []}
    declared.parse.add(node, _calls(declared, node, declared.data.listed("depends_on")))


def _add_group(declared: Declared) -> None:
    unique_id = f"group.{declared.project.name}.{declared.name}"
    declared.parse.extras.groups[unique_id] = {
        "name": declared.name,
        "resource_type": "group",
        "package_name": declared.project.name,
        "path": declared.file.inner,
        "original_file_path": declared.file.original,
        "unique_id": unique_id,
        "owner": _owner(declared),
        "description": declared.description(declared.data) or None,
        "config": {"meta": {}} | declared.config(),
    }


def _add_semantic_model(declared: Declared) -> None:
    node = _node(declared, "semantic_model")
    node.properties = _fields(declared, "model", "label", "defaults", "primary_entity")
    node.properties |= {"node_relation": None, "group": node.config.get("group")}
    for key, unset in _ELEMENTS.items():
        node.properties[key] = [_element(declared, unset, e) for e in declared.data.named(key)]
    declared.parse.add(node, _calls(declared, node, [declared.data["model"]]))
    for measure in node.properties["measures"]:
        if measure["create_metric"]:
            measure["create_metric"] = False  # the metric now exists, so no reader should add it
            label = measure.get("label") or measure["name"]
            data = type(declared.data)(declared.file.file, declared.data.line)
            data.update(name=measure["name"], label=label, type="simple", config=declared.config())
            data.update(
                type_params={"measure": measure["name"], "expr": measure["expr"] or measure["name"]}
            )
            _add_metric(Declared(**{**vars(declared), "data": data}))


def _element(declared: Declared, unset: dict[str, Any], given: Located) -> dict[str, Any]:
    element: dict[str, Any] = unset | plain(given)
    element["description"] = declared.description(given) or None
    element["expr"] = None if element["expr"] is None else str(element["expr"])
    inherited = declared.config().get("meta") or {}
    element["config"] = {"meta": inherited | (element["config"].get("meta") or {})}
    element.pop("create_metric_display_name", None)
    for key in {"type", "agg"} & element.keys():
        element[key] = element[key].lower()
    if parameters := element.get("agg_params"):
        switches = ("use_discrete_percentile", "use_approximate_percentile")
        element["agg_params"] = dict.fromkeys(switches, False) | parameters
    if dimension := element.get("non_additive_dimension"):
        element["non_additive_dimension"] = {"window_groupings": []} | dimension
    return element


def _input(value: Any) -> dict[str, Any]:
    named = value if isinstance(value, dict) else {"name": value}
    found = {"alias": None, **named, "filter": _filter(named.get("filter"))}
    return _with_window(found, "offset_window")


def _measure(value: Any) -> dict[str, Any]:
    return _MEASURE_INPUT | _input(value)


def _with_window(owner: dict[str, Any], key: str = "window") -> dict[str, Any]:
    if not isinstance(owner.get(key), str):
        return owner
    count, unit = owner[key].split()
    return owner | {key: {"count": int(count), "granularity": unit.lower().removesuffix("s")}}


def _filter(value: Any) -> dict[str, Any] | None:
    conditions = [{"where_sql_template": condition} for condition in as_list(value)]
    return {"where_filters": conditions} if conditions else None


def _type_params(kind: str, given: dict[str, Any]) -> dict[str, Any]:
    parameters = _with_window(dict.fromkeys(_METRIC_PARAMETERS) | given)
    for key, spell in (("measure", _measure), ("numerator", _input), ("denominator", _input)):
        parameters[key] = parameters[key] and spell(parameters[key])
    parameters["expr"] = None if parameters["expr"] is None else str(parameters["expr"])
    parameters["metrics"] = list(map(_input, given.get("metrics") or []))
    measures = [parameters["measure"]]
    if kind == "cumulative":
        older = {key: parameters[key] for key in ("window", "grain_to_date")}
        own = _with_window(given.get("cumulative_type_params") or {})
        parameters["cumulative_type_params"] = {"period_agg": "first"} | older | own
    if conversion := given.get("conversion_type_params"):
        sides = {key: _measure(conversion[key]) for key in ("base_measure", "conversion_measure")}
        conversion = {"calculation": "conversion_rate"} | _with_window(conversion) | sides
        parameters["conversion_type_params"] = conversion
        measures += sides.values()
    return parameters | {"input_measures": list(filter(None, measures))}


def _add_metric(declared: Declared) -> None:
    node = _node(declared, "metric")
    given = plain(declared.data.mapping("type_params"))
    node.properties = _fields(declared, "type", "label", "time_granularity")
    node.properties["type"] = kind = str(node.properties["type"]).lower()
    parameters = _type_params(kind, given)
    node.properties |= {"type_params": parameters, "group": node.config.get("group")}
    node.properties["filter"] = _filter(plain(declared.data.get("filter")))
    metrics = [parameters["numerator"], parameters["denominator"], *parameters["metrics"]]
    references = [Reference("metric", metric["name"]) for metric in metrics if metric]
    measures = {measure["name"] for measure in parameters["input_measures"]}
    for other in (*declared.parse.nodes.values(), *declared.parse.extras.disabled):
        if measures & {measure["name"] for measure in other.properties.get("measures", [])}:
            references.append(Reference("semantic_model", other.name))
    declared.parse.add(node, dict.fromkeys(references))


def _export(query: Node, given: dict[str, Any]) -> dict[str, Any]:
    config = query.config | (given.get("config") or {})
    settings = {key: config.get(key) for key in ("export_as", "alias")}
    settings |= {"alias": settings["alias"] or given["name"], "schema_name": config.get("schema")}
    return {"name": given["name"], "config": settings, "unrendered_config": given.get("config", {})}


def _add_saved_query(declared: Declared) -> None:
    node = _node(declared, "saved_query")
    parameters = plain(declared.data.mapping("query_params"))
    node.properties = _fields(declared, "label") | {"group": node.config.get("group")}
    node.properties["exports"] = [_export(node, e) for e in plain(declared.data.named("exports"))]
    where = _filter(parameters.get("where"))
    node.properties["query_params"] = {"group_by": [], **parameters, "where": where}
    metrics = parameters.get("metrics") or []
    declared.parse.add(node, dict.fromkeys(Reference("metric", name) for name in metrics))


def _describe_macro(declared: Declared) -> None:
    arguments = [
        {"name": each["name"], "type": each.get("type"), "description": declared.description(each)}
        for each in declared.data.named("arguments")
    ]
    declared.parse.extras.macro_properties[f"macro.{declared.project.name}.{declared.name}"] = {
        "description": declared.description(declared.data),
        "arguments": plain(arguments),
        "patch_path": f"{declared.project.name}://{declared.file.original}",
    }


_ADDERS = {
    "groups": _add_group,
    "macros": _describe_macro,
    "unit_tests": _add_unit_test,
    "semantic_models": _add_semantic_model,
    "metrics": _add_metric,
    "saved_queries": _add_saved_query,
    "exposures": _add_exposure,
}
