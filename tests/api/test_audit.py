import json
import shutil

import numpy as np
import pytest
from sklearn.metrics import average_precision_score

import hyperbench
from hyperbench.archive import layout
from hyperbench.archive.reader import Archive, Pairs
from hyperbench.archive.writer import Writer
from hyperbench.building import shuffle
from hyperbench.building.source import Source
from hyperbench.names import NUM_FOLDS
from tests.building.sources import assembled, chain

GRAPH = chain(hyperedges=60, size=12, stride=3)
SOURCE = Source(GRAPH, np.arange(189) // 21, features=np.random.default_rng(0).normal(size=(189, 4)))


@pytest.fixture(scope="module")
def sound(tmp_path_factory):
    return assembled(SOURCE, tmp_path_factory.mktemp("sound") / "out")


def planted(sound, folder, changes):
    """A copy of `sound` with other pairs at each `(task, protocol, fold, split)`."""
    writer = Writer(shutil.copytree(sound.path, folder / "planted"))
    for place, pairs in changes.items():
        writer.pairs(layout.pairs(*place), pairs)
    writer.manifest(sound.manifest.model_copy(update={"files": writer.records()}))
    return Archive.open(writer.folder).path


def with_row(pairs, left, right, label):
    """The first pair of that label is replaced."""
    result = Pairs(pairs.left.copy(), pairs.right.copy(), pairs.label)
    row = np.argmax(pairs.label == label)
    result.left[row], result.right[row] = left, right
    return result


def leaks(path):
    return "\n".join(hyperbench.audit(path, partitions=0).leaks)


def test_a_small_sound_dataset_passes_though_common_neighbours_win_under_paper(sound, cli):
    result = cli("audit", sound.path, "--json")
    report = json.loads(result.stdout)
    assert (result.exit_code, report["leaks"]) == (0, [])
    found = report["tasks"]["disambiguation"]["paper"]
    assert found["shortcuts"]["common neighbours"] > 0.75
    assert found["shortcuts"].pop("same partition") > 0.55
    assert found["shortcuts"] == sound.manifest.tasks["disambiguation"].protocols["paper"].shortcuts
    printed = cli("audit", sound.path, "--partitions", 0).stdout
    assert "hard: its negatives could not be matched" in printed and "What remains has no leak" in printed


def test_feature_cosine_equals_a_dense_formula(sound):
    vectors = sound.hypergraph("cut").incidence().toarray().T.astype(float) @ sound.features()
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    aps = []
    for fold in range(NUM_FOLDS):
        pairs = sound.pairs("disambiguation", "paper", fold, "test")
        scores = (vectors[pairs.left] * vectors[pairs.right]).sum(axis=1)
        aps.append(max(average_precision_score(pairs.label, sign * scores) for sign in (1, -1)))
    found = hyperbench.audit(sound.path, partitions=0).tasks["disambiguation"]["paper"]
    assert found.feature_cosine == pytest.approx(np.mean(aps))


def test_unshuffled_ids_are_caught(tmp_path, monkeypatch, cli):
    monkeypatch.setattr(shuffle, "permutation", lambda count, kind: (np.arange(count, dtype=np.int32),) * 2)
    result = cli("audit", assembled(SOURCE, tmp_path / "out").path, "--partitions", 0)
    assert result.exit_code == 1
    assert "clustering/paper: id distance scores" in result.stderr
    assert "clustering/search: id distance scores" in result.stderr
    assert "No leak" not in result.stdout


def test_degrees_that_tell_the_class_are_caught_under_search(tmp_path):
    degrees = np.arange(240) // 30 + 1
    nodes = np.repeat(np.arange(240), degrees)
    source = Source(
        hyperbench.Hypergraph.from_incidences(nodes, np.arange(len(nodes)) // 3, 240, 360), degrees
    )
    assert "clustering/search: degree distance scores" in leaks(assembled(source, tmp_path / "out").path)


def test_sorted_rows_are_caught(sound, tmp_path):
    changes = {}
    for fold in range(NUM_FOLDS):
        pairs = sound.pairs("disambiguation", "paper", fold, "test")
        order = np.argsort(pairs.label)
        changes["disambiguation", "paper", fold, "test"] = Pairs(
            pairs.left[order], pairs.right[order], pairs.label[order]
        )
    assert "disambiguation/paper: row position scores AP 1.000" in leaks(planted(sound, tmp_path, changes))


def test_easy_pairs_under_the_name_of_hard_are_caught(tmp_path):
    toy = hyperbench.download("toy")
    changes = {
        ("disambiguation", "hard", fold, "test"): toy.pairs("disambiguation", "paper", fold, "test")
        for fold in range(NUM_FOLDS)
    }
    assert "disambiguation/hard: weighted neighbours scores" in leaks(planted(toy, tmp_path, changes))


@pytest.mark.parametrize(
    ("task", "fault", "check"),
    [
        ("disambiguation", "mirror of a validation pair", "disjoint splits"),
        ("disambiguation", "validation half", "disjoint cut hyperedges"),
        ("clustering", "validation half", "disjoint classes"),
        ("clustering", "mirror of a test pair", "no repeated or mirrored pair"),
        ("clustering", "self-pair", "no self-pair"),
        ("clustering", "wrong label", "correct labels"),
    ],
)
def test_one_planted_row_is_caught(sound, tmp_path, task, fault, check):
    valid, test = (sound.pairs(task, "paper", 2, split) for split in ("valid", "test"))
    theirs, ours = np.flatnonzero(valid.label)[-1], np.flatnonzero(test.label)[-1]
    row = {
        "mirror of a validation pair": (valid.right[theirs], valid.left[theirs], 1),
        "validation half": (valid.left[theirs], test.left[ours], 0),
        "mirror of a test pair": (test.right[ours], test.left[ours], 1),
        "self-pair": (test.left[ours], test.left[ours], 1),
        "wrong label": (test.left[ours], test.right[ours], 0),
    }[fault]
    path = planted(sound, tmp_path, {(task, "paper", 2, "test"): with_row(test, *row)})
    assert f"{task}/paper: the check '{check}' fails" in leaks(path)


def test_an_id_out_of_range_is_reported_as_damage(sound, tmp_path):
    place = ("disambiguation", "paper", 0, "test")
    with pytest.raises(hyperbench.HyperbenchError, match="is damaged: it has an id outside"):
        leaks(planted(sound, tmp_path, {place: with_row(sound.pairs(*place), 10**6, 0, 0)}))
