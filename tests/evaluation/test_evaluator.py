import json
import subprocess
import sys
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from sklearn.metrics import average_precision_score, roc_auc_score

from hyperbench.archive.reader import Archive
from hyperbench.errors import HyperbenchError
from hyperbench.evaluation import vectors
from hyperbench.evaluation.heads import validation_ap
from hyperbench.evaluation.result import Result, interval
from hyperbench.evaluation.submission import Embeddings, PairScores


def dense_cosine(task, embeddings, pairs):
    vectors = embeddings.astype(float)
    if task.name == "disambiguation":
        vectors = task.hypergraph.incidence().T @ vectors
    unit = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    return (unit[pairs.left] * unit[pairs.right]).sum(axis=1)


def test_cosine_matches_a_dense_formula_and_scikit_learn(toy):
    embeddings = np.asarray(toy.features, np.float32)
    result = toy.evaluate(embeddings, head="cosine")
    assert list(result.pairs) == list(toy.protocols)
    for protocol, found in result.pairs.items():

        def expected(metric, split, protocol=protocol):
            folds = [toy.pairs(split, protocol, fold, labels=True) for fold in toy.folds]
            return [metric(pairs.label, dense_cosine(toy, embeddings, pairs)) for pairs in folds]

        assert found.folds == pytest.approx(expected(average_precision_score, "test"), abs=1e-6)
        assert found.auroc == pytest.approx(np.mean(expected(roc_auc_score, "test")), abs=1e-6)
        assert found.valid_ap == pytest.approx(np.mean(expected(average_precision_score, "valid")), abs=1e-6)
        assert found.valid_ap == validation_ap(toy, embeddings, protocol)
        assert found.ci95[0] < found.ap < found.ci95[1]
        assert found.ci95 == interval(found.replicates)
        shortcuts = toy._archive.manifest.tasks[toy.name].protocols[protocol].shortcuts
        assert found.shortcut.ap == max(shortcuts.values())


@pytest.mark.parametrize("row", [[0, 0, 0], [0.1, -0.7, 3.3]])
def test_constant_embeddings_score_a_half(toy, row):
    result = toy.evaluate(np.tile(row, (toy.hypergraph.num_nodes, 1)))
    for found in result.pairs.values():
        assert {(scores.ap, scores.auroc, scores.ci95) for scores in found.heads.values()} == {
            (0.5, 0.5, (0.5, 0.5))
        }


def test_test_labels_choose_nothing(task, embeddings, monkeypatch):
    before, read = task.evaluate(embeddings), Archive.pairs

    def flipped(archive, *key):
        pairs = read(archive, *key)
        return replace(pairs, label=1 - pairs.label) if key[-1] == "test" else pairs

    monkeypatch.setattr(Archive, "pairs", flipped)
    for protocol, after in task.evaluate(embeddings).pairs.items():
        heads = before.protocols[protocol].heads
        assert after.head == before.protocols[protocol].head == "cosine"
        assert after.ap == after.heads[after.head].ap
        assert [1 - s.auroc for s in after.heads.values()] == pytest.approx([s.auroc for s in heads.values()])


def test_the_result_depends_on_neither_threads_nor_type(task, embeddings, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    alone = task.evaluate(embeddings)
    monkeypatch.setenv("OMP_NUM_THREADS", "3")
    assert task.evaluate(np.asfortranarray(embeddings, np.float16)) == alone
    assert task.evaluate(-embeddings, head="cosine").sha256 != alone.sha256


def with_value(value):
    def change(embeddings):
        changed = embeddings.astype(float)
        changed[7, 2] = value
        return changed

    return change


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (with_value(np.nan), "NaN or infinity: nan for node 7, dimension 2"),
        (with_value(-np.inf), "NaN or infinity"),
        (with_value(1e200), "beyond"),
        (lambda x: x.astype(float) * 1e-60, "too small"),
        (lambda x: x[1:], "one row for each"),
        (lambda x: x.T, "transposed"),
        (lambda x: x[:, 0], "not nodes x dimensions"),
        (lambda x: x[:, :0], "not nodes x dimensions"),
        (lambda x: np.tile(x[:, :1], 4097), "probe takes up to"),
        (lambda x: with_value(np.inf)(x).astype(np.float16), "inf for node 7"),
        (lambda x: x * 1j, "real numbers"),
        (lambda x: None, "not NoneType"),
        (lambda x: "absent.npy", "no file"),
    ],
)
def test_bad_embeddings_are_refused(task, embeddings, change, cause):
    with pytest.raises(HyperbenchError, match=cause):
        task.evaluate(change(embeddings))


