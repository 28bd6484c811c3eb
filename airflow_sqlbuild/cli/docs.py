"""`docs generate` and `docs serve`."""

from typing import Any

import click

from airflow_sqlbuild.cli.options import COMMON, SELECTING
from airflow_sqlbuild.cli.workspace import Workspace
from airflow_sqlbuild.errors import ProjectError
from airflow_sqlbuild.logs import log
from airflow_sqlbuild.manifest.nodes import BUILDABLE, TESTS


@click.group()
def docs() -> None:
    """Write or serve the project's docs and lineage."""


@docs.command(params=[*SELECTING, *COMMON])
@click.option("--compile/--no-compile", default=True, help="Compile the SQL first.")
@click.option("--empty-catalog", is_flag=True, help="Don't ask the warehouse for columns.")
@click.option("--static", is_flag=True, help="Also write the page as static_index.html.")
def generate(compile: bool, empty_catalog: bool, static: bool, **given: Any) -> bool:
    """Write index.html, catalog.json and manifest.json."""
    from contextlib import closing

    from airflow_sqlbuild.cli.running import compile_selection
    from airflow_sqlbuild.engine.session import Session
    from airflow_sqlbuild.site.bundle import make_items
    from airflow_sqlbuild.site.catalog import read_catalog
    from airflow_sqlbuild.site.static import static_page

    workspace = Workspace("generate", given)
    invocation, artifacts = workspace.invocation, workspace.artifacts
    if not compile:
        artifacts.write_manifest([])
    elif not compile_selection(workspace):
        return False
    catalog = {}
    if not empty_catalog:
        selected = workspace.select({*BUILDABLE, *TESTS, "source", "analysis", "exposure"})
        with workspace.connected() as connect, closing(Session(connect)) as session:
            catalog = session.interruptibly(lambda: read_catalog(invocation, selected, session))
    artifacts.write_catalog(catalog)
    items = make_items(invocation, workspace.manifest.entries, catalog)
    page = static_page(workspace.manifest.root.name, items, artifacts.compiled_sql)
    for name in ("index.html", "static_index.html") if static else ("index.html",):
        (artifacts.folder / name).write_text(page, "utf-8")
    log.info("Wrote %s. Open it, or run `docs serve`.", artifacts.folder / "index.html")
    return True


@docs.command(params=list(COMMON))
@click.option("--host", default="127.0.0.1", help="Default: 127.0.0.1.")
@click.option("--port", type=click.IntRange(0, 65535), default=8080, help="Default: 8080.")
@click.option("--browser/--no-browser", default=True, help="Open the page in a browser.")
def serve(host: str, port: int, browser: bool, **given: Any) -> None:
    """Serve what `docs generate` wrote, until interrupted."""
    import webbrowser
    from contextlib import suppress

    from airflow_sqlbuild.site.server import make_server

    folder = Workspace("serve", given, shows_warnings=False).artifacts.folder
    if not (page := folder / "index.html").is_file():
        raise ProjectError("there is no such file. Run `docs generate` first.", str(page))
    try:
        server = make_server(folder, host, port)
    except OSError as error:
        raise ProjectError(
            f"can't listen on {host}:{port} ({error.strerror}). Choose another --host or --port."
        ) from None
    with server, suppress(KeyboardInterrupt):
        url = f"http://{host}:{server.server_port}/"
        log.info("Serving %s. Press Ctrl+C to stop.", url, extra={"always": True})
        if browser:
            webbrowser.open(url)
        server.serve_forever()
