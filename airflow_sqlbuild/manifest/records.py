"""Nodes in full, in compressed pages: every task loads them all, and looks at a few."""

import zlib
from collections.abc import Sequence
from functools import cache

from msgspec import Raw, msgpack

from airflow_sqlbuild.manifest.nodes import Node

_PAGE = 32
_NODE, _NODES = msgpack.Decoder(Node), msgpack.Decoder(list[Raw])


def paged(nodes: Sequence[Node | Raw]) -> list[bytes]:
    pages = (nodes[start : start + _PAGE] for start in range(0, len(nodes), _PAGE))
    return [zlib.compress(msgpack.encode(page), 1) for page in pages]


def replace(pages: list[bytes], index: int, node: Node) -> None:
    number, place = divmod(index, _PAGE)
    nodes: list[Node | Raw] = [*_opened(pages[number])]
    nodes[place] = node
    (pages[number],) = paged(nodes)


def encoded(pages: list[bytes]) -> bytes:
    """Return all the nodes as bytes that can be searched for text."""
    return b"".join(map(zlib.decompress, pages))


def _opened(page: bytes) -> list[Raw]:
    return _NODES.decode(zlib.decompress(page))


class Records:
    def __init__(self, pages: list[bytes]) -> None:
        self._page = cache(lambda number: _opened(pages[number]))

    def __getitem__(self, index: int) -> Node:
        number, place = divmod(index, _PAGE)
        return _NODE.decode(self._page(number)[place])
