import hashlib
import io
import tarfile
import zipfile

import pytest

from hyperbench.datasets import api, catalog
from hyperbench.errors import HyperbenchError

MEMBER = "data/hyperedges-small.txt"


def packed(name, files):
    stream = io.BytesIO()
    if name.endswith(".zip"):
        with zipfile.ZipFile(stream, "w") as archive:
            for path, content in files.items():
                archive.writestr(path, content)
    else:
        with tarfile.open(fileobj=stream, mode="w:gz") as archive:
            for path, content in files.items():
                entry = tarfile.TarInfo(path)
                entry.size = len(content)
                archive.addfile(entry, io.BytesIO(content))
    return stream.getvalue()


@pytest.fixture(params=["repo.tar.gz", "repo.zip"])
def name(request, recipe, server, raw):
    """The container that the recipe of `small` now names. It also holds a file that would spoil a build."""
    name, content = request.param, raw.read_bytes()
    server.files[name] = packed(name, {"top/hyperedges-other.txt": b"1\n", f"top/{MEMBER}": content})
    members = {MEMBER: hashlib.sha256(content).hexdigest()}
    file = {"name": name, "url": f"{server.url}/{name}", "max_size": 10**5, "members": members}
    recipe(files=[file], size_bound=10**5)
    return name


def test_the_members_alone_make_the_dataset(name, server, raw, tmp_path, leftovers):
    manifest = api.open_dataset("small").manifest
    assert list(manifest.recipe.inputs) == [MEMBER]
    assert not leftovers()
    assert manifest.digest == api.build("cornell", raw, name="loose").manifest.digest

    (tmp_path / name).write_bytes(packed(name, {MEMBER: raw.read_bytes()}))
    (tmp_path / "checkout").mkdir()
    raw.parent.rename(tmp_path / "checkout/data")
    for path in (tmp_path / name, tmp_path / "checkout"):
        assert api.build("cornell", path, name="small", force=True).manifest == manifest
    assert not leftovers()


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({MEMBER: b"1,2\n"}, f"SHA-256 of its {MEMBER}"),
        ({"other": b""}, f"lacks {MEMBER}"),
        ({MEMBER: b"0" * 10**5 + b"0"}, "more than 100,000 bytes"),
        ("twice", "twice"),
        ("cut", "not a whole tar or zip file"),
    ],
)
def test_other_members_are_refused_and_a_good_mirror_serves(
    name, server, raw, monkeypatch, tmp_path, leftovers, files, message
):
    good = server.files[name]
    files = {f"{top}/{MEMBER}": raw.read_bytes() for top in "ab"} if files == "twice" else files
    server.files[name] = good[: len(good) // 2] if files == "cut" else packed(name, files)
    with pytest.raises(HyperbenchError, match=message):
        api.download("small")
    assert not leftovers()
    if files == "cut":
        server.files |= {f"bad/small/{name}": server.files[name], f"good/small/{name}": good}
        monkeypatch.setenv("HYPERBENCH_MIRROR", f"{server.url}/bad,{server.url}/good")
        assert api.download("small").manifest.counts.num_incidences == 720


def test_pin_records_the_members_and_not_the_container(name, recipe, cli):
    (file,) = catalog.find("small").files
    recipe(files=[file.model_copy(update={"members": {MEMBER: None}})], size_bound=10**5)
    assert cli("pin", "small").exit_code == 0
    listing = catalog.find("small")
    assert (listing.files, listing.download_size, listing.status) == ([file], 10**5, "pinned")
