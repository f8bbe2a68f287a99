import hashlib
import json
import shutil
from itertools import islice
from pathlib import Path

import mlcroissant
import pytest

import hyperbench
from hyperbench.datasets import catalog
from hyperbench.errors import HyperbenchError
from hyperbench.exchange import statistics


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    folder = tmp_path_factory.mktemp("release")
    hyperbench.release("toy", folder, url="http://127.0.0.1/toy", creator="A lab")
    return folder


def test_mlcroissant_validates_the_metadata_and_loads_the_pairs(released):
    dataset = mlcroissant.Dataset(released / "toy-v1.croissant.json")
    assert not dataset.metadata.issues.errors | dataset.metadata.issues.warnings
    task = hyperbench.load("toy", "disambiguation")
    train, valid, test = (task.pairs(split) for split in ("train", "valid", "test"))
    records = list(islice(dataset.records("disambiguation-pairs"), len(train) + len(valid) + len(test)))
    for column in ("left", "right", "label"):
        found = [record[f"disambiguation-pairs/{column}"] for record in records]
        assert found[: len(train)] == getattr(train, column).tolist()
    assert found[-len(test) :] == [None] * len(test)


def test_the_metadata_is_complete_and_its_hashes_are_right(released):
    metadata = json.loads((released / "toy-v1.croissant.json").read_text())
    required = (
        "conformsTo name description license url creator datePublished rai:dataBiases rai:dataLimitations"
    )
    assert set(required.split()) <= set(metadata)
    for file in metadata["distribution"]:
        assert hashlib.sha256((released / file["contentUrl"]).read_bytes()).hexdigest() == file["sha256"]
    assert "synthetic hypergraph" in metadata["description"]
    assert "synthetic hypergraph" in (released / "toy-v1.README.md").read_text()


def test_a_published_version_is_never_overwritten(released, cli):
    before = {path: path.stat().st_mtime_ns for path in released.iterdir()}
    result = cli("release", "toy", "--out", released)
    assert result.exit_code == 1
    assert "already has toy@1" in result.stderr
    assert {path: path.stat().st_mtime_ns for path in released.iterdir()} == before


@pytest.fixture
def copy(tmp_path):
    return shutil.copytree(hyperbench.download("toy").path, tmp_path / "copy")


def test_restricted_data_needs_a_private_mirror_and_its_text_stays_text(copy, tmp_path, cli):
    manifest = json.loads((copy / "manifest.json").read_text())
    manifest["terms"] = {"licence": "Mine\n---", "credit": "<b>me</b> [x](y)", "redistributable": False}
    (copy / "manifest.json").write_text(json.dumps(manifest))
    out = tmp_path / "out"
    assert "--private" in cli("release", copy, "--out", out).stderr
    assert not out.exists()
    assert cli("release", copy, "--out", out, "--private").exit_code == 0
    card = (out / "toy-v1.README.md").read_text()
    assert "private mirror only" in card
    assert "Licence: Mine ---\n" in card
    assert r"\<b\>me\</b\> \[x\](y)" in card


def test_a_damaged_archive_is_not_released(copy, tmp_path):
    (copy / "labels.npy").write_bytes((copy / "labels.npy").read_bytes()[::-1])
    with pytest.raises(HyperbenchError, match="has changed"):
        hyperbench.release(copy, tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_the_datasheet_is_current():
    text = (Path(__file__).parents[2] / "DATASHEET.md").read_text(encoding="utf-8")
    generated = text.partition(statistics.START)[2].partition(statistics.END)[0]
    for listing in catalog.listings():
        assert f"`{listing.name}`" in text
        assert (f"| {listing.name}@{listing.version} |" in generated) == (listing.status == "pinned")
        assert listing.status != "pinned" or listing.digest[:12] in generated
