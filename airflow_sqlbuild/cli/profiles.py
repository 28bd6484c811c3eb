"""Finding the project, and reading its target from profiles.yml."""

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


def find_project(start: Path | None) -> Path:
    here = (start or Path()).resolve()
    for folder in (here, *here.parents):
        if _first_existing([folder], "dbt_project"):
            return folder
    raise ProjectError(f"there is no dbt_project.yml in or above {here}. Pass --project-dir.")


def _first_existing(folders: list[Path], stem: str) -> Path | None:
    paths = (folder / f"{stem}{suffix}" for folder in folders for suffix in (".yml", ".yaml"))
    return next((path for path in paths if path.is_file()), None)


def _load(folders: list[Path], stem: str) -> Located:
    if not (path := _first_existing(folders, stem)):
        where = " or ".join(map(str, dict.fromkeys(folders)))
        raise ProjectError(f"there is no {stem}.yml in {where}. Write one, or pass --profiles-dir.")
    return yamlfile.load(decode(path.read_bytes(), path.name), path.name, log.debug)


class Profile:
    """One output of one profile, with the project's own say on where artifacts go."""

    def __init__(self, project_dir: Path, options: dict[str, Any]) -> None:
        reader = Inputs(project_dir, TargetInfo("", "", ""))
        names = yaml_names(lambda name: reader.read("env", name), options["vars"], True)
        project = _load([project_dir], "dbt_project")
        self.target_path = rendered(project.get("target-path"), names, (), project.file)
        self.flags = project.mapping("flags")
        name = options["profile"] or rendered(project.get("profile"), names, (), project.file)
        if not name:
            raise project.error("the project names no profile. Add 'profile:', or pass --profile.")
        given = options["profiles_dir"]
        folders = [given] if given else [project_dir, Path.cwd(), Path.home() / ".dbt"]
        profile = _pick(_load(folders, "profiles"), name, "profile")
        chosen = options["target"] or rendered(
            profile.get("target", "default"), names, (), profile.file
        )
        self.output = rendered(_pick(_pick(profile, "outputs", "key"), chosen, "target"), names)
        self.dialect = dialect_named(str(self.output.get("type")))
        self.threads = options["threads"] or int(self.output.get("threads") or 1)
        fields = {"schema": self.output.get("schema")} | self.dialect.describe_profile(self.output)
        if not fields["schema"]:
            raise self.output.error("the target names no schema. Add 'schema'.")
        fields |= {"threads": self.threads, "profile_name": name}
        self.target = TargetInfo(self.dialect.name, chosen, str(fields.pop("schema")), fields)


def _pick(owner: Located, key: str, what: str) -> Located:
    if not isinstance(found := owner.get(key), Located):
        advice = did_you_mean(key, map(str, owner), f"There are: {', '.join(map(str, owner))}.")
        raise owner.error(f"there is no {what} {key!r} here.{advice}")
    return found
