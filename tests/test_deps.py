"""`deps`, against a hub on loopback and git repositories on disk."""

import io
import json
import subprocess
import tarfile
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
import yaml

from tests.differential.test_against_dbt import in_dbt
from tests.support import write_files


class Hub:
    def __init__(self, folder, url):
        self.folder, self.url, self.listings = folder, url, {}

    def archive(self, path, files):
        with tarfile.open(self.folder / path, "w:gz") as archive:
            for name, text in files.items():
                member = tarfile.TarInfo(name)
                if text.startswith("-> "):
                    member.type, member.linkname, text = tarfile.SYMTYPE, text[3:], ""
                member.size = len(text)
                archive.addfile(member, io.BytesIO(text.encode()))
        return f"{self.url}/{path}"

    def publish(self, name, version, *needs, dbt=()):
        files = {
            "top/dbt_project.yml": f"name: {name}\nversion: '{version}'",
            "top/packages.yml": json.dumps({"packages": needs}),
        }
        self.listings.setdefault(name, {})[version] = {
            "name": name,
            "version": version,
            "packages": needs,
            "require_dbt_version": dbt,
            "downloads": {"tarball": self.archive(f"{name}-{version}.tgz", files)},
        }
        listing = {"name": name, "namespace": "acme", "versions": self.listings[name]}
        index = [f"acme/{each}" for each in self.listings]
        files = {f"acme/{name}.json": json.dumps(listing), "index.json": json.dumps(index)}
        write_files(self.folder / "api/v1", files)


class QuietHandler(SimpleHTTPRequestHandler):
    def log_message(self, *arguments):
        pass


