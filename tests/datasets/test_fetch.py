import hashlib
import random
import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from types import SimpleNamespace

import pytest

from hyperbench.datasets import fetch
from hyperbench.datasets.catalog import Upstream
from hyperbench.errors import HyperbenchError

BODY = random.Random(0).randbytes(4000)
OTHER = BODY[::-1]
PINNED = Upstream(name="f", size=len(BODY), sha256=hashlib.sha256(BODY).hexdigest())
UNPINNED = Upstream(name="f")


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "downloads"


@pytest.fixture
def get(server, folder):
    server.files["f"] = BODY

    def get(file=PINNED, paths=("f",)):
        path, record = fetch.Fetcher().get(file, [f"{server.url}/{path}" for path in paths], folder)
        assert [path.name for path in folder.iterdir()] == ["f"]
        assert record.sha256 == hashlib.sha256(path.read_bytes()).hexdigest()
        return path.read_bytes()

    return get


@pytest.fixture
def waits(monkeypatch):
    waits = []
    monkeypatch.setattr(fetch, "time", SimpleNamespace(sleep=waits.append))
    return waits


def interrupt(server, get, file):
    server.faults["f"] += ["cut", (404, {})]
    with pytest.raises(HyperbenchError, match="404"):
        get(file)


@pytest.mark.parametrize("file", [PINNED, UNPINNED])
def test_a_cut_connection_resumes_by_range(server, get, file):
    server.faults["f"] += ["cut", "cut"]
    assert get(file) == BODY
    assert [span for _, span in server.requests] == [None, "bytes=2000-", "bytes=3000-"]


def test_cuts_do_not_use_up_the_attempts_while_the_file_grows(server, get):
    server.faults["f"] += ["cut"] * (fetch.ATTEMPTS + 2)
    assert get() == BODY


def test_a_cut_is_noticed_without_a_content_length(server, get):
    server.lengths = False
    server.faults["f"].append("cut")
    assert get() == BODY


def test_a_server_without_ranges_restarts_the_file(server, get):
    server.ranges = False
    server.faults["f"].append("cut")
    assert get() == BODY


def test_a_later_call_resumes_and_the_part_never_has_the_final_name(server, get, folder):
    interrupt(server, get, PINNED)
    assert not (folder / "f").exists()
    assert get() == BODY
    assert server.requests[-1] == ("f", "bytes=2000-")


@pytest.mark.parametrize("tags", [True, False])
def test_two_versions_of_an_unpinned_file_are_never_joined(server, get, tags):
    server.tags = tags
    interrupt(server, get, UNPINNED)
    server.files["f"] = OTHER
    assert get(UNPINNED) == OTHER


def test_a_bad_part_from_earlier_is_thrown_away(server, get):
    server.files["f"] = OTHER
    interrupt(server, get, PINNED)
    server.files["f"] = BODY
    assert get() == BODY


def test_a_part_that_the_server_cannot_continue_is_restarted(server, get):
    server.faults["f"] += ["cut", (416, {})]
    assert get() == BODY


@pytest.mark.parametrize("lengths", [True, False])
@pytest.mark.parametrize(("body", "cause"), [(OTHER, "SHA-256"), (BODY + b"!", "bytes")])
def test_wrong_bytes_are_refused_and_not_kept(server, get, folder, body, cause, lengths):
    server.files["f"], server.lengths = body, lengths
    with pytest.raises(HyperbenchError, match=cause):
        get()
    assert not list(folder.glob("*"))


def test_a_git_blob_id_is_checked(server, get, folder):
    file = Upstream(
        name="f", git_blob="ce013625030ba8dba906f756967f9e9ca394464a"
    )  # git hash-object of "hello\n"
    with pytest.raises(HyperbenchError, match="git blob id"):
        get(file)
    server.files["f"] = b"hello\n"
    assert get(file) == b"hello\n"


def test_a_file_of_unknown_size_stops_at_its_limit(get):
    with pytest.raises(HyperbenchError, match="more than 100 bytes"):
        get(Upstream(name="f", max_size=100))


def test_a_redirect_is_followed_and_keeps_the_range(server, get):
    server.faults["moved"] += [(302, {"Location": "/f"})] * 2
    server.faults["f"].append("cut")
    assert get(paths=["moved"]) == BODY
    assert server.requests[-1] == ("f", "bytes=2000-")


def test_the_next_mirror_follows_a_404_or_wrong_bytes(server, get):
    server.files["wrong"] = OTHER
    assert get(paths=["absent", "wrong", "f"]) == BODY
    assert [path for path, _ in server.requests] == ["absent", "wrong", "f"]


