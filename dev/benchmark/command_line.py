"""The command line against dbt's."""

import random
import shutil
from collections.abc import Callable
from pathlib import Path

from dev.benchmark.bench import Bench, typical
from dev.benchmark.projects import PROJECT, seed_csv, write_files

WAREHOUSES = ("postgres", "duckdb")


def compare(
    bench: Bench,
    work: str,
    project: Path,
    arguments: str,
    target: float | None,
    before: Callable[[str], object] = str,
    times: int = 3,
) -> None:
    def once(engine: str) -> float:
        before(engine)
        return bench.command(engine, project, arguments).seconds

    ours, theirs = typical(lambda: once("ours"), times), typical(lambda: once("dbt"), min(times, 1))
    bench.faster(work, ours, "dbt", theirs, target)


def forget(project: Path) -> Callable[[str], None]:
    return lambda engine: shutil.rmtree(project / "target", ignore_errors=True)


def small_project(bench: Bench, name: str, files: dict[str, str]) -> Path:
    head = PROJECT.partition("vars:")[0]
    write_files(bench.home / name, {"dbt_project.yml": head, **files})
    for engine in bench.engines:
        bench.command(engine, bench.home / name, "parse")
    return bench.home / name


def parsing(bench: Bench) -> None:
    project = bench.project(1000)
    for engine in bench.engines:  # so that neither pays for compiling its bytecode
        bench.command(engine, bench.project(20), "parse")
    compare(bench, "Cold parse, 1,000 models", project, "parse", 6, forget(project))
    bench.command("ours", project, "parse")
    compare(bench, "`ls`, nothing changed", project, "ls", 15)
    model = next(project.glob("models/marts/*/*.sql"))

    def edit(engine: str) -> None:
        model.write_text(f"{model.read_text()}\n-- edited")

    compare(bench, "Parse after one model changed", project, "parse", 15, edit)
    if extra := bench.extra_project:
        compare(
            bench, f"Cold parse, {extra.parent.name}", extra, "parse -t duckdb", 4, forget(extra), 1
        )


def building(bench: Bench) -> None:
    project = bench.project(100)
    for kind in WAREHOUSES:

        def prepare(engine: str, kind: str = kind) -> None:
            bench.new_warehouses()
            bench.command(engine, project, f"parse -t {kind}")

        compare(bench, f"`build`, 100 models, {kind}", project, f"build -t {kind}", 4, prepare)


def seeding(bench: Bench) -> None:
    rows = seed_csv(200_000, random.Random(bench.seed))
    project = small_project(bench, "seed", {"seeds/large.csv": rows})
    for kind, target in zip(WAREHOUSES, (30, 5), strict=True):
        work = f"A 200,000-row seed, {kind}"
        compare(bench, work, project, f"seed -t {kind}", target, lambda _: bench.new_warehouses())
