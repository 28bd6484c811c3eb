"""The one macro namespace: where a name leads, for users' Jinja and for our own Python alike."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from airflow_sqlbuild.errors import ProjectError, did_you_mean
from airflow_sqlbuild.manifest.nodes import Macro, Package
from airflow_sqlbuild.warehouses.base import Dialect


@dataclass(frozen=True)
class PythonMacro:
    """A built-in written in Python. Its function takes the calling node's scope first."""

    name: str
    function: Callable[..., Any]
    package_name: str = "dbt"


Definition = Macro | PythonMacro


class Namespace:
    def __init__(
        self,
        macros: Mapping[str, Mapping[str, Macro]],
        builtins: Mapping[str, Definition],
        root: Package,
        dialect: Dialect,
    ) -> None:
        self.packages: dict[str, Mapping[str, Definition]] = {**macros, "dbt": builtins}
        self._root = root
        self._dialect = dialect

    def find(self, name: str, asker: str) -> Definition | None:
        """Look in the asking package, then the root project, then the built-ins."""
        for package in (asker, self._root.name, "dbt"):
            if found := self.packages[package].get(name):
                return found
        return None

    def dispatch(self, name: str, namespace: str | None, asker: str) -> Definition:
        """Try each package in turn and, within it, this warehouse's version, then the default."""
        names = [f"{self._dialect.name}__{name}", f"default__{name}"]
        order = self._search_order(namespace)
        for package in order:
            for full_name in names:
                if found := self.packages.get(package, {}).get(full_name):
                    return found
        for full_name in () if order else names:
            if found := self.find(full_name, asker):
                return found
        where = " or ".join(dict.fromkeys(order or [asker, self._root.name]))
        raise ProjectError(
            f"no macro {' or '.join(names)} was found in {where}. Define one of them, or correct "
            "the dispatch search order."
        )

    def is_overridden(self, name: str, asker: str) -> bool:
        """Whether a call to a dispatched built-in would reach someone else's macro."""
        found = (self.find(name, asker), self.dispatch(name, "dbt", asker))
        return any(definition and definition.package_name != "dbt" for definition in found)

    def _search_order(self, namespace: str | None) -> list[str]:
        """A namespace that is no package counts as none at all."""
        usual = [self._root.name, str(namespace)] if namespace in self.packages else []
        return self._root.dispatch.get(str(namespace), usual)

    def materialization(self, name: str) -> Definition:
        """A version for this warehouse outranks a default one, whoever defines it."""
        explicit = "require_explicit_package_overrides_for_builtin_materializations"
        installed = [key for key in self.packages if key not in ("dbt", self._root.name)]
        is_built_in = f"materialization_{name}_default" in self.packages["dbt"]
        if is_built_in and self._root.flags.get(explicit, True):
            installed = []
        for adapter in (self._dialect.name, "default"):
            for package in (self._root.name, *installed, "dbt"):
                if found := self.packages[package].get(f"materialization_{name}_{adapter}"):
                    return found
        known = {
            key.removeprefix("materialization_").rpartition("_")[0]
            for macros in self.packages.values()
            for key in macros
            if key.startswith("materialization_")
        }
        advice = did_you_mean(name, (known | {"ephemeral"}) - {name}, "Define it, or use another.")
        raise ProjectError(
            f"there is no materialization {name!r} for {self._dialect.name}.{advice}"
        )
