"""Bringing a package's files into a folder."""

import io
import shutil
import subprocess
import tarfile
from pathlib import Path

import httpx

from airflow_sqlbuild.cli.deps.listing import Wanted
from airflow_sqlbuild.cli.profiles import first_existing


def download(wanted: Wanted, url: str) -> bytes:
    try:
        response = httpx.get(url, follow_redirects=True, timeout=60)
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        cause = f"{wanted.shown} can't be downloaded: {str(error).rstrip('.')}."
        raise wanted.error(f"{cause} Check the address and the network.") from None
    if response.is_error:
        cause = f"the server answered {response.status_code} {response.reason_phrase}"
        raise wanted.error(f"{cause} for {wanted.shown}. Check the name, and your access to it.")
    return response.content


def unpack(wanted: Wanted, url: str, folder: Path) -> Path:
    """Return the project in an archive: at its top, or in its one folder."""
    try:
        with tarfile.open(fileobj=io.BytesIO(download(wanted, url))) as archive:
            archive.extractall(folder, filter="data")
    except tarfile.FilterError as error:
        cause = f"{wanted.shown} holds {error.tarinfo.name!r}, which is no plain file inside it."
        raise wanted.error(f"{cause} Use an archive without it.") from None
    except (tarfile.TarError, EOFError):
        raise wanted.error(f"{wanted.shown} is not a tar archive. Check the address.") from None
    inner = [path for path in folder.iterdir() if path.is_dir()]
    return inner[0] if len(inner) == 1 and not first_existing([folder], "dbt_project") else folder


def clone(wanted: Wanted, revision: str, folder: Path) -> tuple[Path, str]:
    """Return the project in a repository, and the commit that the revision stands for."""

    def git(*arguments: str) -> str:
        done = subprocess.run(["git", *arguments], capture_output=True, text=True, cwd=wanted.asker)
        if done.returncode:
            cause = f"git can't get {revision} of {wanted.shown}. Check both, and your access."
            raise wanted.error(f"{cause}\n{done.stderr.strip()}")
        return done.stdout.strip()

    project = (folder / str(wanted.entry.get("subdirectory") or "")).resolve()
    if revision.startswith("-"):
        raise wanted.error(f"{revision!r} is not a revision. Give a tag, a branch or a commit.")
    git("clone", "--quiet", "--no-checkout", "--filter=blob:none", "--", wanted.source, str(folder))
    git("-C", str(folder), "checkout", "--quiet", revision, "--")
    commit = git("-C", str(folder), "rev-parse", "HEAD")
    shutil.rmtree(folder / ".git")  # its config holds the URL, with any secret
    if not project.resolve().is_relative_to(folder):
        raise wanted.error("the subdirectory is outside the repository. Give a folder inside it.")
    return project, commit
