import json
import tarfile

import pyarrow as pa
import pytest

import hyperbench
from hyperbench.archive.manifest import NOT_STATED, Terms
from hyperbench.datasets import api

THEIRS = Terms(licence="Apache-2.0", credit="Someone else", redistributable=True)


@pytest.fixture
def mine(recipe, raw):
    """The user's own file, in the layout of the catalog's dataset."""
    recipe(terms=THEIRS)
    raw.write_text(raw.read_text() + "1,2\n")
    return hyperbench.build("cornell", raw, name="mine")


def test_a_recipes_terms_go_with_its_files_under_any_name(recipe, raw):
    recipe(terms=THEIRS)
    assert api.download("small").manifest.terms == THEIRS
    assert hyperbench.build("cornell", raw, name="copy").manifest.terms == THEIRS


@pytest.mark.parametrize("built_by_the_first_release", [False, True])
def test_own_files_get_nobodys_terms(mine, cli, tmp_path, built_by_the_first_release):
    if built_by_the_first_release:
        (mine.path / "manifest.json").write_text(
            mine.manifest.model_copy(update={"terms": THEIRS}).model_dump_json()
        )
    for dataset in ("mine", mine.path):
        assert api.open_dataset(dataset).manifest.terms == NOT_STATED
    refusal = cli("release", "mine", "--out", tmp_path / "out").stderr
    assert "--private" in refusal and "--licence" in refusal
    hyperbench.export("mine", "disambiguation", "hif", tmp_path / "mine.json")
    hyperbench.release("mine", tmp_path / "out", private=True)
    (part,) = tmp_path.glob("out/*.000")
    with tarfile.open(fileobj=pa.CompressedInputStream(part, "zstd"), mode="r|") as tar:
        packed = tar.extractfile(tar.next()).read().decode()
    texts = [path.read_text() for pattern in ("**/*.json", "out/*.md") for path in tmp_path.glob(pattern)]
    said = [text for text in [*texts, packed, cli("info", "mine").stdout] if "mine" in text]
    assert sum(THEIRS.credit in text for text in said) == built_by_the_first_release  # The old file itself.


def test_stated_terms_travel_with_the_release(mine, cli, tmp_path, monkeypatch):
    out = tmp_path / "out"
    assert "Give both" in cli("release", "mine", "--out", out, "--licence", "MIT").stderr
    assert cli("release", "mine", "--out", out, "--license", "MIT", "--credit", "My lab").exit_code == 0
    assert json.loads((out / "mine-v1.croissant.json").read_text())["license"] == "MIT"
    monkeypatch.setenv("HYPERBENCH_HOME", str(tmp_path / "other"))
    monkeypatch.setenv("HYPERBENCH_MIRROR", str(out))
    manifest = api.download("mine").manifest
    assert (manifest.terms.credit, manifest.digest) == ("My lab", mine.manifest.digest)
    again = ("release", "mine", "--out", tmp_path / "again")
    assert "already has its terms" in cli(*again, "--licence", "CC0", "--credit", "Me").stderr
    assert cli(*again).exit_code == 0


def test_only_stated_terms_add_a_field_to_the_manifest(mine):
    stored = json.loads((mine.path / "manifest.json").read_text())
    assert list(stored["terms"]) == ["licence", "credit", "url", "redistributable"]
