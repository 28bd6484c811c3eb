"""Telling a slip of the hand from a key that is the user's own."""

from collections.abc import Iterable, Iterator
from difflib import SequenceMatcher
from functools import lru_cache
from typing import Any

_FAR_MISSES = {"materialization": "materialized", "materialisation": "materialized"}


def near_misses(keys: Iterable[Any], deciding: tuple[str, ...]) -> Iterator[tuple[Any, str]]:
    """Yield each key that is nearly one of `deciding`, with a complaint about it."""
    for key in keys:
        if meant := _meant(str(key), deciding):
            yield key, f"the key {key!r} would be ignored. Did you mean {meant!r}?"


@lru_cache(maxsize=4096)
def _meant(key: str, deciding: tuple[str, ...]) -> str | None:
    if key in deciding:
        return None
    written = _bare(_FAR_MISSES.get(key, key))
    for known in deciding:
        bare = _bare(known)
        is_transposed = sorted(written) == sorted(bare) and written[0] == bare[0]
        if is_transposed or SequenceMatcher(None, written, bare).ratio() >= 0.88:
            return known
    return None


def _bare(key: str) -> str:
    return key.lower().translate(str.maketrans("", "", "_- +"))
