import json
import shutil
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import torch
from sklearn.metrics import average_precision_score

import hyperbench
from hyperbench.archive import layout
from hyperbench.archive.reader import Archive, Pairs
from hyperbench.methods.registry import get_method, method_names
from hyperbench.training.blockwise import features_or_noise
from hyperbench.training.recipe import Trainer

BASELINES = ["mlp", "pcl-full"] + [
    name + form
    for name in ("gcn", "gat", "bgrl", "ggd", "hgnn", "unigcnii", "allset")
    for form in ("", "-part")
]
OTHERS = (
    "pcl pcl-pins pcl-pios tricl hypeboy tfhnn cleora random features common-neighbours propagate pcl-plus"
)
TRAINED = [name for name in method_names() if isinstance(get_method(name).compute, Trainer)]


class OneFold(hyperbench.Task):
    """So that a supervised method trains one model and not ten."""

    protocols, folds = ("paper",), range(1)


class Learnable(OneFold):
    """Three splits of the test pairs. `toy`'s own training pairs are too few, or of other classes."""

    def pairs(self, split, *fold, **options):
        pairs = super().pairs("test", labels=True)
        rows = slice(("train", "valid", "test").index(split), None, 10)
        return Pairs(pairs.left[rows], pairs.right[rows], pairs.label[rows])


def quick(method, **settings):
    """Those of the settings that the method has."""
    settings = {"width": 32, "warmup": 1, "sample": 256} | settings
    return {key: value for key, value in settings.items() if key in get_method(method).config.model_fields}


def output(submission):
    return submission.scores if isinstance(submission, hyperbench.PairScores) else np.asarray(submission)


def score(task, submission):
    """AP on the test pairs, half of which are positive. Every test of quality goes through here."""
    pairs = task.pairs("test", labels=True)
    if isinstance(submission, hyperbench.PairScores):
        return average_precision_score(pairs.label, submission.scores["paper", 0])
    a, b = (task.nodes_of(ids).matrix() @ np.asarray(submission) for ids in (pairs.left, pairs.right))
    return average_precision_score(
        pairs.label, (a * b).sum(1) / np.sqrt((a * a).sum(1) * (b * b).sum(1) + 1e-30)
    )


def test_the_command_lists_every_method(cli):
    assert len(BASELINES) == 16
    names = [method["name"] for method in json.loads(cli("methods", "--json").stdout)]
    assert names == sorted(BASELINES + OTHERS.split())
    assert "temperature" in cli("methods", "pcl").stdout


@pytest.fixture(scope="module")
def learnable():
    return Learnable(hyperbench.load("toy", task="clustering")._archive, "clustering")


@pytest.mark.parametrize("method", TRAINED)
def test_training_beats_the_same_encoder_untrained(learnable, method, monkeypatch):
    lr = 0.01 if get_method(method).track == "supervised" else 0.001 if method == "pcl-plus" else 0.003
    settings = quick(method, lr=lr, epochs=100 if "bgrl" in method else 30)  # BGRL's target moves slowly.
    trained = score(learnable, hyperbench.train(learnable, method, **settings))
    for optimiser in (torch.optim.Adam, torch.optim.AdamW):
        monkeypatch.setattr(optimiser, "step", lambda self: None)
    untrained = score(learnable, hyperbench.train(learnable, method, **settings | {"epochs": 1}))
    assert 1 - trained < 0.95 * (1 - untrained)


@pytest.mark.parametrize("method", sorted(set(method_names()) - {*TRAINED, "random"}))
def test_a_method_without_training_beats_random(learnable, method):
    ours, floor = (score(learnable, hyperbench.train(learnable, name)) for name in (method, "random"))
    assert ours > floor + 0.05