@pytest.fixture(autouse=True)
def hub(tmp_path, monkeypatch):
    (folder := tmp_path / "hub").mkdir()
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(QuietHandler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setenv("DBT_PACKAGE_HUB_URL", f"{url}/")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield Hub(folder, url)
        server.shutdown()


@pytest.fixture
def shop(duckdb_project):
    return duckdb_project


def on_hub(name, *version, **more):
    return {"package": f"acme/{name}", "version": list(version), **more}


def ask(project, *packages):
    project.write({"packages.yml": json.dumps({"packages": packages})})


def installed(project):
    files = project.folder.glob("dbt_packages/*/dbt_project.yml")
    return {file.parent.name: yaml.safe_load(file.read_text()).get("version") for file in files}


def commit(folder, version):
    write_files(folder, {"inner/dbt_project.yml": f"name: tools\nversion: '{version}'"})
    git = ["git", "-C", folder, "-c", "user.name=t", "-c", "user.email=t@example.com"]
    for step in ("init -b main", "add .", "commit -m change", f"tag v{version}"):
        subprocess.run([*git, *step.split()], check=True, capture_output=True)


def test_ranges_meet_across_packages_and_the_lock_holds(shop, hub):
    for version in ("1.0.0", "1.9.0", "1.10.0", "1.11.0-b1", "2.0.0"):
        hub.publish("base", version)
    hub.publish("kit", "0.1.0", on_hub("base", ">=1.0.0", "<2.0.0"))
    hub.publish("kit", "0.2.0", dbt=[">=3.0.0"])
    ask(shop, on_hub("base", ">=1.0.0"), on_hub("kit", ">=0.1.0"))
    shop.run("deps --lock")
    assert installed(shop) == {}
    hub.publish("base", "1.12.0")
    shop.run("deps")
    assert installed(shop) == {"base": "1.10.0", "kit": "0.1.0"}
    shop.run("deps --upgrade")
    assert installed(shop) == {"base": "1.12.0", "kit": "0.1.0"}
    ask(shop, on_hub("base", "<1.12.0", install_prerelease=True))
    shop.run("deps")
    assert installed(shop) == {"base": "1.11.0-b1"}
    ask(shop, on_hub("base", "2.0.0"), on_hub("kit", "0.1.0"))
    assert "no version of acme/base fits ['2.0.0'] in packages.yml; " in shop.fails("deps")
    assert installed(shop) == {"base": "1.11.0-b1"}


def test_hub_must_be_named(shop, monkeypatch):
    monkeypatch.delenv("DBT_PACKAGE_HUB_URL")
    ask(shop, on_hub("base", "1.0.0"))
    assert "Set DBT_PACKAGE_HUB_URL" in shop.fails("deps")


def test_git_is_locked_to_a_commit(shop, tmp_path):
    commit(repository := tmp_path / "tools", "1")
    entry = {"git": str(repository), "subdirectory": "inner"}
    ask(shop, entry | {"revision": "main"})
    shop.run("deps")
    commit(repository, "2")
    shop.run("deps")
    assert installed(shop) == {"tools": "1"}
    shop.run("deps --upgrade")
    assert installed(shop) == {"tools": "2"}
    ask(shop, entry | {"revision": "v1"})
    shop.run("deps")
    assert installed(shop) == {"tools": "1"}
    ask(shop, entry | {"revision": "v9"})
    assert "packages.yml:1: git can't get v9 of " in shop.fails("deps")
    ask(shop, entry | {"subdirectory": "../.."})
    assert "outside the repository" in shop.fails("deps")


def test_parsing_names_a_package_that_another_needs(shop, hub, tmp_path):
    hub.publish("base", "1.0.0")
    needs = json.dumps({"packages": [on_hub("base", "1.0.0")]})
    write_files(tmp_path, {"kit/dbt_project.yml": "name: kit", "kit/packages.yml": needs})
    ask(shop, {"local": "../kit"})
    assert "dbt_packages/ lacks kit. Run `airflow-sqlbuild deps`" in shop.fails("parse")
    shop.run("deps")
    write_files(tmp_path, {"kit/models/later.sql": "select 1"})
    assert shop.run("ls").split() == ["kit.later"]
    (shop.folder / "dbt_packages/base").rename(tmp_path / "base")
    assert "dbt_packages/ lacks base." in shop.fails("parse")


def test_dbt_writes_the_same_lock(shop, hub, tmp_path):
    hub.publish("base", "1.0.0")
    hub.publish("early", "1.0.0-b1")
    commit(tmp_path / "tools", "1")
    write_files(tmp_path, {"kit/dbt_project.yml": "name: kit"})
    tarball = hub.archive("t.tgz", {"top/dbt_project.yml": "name: packed", "top/README": ""})
    ask(
        shop,
        on_hub("base", ">=1.0.0", "<2.0.0"),
        {"package": "acme/early", "version": "1.0.0-b1", "install_prerelease": True},
        {"git": str(tmp_path / "tools"), "revision": "v1", "subdirectory": "inner"},
        {"local": "{{ var('up', '..') }}/kit"},
        {"tarball": tarball, "name": "packed"},
    )
    lock = shop.folder / "package-lock.yml"
    in_dbt(shop, "deps --lock")
    theirs = yaml.safe_load(lock.read_text())
    shop.run("deps --upgrade")
    assert yaml.safe_load(lock.read_text()) == theirs


@pytest.mark.parametrize(
    "files",
    [
        {"../../escaped": "x"},
        {"top/link": "-> ../../..", "top/link/escaped": "x"},
        {"top/dbt_project.yml": "name: ../escaped"},
    ],
)
def test_an_archive_stays_in_its_folder(shop, hub, tmp_path, monkeypatch, files):
    (scratch := tmp_path / "a/b/c").mkdir(parents=True)
    monkeypatch.setattr("tempfile.tempdir", str(scratch))
    ask(shop, {"tarball": hub.archive("t.tgz", {"top/dbt_project.yml": "name: kit", **files})})
    assert shop.fails("deps").startswith("Error: packages.yml:1: ")
    assert list(tmp_path.rglob("escaped")) == []
    assert installed(shop) == {}


@pytest.mark.parametrize(
    "token", ["s3cret", "{{ env_var('DBT_ENV_SECRET_T') }}", "{{ env_var('T') }}"]
)
def test_secrets_in_urls_stay_out_of_output_and_files(shop, hub, token):
    hub.archive("t.tgz", {"top/dbt_project.yml": "name: kit"})
    env = {name: "s3cret" for name in ("DBT_ENV_SECRET_T", "T") if f"'{name}'" in token}
    base = hub.url.replace("://", f"://me:{token}@")
    ask(shop, {"git": f"{base}/missing.git?key={token}"})
    seen = shop.fails("deps --debug", env)
    ask(shop, {"tarball": f"{base}/missing.tgz?key={token}"})
    seen += shop.fails("deps --debug", env)
    ask(shop, {"tarball": f"{base}/t.tgz?key={token}"})
    seen += shop.run("deps --debug", env) + shop.run("deps", env)
    assert "404" in seen and installed(shop) == {"kit": None}
    assert "s3cret" not in seen + (shop.folder / "package-lock.yml").read_text()


def test_deps_replaces_only_what_it_installed(shop, hub):
    hub.publish("base", "1.0.0")
    ask(shop, on_hub("base", "1.0.0"))
    shop.write({"dbt_packages/mine/dbt_project.yml": "name: mine"})
    assert "mine is not in packages.yml" in shop.run("deps")
    assert installed(shop) == {"base": "1.0.0", "mine": None}
    shop.write({"dbt_project.yml": "packages-install-path: .."})
    assert "among the project's own files" in shop.fails("deps")
