"""On a terminal: a bar, and the nodes that are running, beneath the lines of those that ended."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from time import monotonic

from rich.console import RenderableType
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.spinner import Spinner
from rich.table import Table
from rich.text import Text

from airflow_sqlbuild.cli.console import label
from airflow_sqlbuild.engine.results import Result
from airflow_sqlbuild.engine.session import Session
from airflow_sqlbuild.manifest.nodes import Entry

_MOST_ROWS = 8


@contextmanager
def watching(
    entries: Mapping[str, Entry],
    run: Callable[[str, Session], Result],
    results: Sequence[Result],
    total: int,
) -> Iterator[Callable[[str, Session], Result]]:
    """Give `run` back, made to show its node while it lasts. `results` grows as nodes end."""
    began, spinner = monotonic(), Spinner("dots", style="cyan")
    running: dict[str, float] = {}

    def watched(key: str, session: Session) -> Result:
        running[key] = monotonic()
        try:
            return run(key, session)
        finally:
            del running[key]

    def picture() -> RenderableType:
        now, failed = monotonic(), sum(result.failed for result in results)
        bar = Table.grid(padding=(0, 1))
        bar.add_row(
            ProgressBar(total, len(results), width=30, complete_style="green"),
            f"{len(results)}/{total}",
            Text(f"{now - began:.0f}s", "dim"),
            Text(f"{failed} failed" if failed else "", "red"),
        )
        whole = Table.grid()
        for key, since in list(running.items())[:_MOST_ROWS]:
            parts = spinner.render(now), " ", label(entries[key]), (f" {now - since:.1f}s", "dim")
            whole.add_row(Text.assemble(*parts, no_wrap=True))  # type: ignore[arg-type]
        whole.add_row(bar)
        return whole

    with Live(get_renderable=picture, refresh_per_second=8, transient=True):
        yield watched
