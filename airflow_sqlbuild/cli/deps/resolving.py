"""From what is asked for to one version of each package, with all that those ask for."""

from collections import defaultdict
from dataclasses import dataclass
from os.path import relpath
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

from airflow_sqlbuild.cli.deps import fetching, hub
from airflow_sqlbuild.cli.deps.listing import KINDS, Wanted, read_wanted
from airflow_sqlbuild.cli.profiles import Settings, first_existing, read_yaml
from airflow_sqlbuild.errors import ProjectError
from airflow_sqlbuild.parser.projects import PROJECT_NAME
from airflow_sqlbuild.parser.rendering import rendered

Pin = dict[str, Any]
# What makes two entries the same package: kind, source and subdirectory.
Key = tuple[str, str, str]

_MOST_ROUNDS = 50


@dataclass
class Fetched:
    name: str
    folder: Path
    # Its entry in package-lock.yml.
    pin: Pin
    wants: list[Wanted]


def _key(pin: Pin) -> Key:
    kind = next((kind for kind in KINDS if kind in pin), "")
    source = str(pin.get(kind)).rstrip("/").removesuffix(".git")
    return kind, source, str(pin.get("subdirectory") or "")


class Resolver:
    def __init__(self, settings: Settings, scratch: Path, locked: list[Pin]) -> None:
        self._settings, self._scratch = settings, scratch
        self._locked = {_key(pin): pin for pin in locked}
        self._releases: dict[Key, dict[str, hub.Release]] = {}
        self._fetched: dict[tuple[Key, str], Fetched] = {}

    def resolve(self, wanted: list[Wanted]) -> list[Fetched]:
        """A choice brings its own ranges, which may change other choices, so go round again."""
        chosen: dict[Key, Fetched] = {}
        for _ in range(_MOST_ROUNDS):
            asked: dict[Key, list[Wanted]] = defaultdict(list)
            queue = list(wanted)
            for each in queue:
                key = _key(self._pin(each))
                queue += chosen[key].wants if key in chosen and key not in asked else []
                asked[key].append(each)
            before, chosen = chosen, {key: self._choose(key, asked[key]) for key in asked}
            if chosen == before:
                return list(chosen.values())
        raise ProjectError("the packages' version ranges never settle. Pin one in packages.yml.")

    def _pin(self, wanted: Wanted) -> Pin:
        if wanted.kind == "local":
            return {"local": relpath(self._local(wanted), self._settings.folder)}
        inner = wanted.entry.get("subdirectory")
        return {wanted.kind: wanted.shown} | ({"subdirectory": inner} if inner else {})

    def _local(self, wanted: Wanted) -> Path:
        if wanted.asker.is_relative_to(self._scratch):
            raise wanted.error("a downloaded package can't ask for a local one. Tell its authors.")
        return (wanted.asker / wanted.source).resolve()

    def _choose(self, key: Key, asked: list[Wanted]) -> Fetched:
        first, locked, version = asked[0], self._locked.get(key, {}), ""
        if first.kind == "package":
            if key not in self._releases:
                self._releases[key] = hub.releases(first)
            known, pinned = self._releases[key], str(locked.get("version"))
            if locked and pinned not in known:
                cause = f"{first.source} is locked at {pinned}, which the hub doesn't list."
                raise first.error(f"{cause} Run deps --upgrade.")
            version = pinned if locked else hub.best_version(asked, known)
        elif first.kind == "git":
            revisions = {str(r) for each in asked if (r := each.entry.get("revision"))}
            if len(revisions) > 1:
                cause = f"{first.shown} is wanted at {' and '.join(sorted(revisions))}."
                raise first.error(f"{cause} Use one revision everywhere.")
            version = str(locked.get("revision") or next(iter(revisions), "HEAD"))
        if (key, version) not in self._fetched:
            self._fetched[key, version] = self._fetch(key, first, version)
        return self._fetched[key, version]

    def _fetch(self, key: Key, wanted: Wanted, version: str) -> Fetched:
        pin, folder = self._pin(wanted), Path(mkdtemp(dir=self._scratch)) / "package"
        folder.mkdir()
        if wanted.kind == "local":
            folder = self._local(wanted)
        elif wanted.kind == "git":
            folder, pin["revision"] = fetching.clone(wanted, version, folder)
        elif wanted.kind == "tarball":
            folder = fetching.unpack(wanted, wanted.source, folder)
        else:
            pin["version"] = version
            folder = fetching.unpack(wanted, self._releases[key][version].downloads.tarball, folder)
        if not (path := first_existing([folder], "dbt_project")):
            raise wanted.error(f"{wanted.shown} has no dbt_project.yml. Point at a dbt project.")
        project, names = read_yaml(path, f"{wanted.shown}/{path.name}"), self._settings.names
        name = str(rendered(project.get("name") or "", names, (), project.file))
        if not PROJECT_NAME.fullmatch(name):  # it becomes a folder's name
            raise wanted.error(f"{wanted.shown} is named {name!r}, which no project can be.")
        return Fetched(name, folder, pin | {"name": name}, read_wanted(folder, names, name))