def test_429_waits_as_told_and_other_faults_back_off(server, get, waits):
    server.faults["f"] += [(503, {}), "hang up", (500, {"Retry-After": "soon"}), (429, {"Retry-After": 7})]
    assert get() == BODY
    assert waits == [0.001, 0.002, 0.004, 7]


def test_it_gives_up_with_each_place_and_its_fault(server, get, waits):
    server.faults["busy"] += [(503, {})] * 99
    server.faults["later"].append((429, {"Retry-After": 3600}))
    with pytest.raises(HyperbenchError, match=r"busy: HTTP 503 \(5 attempts\)\n.*later: HTTP 429.*3,600 s"):
        get(paths=["busy", "later"])


def test_a_silent_host_is_not_asked_again_and_its_password_is_not_shown(server, folder, capsys):
    server.faults["f"] += ["hang up"] * 99
    fetcher, url = fetch.Fetcher(), f"{server.url}/f".replace("//", "//me:secret@")
    for _ in range(2):
        with pytest.raises(HyperbenchError, match="no answer") as caught:
            fetcher.get(PINNED, [url], folder)
    assert len(server.requests) == fetch.ATTEMPTS
    assert "secret" not in str(caught.value) + capsys.readouterr().err


def test_free_space_is_checked_first(get, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=100))
    with pytest.raises(HyperbenchError, match="Not enough disk space"):
        get()


def test_a_finished_download_is_reused_only_while_it_is_good(server, get, folder):
    assert get() == get() == BODY
    assert len(server.requests) == 1
    (folder / "f").write_bytes(OTHER)
    assert get() == BODY


def test_mirrors_are_folders_or_urls(monkeypatch, tmp_path):
    monkeypatch.setenv(
        "HYPERBENCH_MIRROR", f"{tmp_path}, http://127.0.0.1:1/m/,,{(tmp_path / 'a b').as_uri()}"
    )
    assert fetch.on_mirrors("d/f 1") == [
        tmp_path / "d/f 1",
        "http://127.0.0.1:1/m/d/f%201",
        tmp_path / "a b/d/f 1",
    ]


@pytest.fixture
def many(server, folder, monkeypatch):
    """Fetches 12 small files, and tells what the progress bars showed."""
    bars = []

    @contextmanager
    def progress(label, total, in_bytes):
        bars.append((label, total, steps := []))
        yield steps.append

    monkeypatch.setattr(fetch, "progress", progress)
    server.files |= {f"f{number}": BODY for number in range(12)}
    files = [PINNED.model_copy(update={"name": name}) for name in server.files]

    def many():
        copies = fetch.Fetcher().get_all(files, lambda file: [f"{server.url}/{file.name}"], folder)
        assert [(path.name, path.read_bytes()) for path, _ in copies] == list(server.files.items())
        return [(label, total, sum(steps)) for label, total, steps in bars]

    return many


def test_small_files_come_at_the_same_time_under_one_bar(server, many):
    server.faults["f0"].append("stall")
    server.faults["f3"] += ["cut", (503, {})]
    with ThreadPoolExecutor(1) as pool:
        bars = pool.submit(many)
        deadline = time.monotonic() + 30
        while ("f11", None) not in server.requests and time.monotonic() < deadline:
            time.sleep(0.01)
        assert ("f11", None) in server.requests
        assert not bars.done()
        server.go_on.set()
        assert bars.result() == [("Fetching 12 files", 48_000, 48_000)]


def test_one_missing_file_stops_the_rest_and_what_came_is_kept(server, many):
    server.faults["f1"].append((404, {}))
    server.faults["f2"].append((429, {"Retry-After": 100}))
    with pytest.raises(HyperbenchError, match="Could not get f1"):
        many()
    server.faults.clear()
    many()
    assert server.requests.count(("f0", None)) == 1


def test_a_web_page_costs_neither_the_next_location_nor_the_bytes_so_far(server, folder):
    server.files["f"], url, page = BODY, f"{server.url}/f", (200, {}, b"<html>Busy</html>")
    server.faults["f"].extend(["cut", page, page])
    with pytest.raises(HyperbenchError, match="a web page"):
        fetch.Fetcher().get(UNPINNED, [url], folder)
    assert fetch.Fetcher().get(UNPINNED, [url, url], folder)[0].read_bytes() == BODY
    assert server.requests[-1] == ("f", "bytes=2000-")
