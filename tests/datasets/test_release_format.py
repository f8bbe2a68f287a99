"""A release, and back into an empty cache."""

import io
import json
import re
import subprocess
import sys
import tarfile

import pyarrow as pa
import pytest

import hyperbench
from hyperbench.datasets import api, catalog, release_format
from hyperbench.errors import HyperbenchError


@pytest.fixture
def publish(tmp_path, monkeypatch):
    """Release an archive into `mirror`, and move to an empty cache that uses it."""

    def publish(archive):
        hyperbench.release(archive.path, tmp_path / "mirror", private=True)
        monkeypatch.setenv("HYPERBENCH_HOME", str(tmp_path / "second-home"))
        monkeypatch.setenv("HYPERBENCH_MIRROR", str(tmp_path / "mirror"))
        return tmp_path / "mirror"

    return publish


def test_a_release_on_a_static_host_gives_the_same_archive_with_no_builder(recipe, publish, monkeypatch):
    monkeypatch.setattr(release_format, "PART_SIZE", 8_000)
    original = api.download("small")
    recipe(digest=original.manifest.digest)
    mirror = publish(original)
    assert len(list(mirror.glob("*.tar.zst.*"))) > 1
    assert all(
        path.is_file() and (path.stat().st_size <= 8_000 or path.suffix == ".json")
        for path in mirror.iterdir()
    )

    monkeypatch.setattr("hyperbench.datasets.obtain.follow_recipe", None)
    command = [sys.executable, "-u", "-m", "http.server", "0", "--bind", "127.0.0.1", "--directory", mirror]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as host:
        try:
            monkeypatch.setenv("HYPERBENCH_MIRROR", re.search(r"http://[\d.:]+", host.stdout.readline())[0])
            copy = api.download("small")
        finally:
            host.kill()
    assert copy.path != original.path
    for name in ("manifest.json", *original.manifest.files):
        assert (copy.path / name).read_bytes() == (original.path / name).read_bytes()


def test_a_users_dataset_downloads_by_name_at_its_newest_version(raw, publish):
    newer, older = (hyperbench.build("cornell", raw, name=name) for name in ("mine@2", "mine@1"))
    publish(newer)
    publish(older)
    assert api.open_dataset("mine").manifest == newer.manifest
    assert api.open_dataset("mine@1").manifest == older.manifest
    with pytest.raises(HyperbenchError, match="No mirror has a release of mine@3"):
        api.open_dataset("mine@3")


def test_an_altered_part_is_refused(raw, publish):
    part = publish(hyperbench.build("cornell", raw, name="mine")) / "mine-v1.tar.zst.000"
    part.write_bytes(part.read_bytes()[::-1])
    with pytest.raises(HyperbenchError, match="SHA-256"):
        api.download("mine")
    assert api.cached("mine") is None


def test_a_large_release_needs_the_command(raw, publish, monkeypatch):
    publish(hyperbench.build("cornell", raw, name="mine"))
    monkeypatch.setattr(api, "AUTOMATIC_LIMIT", 100)
    with pytest.raises(HyperbenchError, match="hyperbench download mine"):
        api.open_dataset("mine")


@pytest.mark.parametrize(
    "changes", [{"digest": "0" * 64}, {"synthetic": True}, {"name": "other"}, {"files": 1}]
)
def test_a_release_that_is_not_the_catalogs_gives_way_to_the_recipe(recipe, server, publish, changes):
    original = api.download("small")
    file = publish(original) / "small-v1.release.json"
    index = json.loads(file.read_text())
    index["manifest"] |= changes
    file.write_text(json.dumps(index))
    assert api.download("small").manifest == original.manifest
    assert len(server.requests) == 2


def test_a_release_must_have_the_pinned_features(recipe, server, publish):
    original = api.download("small")
    publish(original)
    recipe(digest=original.manifest.digest, features={"features.npy": "0" * 64})
    assert not catalog.find("small").has_features_of(api.download("small").manifest)
    assert len(server.requests) == 2


@pytest.mark.parametrize(
    ("name", "kind", "size", "listed"),
    [
        ("../outside.npy", tarfile.REGTYPE, 0, True),
        ("script.py", tarfile.REGTYPE, 0, True),
        ("labels.npy", tarfile.REGTYPE, 0, False),
        ("labels.npy", tarfile.SYMTYPE, 0, True),
        ("labels.npy", tarfile.REGTYPE, 5000, True),
    ],
)
def test_only_the_manifests_plain_files_are_unpacked(tmp_path, name, kind, size, listed):
    entry = tarfile.TarInfo(name)
    entry.type, entry.size, entry.linkname = kind, size, "../outside.npy"
    part = tmp_path / "part"
    with (
        pa.CompressedOutputStream(str(part), "zstd") as stream,
        tarfile.open(fileobj=stream, mode="w") as tar,
    ):
        tar.addfile(entry, io.BytesIO(bytes(size)))
    files = {name: release_format.FileRecord(size=0, sha256="")} if listed else {}
    with pytest.raises(HyperbenchError, match="manifest"):
        release_format.unpack(
            release_format.Manifest.model_construct(name="x", files=files), [part], tmp_path / "out"
        )
    assert [path for path in tmp_path.rglob("*") if not path.is_dir()] == [part]


def test_a_part_that_is_not_compressed_gets_a_message(tmp_path):
    (tmp_path / "part").write_text("<html>")
    with pytest.raises(HyperbenchError, match="cannot be unpacked"):
        release_format.unpack(
            release_format.Manifest.model_construct(name="x", files={}), [tmp_path / "part"], tmp_path / "out"
        )
