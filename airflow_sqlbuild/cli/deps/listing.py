"""What a packages.yml asks for."""

import hashlib
import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from airflow_sqlbuild.cli.profiles import first_existing, read_yaml
from airflow_sqlbuild.errors import ProjectError
from airflow_sqlbuild.manifest.values import plain
from airflow_sqlbuild.parser.rendering import rendered
from airflow_sqlbuild.parser.yamlfile import Located
from airflow_sqlbuild.secrets import scrub

KINDS = ("package", "git", "tarball", "local")
_UNSET: dict[str, dict[str, Any]] = {
    "package": {"install_prerelease": False},
    "git": dict.fromkeys(["revision", "warn-unpinned", "subdirectory"]),
}
# A user, a password or a query that is written out. One that Jinja fills in gives nothing away.
_CREDENTIALS = re.compile(r"(?:(?<=http://)|(?<=https://))[^/{]*@|\?[^{]*$")


@dataclass
class Wanted:
    """One entry of a packages.yml, rendered and as written."""

    kind: str
    entry: Located
    written: Located
    # The folder of the project that asks.
    asker: Path

    @property
    def source(self) -> str:
        return str(self.entry[self.kind])

    @property
    def shown(self) -> str:
        """The source as it may be printed and locked."""
        is_url = self.kind in ("git", "tarball")
        return _CREDENTIALS.sub("", str(self.written[self.kind])) if is_url else self.source

    def error(self, message: str) -> ProjectError:
        hidden = [part.strip("?@") for part in _CREDENTIALS.findall(self.source)]
        parts = [part for text in hidden for part in re.split("[:&]", text)]
        return self.entry.error(scrub(message, [*hidden, *parts]))


def read_wanted(folder: Path, names: dict[str, Any], owner: str = "") -> list[Wanted]:
    paths = filter(None, (first_existing([folder], s) for s in ("packages", "dependencies")))
    listings = [read_yaml(path, f"{owner}/{path.name}".lstrip("/")) for path in paths]
    found = []
    for listing in listings:
        for written in listing.listed("packages"):
            if not isinstance(written, Located):
                raise listing.error("each package must be a mapping, as '- git: ...'.", "packages")
            kinds = [kind for kind in KINDS if written.get(kind)]
            if "private" in written:
                raise written.error("'private' packages are not supported. Give its 'git' URL.")
            if len(kinds) != 1:
                raise written.error(f"a package needs exactly one of {', '.join(KINDS)}.")
            found.append(Wanted(kinds[0], rendered(written, names), written, folder))
    return found


def fingerprint(wanted: list[Wanted]) -> str:
    """The lock file's `sha1_hash`, worked out so that dbt's lock files and ours are the same."""
    lines = []
    for each in wanted:
        fields = _UNSET.get(each.kind, {}) | plain(each.entry)
        lines.append(json.dumps(fields | {"unrendered": plain(each.written)}, sort_keys=True))
    return hashlib.sha1(scrub("\n".join(sorted(lines))).encode()).hexdigest()
