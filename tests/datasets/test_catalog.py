import hashlib
from importlib.metadata import version
from pathlib import Path

import pytest

from hyperbench.archive import layout
from hyperbench.archive.manifest import NOT_STATED
from hyperbench.datasets import api, catalog
from hyperbench.support.plugins import load_plugin


@pytest.mark.parametrize("path", sorted(catalog.FOLDER.iterdir()), ids=lambda path: path.stem)
def test_each_recipe_fits_its_builder(path):
    listing = catalog.Listing.model_validate_json(path.read_bytes())
    builder = load_plugin("builder", listing.builder)
    assert path == catalog.recipe_path(listing.name, listing.version)
    assert builder.options.parse(listing.options).model_dump(include=set(listing.options)) == listing.options
    assert builder.synthetic == listing.synthetic == (not listing.files)
    assert all(file.url or listing.obtain for file in listing.files)
    assert listing.terms.credit != NOT_STATED.credit
    assert builder.synthetic or builder.terms is None
    assert listing.synthetic or (listing.personal_data and listing.biases)
    if listing.digest:
        assert all((file.size or file.max_size) and all(file.hashes.values()) for file in listing.files)
        assert listing.download_size is not None


@pytest.mark.parametrize(
    ("name", "counts"),
    [
        ("dblp", [41_302, 22_363, 99_561, 6]),
        ("cora-ca", [2_708, 1_072, 4_585, 7]),
        ("dbis", [72_902, 60_694, 192_415, 464]),
        ("walmart-trips", [88_860, 69_906, 460_630, 11]),
        ("acl", [103_514, 100_229, 359_916, 477]),
        ("mag-10", [51_889, 80_198, 180_726, 10]),
        ("trivago-4", [31_982, 52_924, 168_369, 0]),
    ],
)
def test_real_files_give_the_pinned_dataset(real_data, session_home, monkeypatch, name, counts):
    monkeypatch.setenv("HYPERBENCH_HOME", str(session_home))
    monkeypatch.setenv("HYPERBENCH_MIRROR", str(real_data / "mirror"))
    manifest, listing = api.download(name).manifest, catalog.find(name)
    assert list(catalog.counts_of(manifest).values()) == counts
    assert manifest.digest == listing.digest
    expected, found = dict(listing.features), catalog.feature_hashes(manifest)
    if layout.TEXT[0] in expected and not pinned_libraries():  # Features made from text then round otherwise.
        del expected[layout.DENSE_FEATURES], found[layout.DENSE_FEATURES]
    assert found == expected


def pinned_libraries():
    pins = (Path(__file__).parents[2] / "constraints.txt").read_text().split()
    return all(f"{name}=={version(name)}" in pins for name in ("numpy", "scipy", "scikit-learn"))


def test_pin_records_hashes_counts_and_digest_once(cli, recipe, server, raw):
    recipe(files=[{"name": raw.name, "url": f"{server.url}/{raw.name}"}], size_bound=10**6)
    assert cli("pin", "small").exit_code == 0
    listing = catalog.find("small")
    assert (listing.status, listing.download_size) == ("pinned", raw.stat().st_size)
    assert listing.files[0].sha256 == hashlib.sha256(raw.read_bytes()).hexdigest()
    assert listing.digest == api.open_dataset("small").manifest.digest
    assert listing.counts["num_incidences"] == 720

    recipe(**listing.model_dump() | {"digest": "0" * 64})
    assert "already pinned" in cli("pin", "small").stderr
    assert cli("pin", "small", "--force").exit_code == 0
    assert catalog.find("small") == listing


@pytest.mark.parametrize("name", ["toy", "mine"])
def test_only_real_catalog_data_can_be_pinned(cli, name):
    assert "Only a catalog recipe of real data" in cli("pin", name).stderr


def test_toy_has_its_pinned_digest(toy):
    assert toy.digest == catalog.find("toy").digest
    assert toy.digest == "c9830011b8dcced249c4662e6af0e95d2d7a17e358651cfcb6dedcac387aa085"
