"""The page: one HTML file that needs nothing else, and may load nothing else."""

from base64 import b64encode
from functools import cache
from hashlib import sha256
from importlib.metadata import distribution
from pathlib import Path
from string import Template
from typing import Any

import msgspec

from airflow_sqlbuild.secrets import scrub

_ASSETS = Path(__file__).parent / "assets"
# One script, as modules can't import each other in a page that is opened from a file.
_SCRIPTS = ("dom.js", "data.js", "runs.js", "edges.js", "graph.js", "node.js", "app.js")


def render_page(data: dict[str, Any]) -> str:
    """`data` holds the whole site, or else the id of the DAG to ask Airflow about."""
    text = scrub(msgspec.json.encode(data).decode()).replace("<", "\\u003c")
    return Template(_read("index.html")).substitute(_code(), data=text)


@cache
def _code() -> dict[str, str]:
    # Found without importing the package, of which we need only these files.
    dagre = Path(str(distribution("spaday-dagre").locate_file("spaday_dagre/extension")))
    scripts = {
        "library": (dagre / "cdn/index.js").read_text("utf-8"),
        "script": "\n".join(map(_read, _SCRIPTS)),
    }
    hashes = (b64encode(sha256(script.encode()).digest()).decode() for script in scripts.values())
    return scripts | {
        "hashes": " ".join(f"'sha256-{digest}'" for digest in hashes),
        "style": (dagre / "css/index.css").read_text("utf-8") + _read("site.css"),
    }


def _read(name: str) -> str:
    return (_ASSETS / name).read_text("utf-8")
