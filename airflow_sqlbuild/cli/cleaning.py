"""`clean`, and the guard on whatever else deletes folders."""

import shutil
from pathlib import Path
from typing import Any

from airflow_sqlbuild.cli.console import start_logging
from airflow_sqlbuild.cli.profiles import Settings
from airflow_sqlbuild.logs import log
from airflow_sqlbuild.manifest.values import as_list
from airflow_sqlbuild.parser.projects import FOLDERS, folders_of
from airflow_sqlbuild.parser.rendering import rendered

_KEY = "clean-targets"


def clean(options: dict[str, Any]) -> None:
    start_logging(options)
    settings = Settings(options)
    names = as_list(settings.get(_KEY)) if _KEY in settings.raw else [settings.target_path]
    paths = {name: _unfollowed(settings.folder / str(name)) for name in names}
    for name, path in paths.items():
        if holds_sources(settings, path):
            cause = "holds the project's own files"
        elif not path.is_relative_to(settings.folder):
            cause = "is outside the project"
        else:
            continue
        advice = f"Remove it from {_KEY}, or delete it yourself."
        raise settings.raw.error(f"{name} {cause}, so nothing was deleted. {advice}", _KEY)
    for name, path in paths.items():
        if remove(path):
            log.info("Deleted %s.", name)


def holds_sources(settings: Settings, path: Path) -> bool:
    """Whether a path is, holds or lies in something that the project is made of."""
    others = [key for key in settings.raw if not str(key).endswith("-paths")]
    known = rendered(settings.raw, settings.names, others)
    names = [settings.raw.file, *(name for kind in FOLDERS for name in folders_of(known, kind))]
    names += [*as_list(known.get("docs-paths")), *as_list(known.get("asset-paths"))]
    places = [settings.folder / name for name in names]
    places = [*map(_unfollowed, places), *(place.resolve() for place in places)]
    return any(
        place.is_relative_to(path) or (place != settings.folder and path.is_relative_to(place))
        for place in places
    )


def remove(path: Path) -> bool:
    """Delete a folder, a file, or a link but not what it leads to. Tell whether it was there."""
    if path.is_symlink() or path.is_file():
        path.unlink()
    elif path.is_dir():
        shutil.rmtree(path)
    else:
        return False
    return True


def _unfollowed(path: Path) -> Path:
    return path.parent.resolve() / path.name if path.is_symlink() else path.resolve()