@pytest.mark.parametrize(
    "change", [{"uncut": True}, {"task": "clustering", "track": "supervised"}, {"digest": "0" * 64}]
)
def test_submissions_trained_elsewhere_are_refused(task, embeddings, scores, provenance, change):
    trained = embeddings.view(Embeddings)
    trained.provenance = provenance.model_copy(update=change)
    for submission in (trained, PairScores(scores, trained.provenance)):
        with pytest.raises(HyperbenchError, match="Train it again"):
            task.evaluate(submission)


def test_pair_scores_and_their_breakdown(task, scores):
    found = task.evaluate(PairScores(scores), breakdown=True).protocols["paper"]
    sizes, overall, small = task.hypergraph.sizes(), [], []
    for fold in task.folds:
        pairs, values = task.pairs("test", fold=fold, labels=True), scores["paper", fold]
        inside = np.minimum(sizes[pairs.left], sizes[pairs.right]) <= 7
        overall.append(average_precision_score(pairs.label, values))
        small.append(average_precision_score(pairs.label[inside], values[inside]))
    assert (found.head, found.folds) == ("scores", pytest.approx(overall))
    band = found.breakdown[0]
    assert (band.low, band.high, band.ap) == (4, 7, pytest.approx(np.mean(small)))
    assert sum(band.pairs for band in found.breakdown) == sum(len(scores["paper", f]) for f in task.folds)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda scores: scores.pop(("paper", 3)), "fold 3 are missing"),
        (lambda scores: scores.update({("paper", 5): [1]}), "unknown key"),
        (lambda scores: scores.update({("paper", 0): [1]}), "test pairs"),
        (lambda scores: scores["hard", 1].fill(np.nan), "NaN"),
        (lambda scores: scores.clear(), "no entries"),
    ],
)
def test_bad_pair_scores_are_refused(task, scores, change, cause):
    change(scores)
    with pytest.raises(HyperbenchError, match=cause):
        task.evaluate(PairScores(scores))


def test_the_command_prints_and_saves(cli, task, embeddings, tmp_path):
    np.save(tmp_path / "z.npy", embeddings)
    command = ("evaluate", "toy", tmp_path / "z.npy", "--task", task.name, "--breakdown")
    printed = json.loads(cli(*command, "--json", "--out", tmp_path / "r.json").stdout)
    assert printed == Result.load(tmp_path / "r.json").to_dict()
    assert set(printed["protocols"]["hard"]["heads"]) == {"cosine", "probe"}
    text = cli(*command).stdout
    assert all(part in text for part in ("synthetic", f"{printed['protocols']['hard']['ap']:.4f}", "4-7"))
    both = cli(*command, "--task", "clustering", "--protocol", "search").stdout
    assert both.count("queries or pairs") == both.count("95% interval") == 2

    refused = cli(*command, "--out", tmp_path / "z.npy")
    assert (refused.exit_code, refused.stdout) == (1, "")
    with pytest.raises(HyperbenchError, match="not a result"):
        Result.load(tmp_path / "z.npy")


def test_cosine_needs_no_heavy_import(task):
    code = (
        "import sys, hyperbench; task = hyperbench.load('toy', 'disambiguation');"
        "task.evaluate(task.features, head='cosine'); print({'torch', 'numba', 'sklearn'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_embeddings_larger_than_memory_are_summed_by_columns_to_the_same_result(
    task, embeddings, monkeypatch
):
    whole, widths, add_up = task.evaluate(embeddings, head="cosine"), [], vectors._add_up
    free = SimpleNamespace(available=embeddings.nbytes)
    monkeypatch.setattr(vectors.psutil, "virtual_memory", lambda: free)
    monkeypatch.setattr(vectors, "_add_up", lambda *given: (widths.append(given[1].shape[1]), add_up(*given)))
    assert task.evaluate(embeddings, head="cosine") == whole
    assert widths == [2, 2]
