"""A throwaway Postgres on loopback, from the server binaries on this machine."""

import os
import shutil
import socket
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from glob import glob

HOW_TO_INSTALL = (
    "No Postgres server was found. Install one with `apt-get install postgresql` or "
    "`brew install postgresql`, or put its pg_ctl on PATH."
)


def find_pg_ctl() -> str | None:
    installed = sorted(glob("/usr/lib/postgresql/*/bin/pg_ctl") + glob("/usr/pgsql-*/bin/pg_ctl"))
    return installed[-1] if installed else shutil.which("pg_ctl")


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


@contextmanager
def postgres_server() -> Iterator[int]:
    """Yield the port of a new cluster, where the user `postgres` needs no password."""
    if not (pg_ctl := find_pg_ctl()):
        raise SystemExit(HOW_TO_INSTALL)
    port = free_port()
    user = "nobody" if os.geteuid() == 0 else None  # Postgres refuses to run as root
    with tempfile.TemporaryDirectory(dir="/tmp") as home:
        if user:
            shutil.chown(home, user)

        def control(*arguments: str) -> None:
            command = [pg_ctl, "--silent", "--pgdata", f"{home}/data", *arguments]
            subprocess.run(command, user=user, cwd=home, check=True)

        control("init", "-o", "--auth trust -U postgres -E UTF8 --locale C --no-sync")
        settings = f"-p {port} -h 127.0.0.1 -k {home} -F -N 300 -c jit=off -c timezone=UTC"
        control("start", "--log", f"{home}/log", "-o", settings)
        try:
            yield port
        finally:
            control("stop", "--mode", "immediate")
