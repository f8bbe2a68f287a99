import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import hyperbench
from hyperbench.datasets import api, catalog
from hyperbench.datasets.verify import verify
from hyperbench.errors import HyperbenchError
from hyperbench.support import claims

DOWNLOAD = """import sys, pathlib
from hyperbench.datasets import api, catalog
catalog.FOLDER = pathlib.Path(sys.argv[1])
print(api.download("small").manifest.digest)"""


def start_download():
    command = [sys.executable, "-c", DOWNLOAD, catalog.FOLDER]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def test_load_fetches_once_and_leaves_only_the_archive(recipe, server, leftovers):
    assert hyperbench.load("small", "disambiguation").hypergraph.num_hyperedges == 120
    assert api.open_dataset("small@1").path == api.open_dataset("small").path
    assert len(server.requests) == 1
    assert not leftovers()


def test_mirrors_come_before_upstream(recipe, server, raw, monkeypatch, tmp_path):
    server.files[f"b/small/{raw.name}"] = raw.read_bytes()
    monkeypatch.setenv("HYPERBENCH_MIRROR", f"{tmp_path / 'nowhere'},{server.url}/a,{server.url}/b")
    api.download("small")
    asked = [path for path, _ in server.requests if path.endswith(".txt")]
    assert asked == [f"a/small/{raw.name}", f"b/small/{raw.name}"]


def test_offline_asks_only_mirrors(recipe, server, monkeypatch):
    monkeypatch.setenv("HYPERBENCH_OFFLINE", "1")
    with pytest.raises(HyperbenchError, match="HYPERBENCH_OFFLINE"):
        api.download("small")
    assert not server.requests


@pytest.mark.parametrize(
    ("changes", "cause"),
    [({"digest": "0" * 64}, "digest"), ({"counts": {"num_hyperedges": 61}}, "60 instead of 61")],
)
def test_a_result_that_is_not_the_catalogs_is_not_installed(recipe, changes, cause, empty_home):
    recipe(**changes)
    with pytest.raises(HyperbenchError, match=cause):
        api.download("small")
    assert not list((empty_home / "datasets").iterdir())


def test_a_stale_copy_is_refused_until_it_is_replaced(recipe, cli):
    archive = api.download("small")
    recipe(digest=archive.manifest.digest)
    manifest = archive.path / "manifest.json"
    manifest.write_text(manifest.read_text().replace(archive.manifest.digest, "0" * 64))
    with pytest.raises(HyperbenchError, match="download small@1 --force"):
        api.open_dataset("small")
    assert "damaged" in cli("list").stdout
    assert cli("download", "small", "--force").exit_code == 0
    assert api.open_dataset("small").manifest == archive.manifest


def test_a_failed_replacement_keeps_the_old_copy(recipe, server):
    api.download("small")
    server.files.clear()
    with pytest.raises(HyperbenchError, match="404"):
        api.download("small", force=True)
    verify(api.open_dataset("small"))


@pytest.mark.parametrize(("bound", "size"), [(6 * 10**9, r"6\.0 GB"), (None, "unknown size")])
def test_a_large_download_needs_the_command(recipe, server, raw, bound, size):
    recipe(files=[{"name": raw.name, "url": f"{server.url}/{raw.name}"}], size_bound=bound)
    with pytest.raises(HyperbenchError, match=f"{size}.*hyperbench download small"):
        hyperbench.load("small", "disambiguation")
    assert not server.requests
    assert api.download("small").manifest.counts.num_hyperedges == 60


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (b"\n<!-- x -->\n<!DOCTYPE HTML><p>Sign in", "is a web page"),
        (b"", "is empty"),
        (b'{"error": "quota"}', "hyperedges-small"),
    ],
)
def test_an_error_with_status_200_is_not_kept(recipe, server, raw, leftovers, body, cause):
    recipe(files=[{"name": raw.name, "url": f"{server.url}/{raw.name}"}])
    server.faults[raw.name].append((200, {}, body))
    with pytest.raises(HyperbenchError, match=cause):
        api.download("small")
    assert not leftovers()
    assert api.download("small").manifest.counts.num_hyperedges == 60


