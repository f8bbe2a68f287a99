"""What a release stored opens whole. The files in `stored/` were written by that release, and never change.

The archive is synthetic. `result-format-1.json` scores its features.
"""

import json
import shutil
from pathlib import Path

import pytest

import hyperbench
from hyperbench.archive.reader import Archive
from hyperbench.datasets.verify import verify
from hyperbench.evaluation.result import Result
from hyperbench.leaderboard.board import Board

STORED = Path(__file__).with_name("stored")


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stored")
    shutil.unpack_archive(STORED / "archive-format-1.tar.xz", folder, filter="data")
    return folder / "stored-synthetic@1"


def within(old, new):
    """Whether all that `old` says is also in `new`."""
    if isinstance(old, dict):
        return all(key in new and within(value, new[key]) for key, value in old.items())
    if isinstance(old, list):
        return len(old) == len(new) and all(map(within, old, new))
    return old == new


def test_an_archive_opens_with_its_digest(archive):
    opened = Archive.open(archive)
    verify(opened)
    assert within(
        json.loads((archive / "manifest.json").read_text()), opened.manifest.model_dump(mode="json")
    )


def test_an_archive_gives_the_same_scores(archive):
    task, stored = hyperbench.load(archive, "disambiguation"), Result.load(STORED / "result-format-1.json")
    result = task.evaluate(task.features)
    assert (result.digest, result.sha256) == (stored.digest, stored.sha256)
    for head, expected in stored.protocols["paper"].heads.items():
        assert result.protocols["paper"].heads[head].folds == pytest.approx(expected.folds, abs=1e-4)
    assert result.search.ap > result.search.chance
    assert "could not be matched" in result.omitted["hard"]  # This archive is too small for it.


def test_a_stored_clustering_result_is_of_the_uncut_hypergraph():
    stored = json.loads((STORED / "result-format-1.json").read_text())
    assert not Result.model_validate(stored).uncut
    assert Result.model_validate(stored | {"task": "clustering"}).uncut


def test_trained_embeddings_keep_their_record(archive):
    result = hyperbench.load(archive, "disambiguation").evaluate(STORED / "embeddings-format-1.npy")
    assert (result.provenance.method, result.provenance.settings) == ("random", {"width": 2})


@pytest.mark.parametrize("path", sorted(STORED.glob("result-*.json")), ids=lambda path: path.name)
def test_a_result_opens_whole(path):
    assert within(json.loads(path.read_text()), Result.load(path).to_dict())


def test_an_entry_opens_whole_and_keeps_its_status(tmp_path):
    name = "dblp-v1-clustering-pcl"
    for folder, kind in (("entries", "entry"), ("verified", "verification")):
        (tmp_path / folder).mkdir()
        shutil.copy(STORED / f"{kind}-format-1.json", tmp_path / folder / f"{name}.json")
    board = Board.open(tmp_path)
    assert board.faults == []
    entry = board.entries[name]
    assert within(json.loads((STORED / "entry-format-1.json").read_text()), entry.model_dump(mode="json"))
    assert board.status(entry) == "reproduced"
