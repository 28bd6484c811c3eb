"""The package hub, and the choice of a version."""

import os
import re
from contextlib import suppress
from typing import Any

import msgspec
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.version import InvalidVersion, Version

from airflow_sqlbuild.cli.deps.fetching import download
from airflow_sqlbuild.cli.deps.listing import Wanted
from airflow_sqlbuild.manifest.values import as_list
from airflow_sqlbuild.version import DBT_VERSION


class _Downloads(msgspec.Struct):
    tarball: str


class Release(msgspec.Struct):
    downloads: _Downloads
    require_dbt_version: list[str] | str | None = None


class _Listing(msgspec.Struct):
    versions: dict[str, Release]


def releases(wanted: Wanted) -> dict[str, Release]:
    if not re.fullmatch(r"[\w-]+/[\w-][\w.-]*", wanted.source):
        raise wanted.error(f"{wanted.source!r} is not a hub package. Write it as owner/name.")
    if not (hub := os.environ.get("DBT_PACKAGE_HUB_URL")):
        cause = f"{wanted.source} comes from a package hub, and none is named."
        raise wanted.error(f"{cause} Set DBT_PACKAGE_HUB_URL to dbt's hub or to your mirror.")
    content = download(wanted, f"{hub.rstrip('/')}/api/v1/{wanted.source}.json")
    try:
        return msgspec.json.decode(content, type=_Listing).versions
    except msgspec.DecodeError as error:
        cause = f"the hub's answer for {wanted.source} is not a list of versions ({error})."
        raise wanted.error(f"{cause} Check DBT_PACKAGE_HUB_URL.") from None


def best_version(asked: list[Wanted], known: dict[str, Release]) -> str:
    """Take the newest that every entry allows, preferring those made for our version of dbt."""
    allowed = SpecifierSet()
    for each in asked:
        try:
            allowed &= _range(each.entry["version"])
        except (KeyError, InvalidSpecifier):
            cause = f'{each.source} needs a version, as 1.2.0 or [">=1.0.0", "<2.0.0"].'
            raise each.error(cause) from None
    early = bool(allowed.prereleases) or any(each.entry.get("install_prerelease") for each in asked)
    ranks = {}
    for name, release in known.items():
        with suppress(InvalidVersion, InvalidSpecifier):
            if allowed.contains(version := Version(name), prereleases=early):
                ranks[name] = DBT_VERSION in _range(release.require_dbt_version), version
    if not ranks:
        ranges = "; ".join(f"{each.entry['version']} in {each.entry.file}" for each in asked)
        raise asked[0].error(f"no version of {asked[0].source} fits {ranges}. Widen a range.")
    return max(ranks, key=ranks.__getitem__)


def _range(value: Any) -> SpecifierSet:
    parts = [part.strip() for text in as_list(value) for part in str(text).split(",")]
    return SpecifierSet(",".join(re.sub(r"^=?\s*(?=\d)", "==", part) for part in parts))
