"""The packages folder and package-lock.yml. Neither changes until every package is in hand."""

import shutil
from os.path import relpath
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import yaml

from airflow_sqlbuild.cli.cleaning import holds_sources, remove
from airflow_sqlbuild.cli.console import start_logging
from airflow_sqlbuild.cli.deps.listing import fingerprint, read_wanted
from airflow_sqlbuild.cli.deps.resolving import Fetched, Pin, Resolver
from airflow_sqlbuild.cli.profiles import Settings, read_yaml
from airflow_sqlbuild.errors import ProjectError
from airflow_sqlbuild.logs import log
from airflow_sqlbuild.parser.projects import INSTALL_PATH, USUAL_INSTALL_PATH
from airflow_sqlbuild.parser.yamlfile import Located
from airflow_sqlbuild.secrets import scrub

_LOCK = "package-lock.yml"
_DETAILS = ("version", "revision", "local", "tarball")


def install(options: dict[str, Any]) -> None:
    start_logging(options)
    settings = Settings(options)
    home = (settings.folder / (settings.get(INSTALL_PATH) or USUAL_INSTALL_PATH)).resolve()
    if holds_sources(settings, home):
        cause = "packages would be installed among the project's own files. Give them a folder."
        raise settings.raw.error(cause, INSTALL_PATH)
    wanted, lock_path = read_wanted(settings.folder, settings.names), settings.folder / _LOCK
    if not wanted and not lock_path.is_file():
        log.info("There are no packages to install. List them in packages.yml.")
        return
    lock = read_yaml(lock_path, _LOCK) if lock_path.is_file() else Located(_LOCK)
    pins: list[Pin] = [pin for pin in lock.listed("packages") if isinstance(pin, dict)]
    digest = fingerprint(wanted)
    is_current = lock.get("sha1_hash") == digest and not options["upgrade"]
    with TemporaryDirectory() as scratch:
        resolver = Resolver(settings, Path(scratch).resolve(), pins if is_current else [])
        packages = resolver.resolve(wanted)
        _refuse_clashes(packages, str(settings.get("name")), home)
        if not options["lock"]:
            _replace(home, packages, {pin.get("name") for pin in pins})
    chosen = [package.pin for package in packages]
    if not is_current or len(chosen) != len(pins):
        text = yaml.safe_dump({"packages": chosen, "sha1_hash": digest}, sort_keys=False)
        lock_path.write_text(scrub(text), "utf-8")
        log.info("Wrote %s.", _LOCK)


def _refuse_clashes(packages: list[Fetched], root: str, home: Path) -> None:
    sources = {root: "this project"}
    for package in packages:
        source = next(iter(package.pin.values()))
        if package.name in sources:
            cause = f"{sources[package.name]} and {source} are both named {package.name}."
            raise ProjectError(f"{cause} Keep one of them.")
        if package.folder.is_relative_to(home):
            raise ProjectError(f"{source} is where packages get replaced. Move it out of there.")
        sources[package.name] = source


def _replace(home: Path, packages: list[Fetched], locked_before: set[Any]) -> None:
    home.mkdir(parents=True, exist_ok=True)
    names = {package.name for package in packages}
    for path in sorted(home.glob("[!.]*")):
        if path.name in names | locked_before:
            remove(path)
        elif path.is_dir():  # someone put it there, and it may be their only copy
            log.warning("%s is not in packages.yml. Delete it if it is unused.", path)
    for package in packages:
        if "local" in package.pin:
            (home / package.name).symlink_to(relpath(package.folder, home), True)
        else:
            shutil.move(package.folder, home / package.name)
        detail = next(package.pin[k] for k in _DETAILS if k in package.pin)
        log.info("Installed %s (%s).", package.name, detail)
