"""Finding the project, and reading its target from profiles.yml."""

from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

from airflow_sqlbuild.errors import ProjectError, did_you_mean
from airflow_sqlbuild.logs import log
from airflow_sqlbuild.manifest.files import decode
from airflow_sqlbuild.manifest.inputs import Inputs, TargetInfo
from airflow_sqlbuild.parser import yamlfile
from airflow_sqlbuild.parser.rendering import rendered, yaml_names
from airflow_sqlbuild.parser.yamlfile import Located
from airflow_sqlbuild.warehouses import dialect_named
from airflow_sqlbuild.warehouses.base import Connect


def find_project(start: Path | None) -> Path:
    here = (start or Path()).resolve()
    for folder in (here, *here.parents):
        if first_existing([folder], "dbt_project"):
            return folder
    raise ProjectError(f"there is no dbt_project.yml in or above {here}. Pass --project-dir.")


def first_existing(folders: list[Path], stem: str) -> Path | None:
    paths = (folder / f"{stem}{suffix}" for folder in folders for suffix in (".yml", ".yaml"))
    return next((path for path in paths if path.is_file()), None)


def _load(folders: list[Path], stem: str) -> Located:
    if not (path := first_existing(folders, stem)):
        where = " or ".join(map(str, dict.fromkeys(folders)))
        raise ProjectError(f"there is no {stem}.yml in {where}. Write one, or pass --profiles-dir.")
    return read_yaml(path, path.name)


def read_yaml(path: Path, shown: str) -> Located:
    return yamlfile.load(decode(path.read_bytes(), shown), shown, log.debug)


class Settings:
    """dbt_project.yml, as far as it can be read with no target."""

    def __init__(self, options: dict[str, Any]) -> None:
        self.folder = find_project(options["project_dir"])
        self.raw = _load([self.folder], "dbt_project")
        reader = Inputs(self.folder, TargetInfo("", "", ""))
        self.names = yaml_names(lambda name: reader.read("env", name), options["vars"], True)
        self.target_path = Path(options["target_path"] or self.get("target-path") or "target")

    def get(self, key: str) -> Any:
        return rendered(
            self.raw.get(key), self.names, (), self.raw.file, self.raw.lines.get(key, 1)
        )


class Profile:
    """The target: one output of one profile, or an Airflow connection."""

    def __init__(self, settings: Settings, options: dict[str, Any]) -> None:
        name = options["profile"] or settings.get("profile")
        self.output: dict[str, Any] = {}
        if options["conn_id"]:
            from airflow_sqlbuild.cli.connections import from_connection

            self.dialect, self.target = from_connection(options)
            self.origin = f"the Airflow connection {options['conn_id']!r}"
        elif options["schema"]:
            raise ProjectError("--schema goes with --conn-id. Set a profile's in profiles.yml.")
        elif name:
            self._read(name, settings, options)
        else:
            cause = "the project names no profile. Add 'profile:', or pass --profile."
            raise settings.raw.error(cause)
        self.threads: int = options["threads"] or int(self.output.get("threads") or 1)
        self.target.given |= {"threads": self.threads, "profile_name": name}

    def open(self) -> AbstractContextManager[Connect]:
        return self.dialect.open_profile(self.output)

    def _read(self, name: str, settings: Settings, options: dict[str, Any]) -> None:
        given, names = options["profiles_dir"], settings.names
        folders = [given] if given else [settings.folder, Path.cwd(), Path.home() / ".dbt"]
        profile = _pick(_load(folders, "profiles"), name, "profile")
        self.origin = f"the profile {name!r} in {first_existing(folders, 'profiles')}"
        chosen = options["target"] or rendered(
            profile.get("target", "default"), names, (), profile.file
        )
        self.output = output = rendered(
            _pick(_pick(profile, "outputs", "key"), chosen, "target"), names
        )
        self.dialect = dialect_named(str(self.output.get("type")))
        fields = {"schema": self.output.get("schema")} | self.dialect.describe_profile(self.output)
        if not fields["schema"]:
            raise output.error("the target names no schema. Add 'schema'.")
        self.target = TargetInfo(self.dialect.name, chosen, str(fields.pop("schema")), fields)


def _pick(owner: Located, key: str, what: str) -> Located:
    if not isinstance(found := owner.get(key), Located):
        advice = did_you_mean(key, map(str, owner), f"There are: {', '.join(map(str, owner))}.")
        raise owner.error(f"there is no {what} {key!r} here.{advice}")
    return found
