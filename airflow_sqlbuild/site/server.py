"""A small server for the generated site."""

from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

from airflow_sqlbuild.logs import log

# The folder also holds the parse cache and the SQL of every run, which are no part of the site.
_SERVED = ("/", "/index.html", "/static_index.html", "/manifest.json", "/catalog.json")


class _Handler(SimpleHTTPRequestHandler):
    def send_head(self) -> Any:
        if self.path.partition("?")[0] in _SERVED:
            return super().send_head()
        return self.send_error(404)

    def log_message(self, format: str, *args: Any) -> None:
        log.debug(format, *args)


def make_server(folder: Path, host: str, port: int) -> ThreadingHTTPServer:
    return ThreadingHTTPServer((host, port), partial(_Handler, directory=str(folder)))