def test_force_fetches_a_large_unpinned_file_again(recipe, server, raw, monkeypatch, capsys):
    monkeypatch.setattr("hyperbench.datasets.obtain._QUICKLY_FETCHED", 0)
    recipe(files=[{"name": raw.name, "url": f"{server.url}/{raw.name}"}])
    server.faults[raw.name].append((200, {}, b"Try later."))
    for _ in range(2):
        with pytest.raises(HyperbenchError):
            api.download("small")
    assert len(server.requests) == 1 and "small@1 --force" in capsys.readouterr().err
    assert api.download("small", force=True).manifest.counts.num_hyperedges == 60


def test_files_that_the_user_must_get_come_with_the_next_command(recipe, raw, cli):
    recipe(files=[{"name": raw.name}], obtain="Ask its keeper.")
    message = cli("download", "small").stderr
    assert (
        f"Ask its keeper. With {raw.name} in a folder DIR, run: hyperbench build cornell DIR --name small"
        in message
    )
    assert cli("build", "cornell", raw.parent, "--name", "small").exit_code == 0
    assert api.cached("small")


def test_the_newest_version_is_the_default(recipe):
    recipe(version=2)
    assert api.download("small").manifest.version == 2
    assert api.cached("small@1") is None
    with pytest.raises(HyperbenchError, match="no version 3"):
        api.download("small@3")


@pytest.mark.parametrize("name", ["smal", "Small", "smal@1"])
def test_an_unknown_name_gets_the_nearest(recipe, name):
    with pytest.raises(HyperbenchError, match="Did you mean 'small'"):
        api.open_dataset(name)


def test_a_name_wins_over_a_folder_and_a_path_opens_an_archive(recipe, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "small").mkdir()
    api.download("small").path.rename(tmp_path / "moved")
    assert api.open_dataset("moved").path == api.open_dataset(tmp_path / "moved").path == tmp_path / "moved"
    with pytest.raises(HyperbenchError, match="not an archive"):
        api.open_dataset("./small")


def test_a_client_waiting_for_another_shares_its_download(recipe, server, raw, leftovers, monkeypatch):
    server.faults[raw.name].append("stall")
    first = start_download()
    wait_for(lambda: server.requests)
    monkeypatch.setattr("hyperbench.support.progress.note", lambda message: server.go_on.set())
    archive = api.download("small")
    assert server.go_on.is_set()
    assert first.communicate()[0].strip() == archive.manifest.digest
    verify(archive)
    assert len(server.requests) == 1
    assert not leftovers()


def test_downloads_that_do_not_see_each_other_all_succeed(recipe, server, raw, leftovers, monkeypatch):
    """As on a file system whose listings lag."""
    api.download("small")  # Compiling in threads would only be slow.
    shutil.rmtree(api.cached("small").path)
    monkeypatch.setattr(claims, "_others", lambda folder: [])
    server.faults[raw.name].extend(["stall"] * 3)
    with ThreadPoolExecutor(3) as pool:
        downloads = [pool.submit(api.download, "small") for _ in range(3)]
        wait_for(lambda: len(server.requests) == 4)
        server.go_on.set()
    for download in downloads:
        verify(download.result())
    assert not leftovers()


def test_a_killed_download_frees_its_turn_and_resumes(recipe, server, raw, leftovers, empty_home):
    server.faults[raw.name].append("stall")
    process = start_download()
    wait_for(lambda: any(part.stat().st_size for part in empty_home.rglob("*.part")))
    process.kill()
    process.communicate()
    assert api.cached("small") is None
    verify(api.download("small"))
    assert server.requests[-1] == (raw.name, f"bytes={raw.stat().st_size // 2}-")
    assert not leftovers()


def test_a_cached_dataset_loads_without_heavy_imports(recipe):
    path = api.download("small").path
    code = f"""import sys, hyperbench
hyperbench.load({str(path)!r}, "disambiguation").hypergraph
print(*sys.modules)"""
    heavy = {"requests", "pyarrow", "rich", "numba", "torch", "duckdb", "filelock", "hyperbench.building"}
    assert not heavy & set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
