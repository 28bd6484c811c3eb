"""The parse cache: never stale, and never needed."""

import hashlib
import os
import tempfile
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import msgspec
from msgspec import Struct, msgpack

from airflow_sqlbuild.errors import ProjectError
from airflow_sqlbuild.manifest import records
from airflow_sqlbuild.manifest.files import Files
from airflow_sqlbuild.manifest.inputs import Inputs, Read, digest
from airflow_sqlbuild.manifest.manifest import Manifest, Stored
from airflow_sqlbuild.secrets import environment_secrets

_KEPT_SECONDS = 7 * 24 * 3600


class Parsed(Struct):
    """A manifest, with the evidence needed to tell whether it still holds."""

    places: list[str]
    digests: dict[str, bytes]
    reads: list[Read]
    # An encoded `Stored`. As a view, decoding this neither copies it nor looks inside.
    content: memoryview

    def stored(self) -> Stored:
        return msgpack.decode(self.content, type=Stored)

    def manifest(self, project_dir: Path) -> Manifest:
        files = hashlib.sha256(msgpack.encode(self.digests)).hexdigest()[:16]
        return Manifest(self.stored(), project_dir, self.reads, files)


class Found(NamedTuple):
    """A cached parse of the same files, some of which may have been edited since."""

    parsed: Parsed
    files: Files
    edited: list[str]


def read(inputs: Inputs) -> Found | None:
    best = None
    for folder in _folders(inputs.project_dir):
        for path in folder.glob(f"{inputs.key()}-*.msgpack"):
            with suppress(OSError, msgspec.DecodeError):
                found = _compared(msgpack.decode(path.read_bytes(), type=Parsed), inputs)
                if found and not found.edited:
                    return found
                best = best or found
    return best


def _compared(parsed: Parsed, inputs: Inputs) -> Found | None:
    files = Files(inputs.project_dir)
    # A read may have been edited away, along with the need for a connection to answer it.
    with suppress(ProjectError):
        if inputs.still_gives(parsed.reads):
            for place in parsed.places:
                files.add(place)
            if (now := files.digests()).keys() == parsed.digests.keys():
                return Found(parsed, files, [p for p in now if now[p] != parsed.digests[p]])
    return None


def write(inputs: Inputs, parsed: Parsed) -> None:
    """Store a parse in the first folder that takes it, if any does."""
    content = msgpack.encode(parsed)
    if secrets := environment_secrets():
        text = content + records.encoded(parsed.stored().pages)
        if any(secret.encode() in text for secret in secrets):
            return
    for folder in _folders(inputs.project_dir):
        with suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
            # A deploy step may build the cache for another user, but a run's values stay private.
            mode = 0o600 if inputs.family else 0o644
            _replace(folder / f"{inputs.key()}-{digest(parsed.reads)}.msgpack", content, mode)
            _prune(folder, inputs)
            return


def _folders(project_dir: Path) -> Iterator[Path]:
    yield project_dir / "target" / "sqlbuild"
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    yield Path(home, "airflow-sqlbuild", digest(str(project_dir)))


def _replace(path: Path, content: bytes, mode: int) -> None:
    handle, draft = tempfile.mkstemp(dir=path.parent, suffix=".part")
    with open(handle, "wb") as file:
        file.write(content)
    os.chmod(draft, mode)
    os.replace(draft, path)


def _prune(folder: Path, inputs: Inputs) -> None:
    """A run tidies only after other runs, as the DAG's own parse may be old and still in use."""
    key, paths = inputs.family or inputs.key(), folder.glob(f"{inputs.family}*")
    ages = {path: time.time() - path.stat().st_mtime for path in paths}
    variants = sorted((path for path in ages if path.name.startswith(key)), key=ages.__getitem__)
    for path in {*variants[8:], *(path for path in ages if ages[path] > _KEPT_SECONDS)}:
        path.unlink(missing_ok=True)
