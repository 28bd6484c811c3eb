"""Reading a project's files once, for both the parser and the cache key."""

import hashlib
import os
from collections.abc import Iterable, Iterator
from operator import attrgetter
from pathlib import Path

from airflow_sqlbuild.errors import ProjectError

MAX_FILE_BYTES = 20_000_000
_BLOCK = 65536
_MOST_BLOCKS = MAX_FILE_BYTES // _BLOCK + 1
_WANTED = (".sql", ".yml", ".yaml", ".md", ".py", ".j2", ".jinja", ".jinja2", ".csv")
_READING = os.O_RDONLY | getattr(os, "O_BINARY", 0)


class Files:
    """Contents by path from the project's root, and the places that were searched for them."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.contents: dict[str, bytes] = {}
        self.places: list[str] = []

    def add(self, place: str) -> list[str]:
        """Read a file or a folder, and return the paths found. `x/*` only lists x's folders."""
        self.places.append(place)
        if place.endswith("/*"):
            folders = sorted(f"{place[:-1]}{path.name}" for path in self._folders(place[:-2]))
            self.contents.update(dict.fromkeys(folders, b""))
            return folders
        whole = os.path.join(self.root, place)
        found = {place: whole} if os.path.isfile(whole) else dict(_walk(whole, place, frozenset()))
        for path, whole in found.items():
            if path not in self.contents:
                # A seed's rows don't shape the manifest, and may be large.
                self.contents[path] = b"" if path.lower().endswith(".csv") else _read(whole, path)
        return list(found)

    def text(self, path: str) -> str:
        return decode(self.contents[path], path)

    def digests(self) -> dict[str, bytes]:
        return {path: hashlib.sha256(text).digest()[:16] for path, text in self.contents.items()}

    def _folders(self, place: str) -> Iterable[Path]:
        return (path for path in (self.root / place).glob("[!.]*") if path.is_dir())


def _read(whole: str, path: str) -> bytes:
    blocks: list[bytes] = []
    try:
        # Every task reads every file, and a file object would double what that costs.
        handle = os.open(whole, _READING)
        try:
            while len(blocks) < _MOST_BLOCKS and (block := os.read(handle, _BLOCK)):
                blocks.append(block)
        finally:
            os.close(handle)
    except OSError as error:
        raise ProjectError(f"the file can't be read: {error.strerror}.", path) from None
    if len(content := b"".join(blocks)) > MAX_FILE_BYTES:
        limit = MAX_FILE_BYTES // 1_000_000
        raise ProjectError(f"the file is over the limit of {limit} MB. Split it.", path)
    return content


def decode(content: bytes, path: str, first_line: int = 1) -> str:
    try:
        text = content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = first_line + error.object.count(b"\n", 0, error.start)
        raise ProjectError("the file is not UTF-8. Save it again as UTF-8.", path, line) from None
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _walk(folder: str, name: str, ancestors: frozenset[object]) -> Iterator[tuple[str, str]]:
    """Yield each file's path from the project's root, and its whole path."""
    if not os.path.isdir(folder):
        return
    status = os.stat(folder)
    identity = (status.st_dev, status.st_ino)
    if identity in ancestors:  # a link back to a folder that we are inside
        return
    with os.scandir(folder) as listing:
        entries = sorted(listing, key=attrgetter("name"))
    for entry in entries:
        if entry.name.startswith((".", "#", "~")):
            continue
        if entry.is_dir():
            yield from _walk(entry.path, f"{name}/{entry.name}", ancestors | {identity})
        elif entry.name.lower().endswith(_WANTED):
            yield f"{name}/{entry.name}", entry.path