@pytest.fixture(scope="module")
def relabelled(toy, tmp_path_factory):
    """A copy of the task with every test label flipped, and the other answers deleted."""
    folder = tmp_path_factory.mktemp("relabelled") / "archive"
    shutil.copytree(toy._archive.path, folder)
    files = dict(toy._archive.manifest.files)
    for path in folder.glob("pairs/*/*-test.parquet"):
        table, name = pq.read_table(path), path.relative_to(folder).as_posix()
        pq.write_table(
            table.drop(["label"]).append_column("label", pa.array(1 - table["label"].to_numpy())), path
        )
        files[name] = files[name].model_copy(update={"size": path.stat().st_size})
    other = next(view for view in layout.VIEWS if view != toy.spec.view)
    for name in (layout.LABELS, layout.ORIGINS, *layout.rows(other, "members")):
        (folder / name).unlink()
    return OneFold(Archive(folder, toy._archive.manifest.model_copy(update={"files": files})), toy.name)


@pytest.mark.parametrize("method", method_names())
def test_output_depends_on_the_seed_and_not_on_test_labels(toy, relabelled, method):
    task, settings = OneFold(toy._archive, toy.name), quick(method, epochs=2)
    assert (task.pairs("test", labels=True).label != relabelled.pairs("test", labels=True).label).all()
    first, second = (
        output(hyperbench.train(each, method, seed=3, **settings)) for each in (task, relabelled)
    )
    np.testing.assert_equal(first, second)
    if method not in ("features", "common-neighbours"):
        with pytest.raises(AssertionError):
            np.testing.assert_equal(first, output(hyperbench.train(task, method, seed=4, **settings)))


@pytest.mark.parametrize("method", ["pcl", "mlp"])
def test_tuning_reads_no_test_label(toy, relabelled, method):
    tuned = replace(get_method(method), grid={"lr": (0.01, 0.001)})
    tasks = OneFold(toy._archive, toy.name), relabelled
    np.testing.assert_equal(*(output(hyperbench.train(task, tuned, tune=True, epochs=2)) for task in tasks))


@pytest.mark.parametrize("method", method_names())
def test_without_features_a_method_takes_gaussian_columns_or_structure_alone(learnable, method):
    archive = Archive(
        learnable._archive.path, learnable._archive.manifest.model_copy(update={"features": None})
    )
    bare, settings = Learnable(archive, learnable.name), quick(method, epochs=2)
    assert bare.features is None
    submission = hyperbench.train(bare, method, **settings)
    if method in ("propagate", "pcl-plus"):
        assert score(bare, submission) > 0.7
        return

    class Noisy(Learnable):
        features = features_or_noise(bare, 0)

    expected = hyperbench.train(Noisy(archive, bare.name), method, **settings)
    np.testing.assert_equal(output(submission), output(expected))


@pytest.mark.parametrize("method", [name for name in TRAINED if "-" not in name] + ["pcl-plus", "propagate"])
def test_the_switch_runs_no_kernel_and_gives_the_same_results(learnable, method, monkeypatch):
    settings = quick(method, epochs=2, lr=1e-4)
    fused = output(hyperbench.train(learnable, method, **settings))
    monkeypatch.setenv("HYPERBENCH_KERNELS", "0")
    monkeypatch.delattr("numba.set_num_threads")  # Which every parallel kernel needs.
    plain = output(hyperbench.train(learnable, method, **settings))
    if isinstance(fused, dict):
        fused, plain = fused["paper", 0], plain["paper", 0]
    np.testing.assert_allclose(plain, fused, atol=1e-3 * np.abs(fused).max())


@pytest.mark.parametrize("method", ["pcl", "hgnn-part"])
def test_run_scores_both_tasks_from_the_command_line(cli, tmp_path, method):
    done = cli(
        "run",
        "toy",
        "--method",
        method,
        "--set",
        "epochs=2",
        "--set",
        "width=8",
        "--json",
        "--out",
        tmp_path / "r.json",
    )
    results = json.loads(done.stdout)
    assert [result["task"] for result in results] == ["disambiguation", "clustering"]
    assert sorted(path.name for path in tmp_path.iterdir()) == ["r-clustering.json", "r-disambiguation.json"]
    direct = hyperbench.run(hyperbench.load("toy", task="clustering"), method, epochs=2, width=8)
    assert direct.to_dict()["protocols"] == results[1]["protocols"]
