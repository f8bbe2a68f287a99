import json
import shutil
from dataclasses import replace
from itertools import count

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import hyperbench
from hyperbench.archive import layout
from hyperbench.archive.manifest import FileRecord
from hyperbench.archive.reader import Archive
from hyperbench.evaluation import search_scores
from hyperbench.methods.registry import get_method, method_names
from hyperbench.support import files
from hyperbench.training.recipe import Trainer

BASELINES = ["mlp", "pcl-full"] + [
    name + form
    for name in ("gcn", "gat", "bgrl", "ggd", "hgnn", "unigcnii", "allset")
    for form in ("", "-part")
]
OTHERS = (
    "pcl pcl-pins pcl-pios meanpool meanpool-part tricl hypeboy tfhnn cleora random features "
    "common-neighbours weighted-neighbours propagate pcl-plus pcl-mix"
)
EMBEDDING = [name for name in method_names() if get_method(name).embeds or get_method(name).grid]
TRAINED = [name for name in method_names() if isinstance(get_method(name).compute, Trainer)]


class OneFold(hyperbench.Task):
    """So that a supervised method trains one model and not ten."""

    protocols, folds = ("paper",), range(1)


class Learnable(OneFold):
    """Trains on the test split's nodes. `toy`'s own train groups are two classes that validation lacks."""

    def search(self, split="test", *, labels=False):
        return (
            super().search("test", labels=True) if split == "train" else super().search(split, labels=labels)
        )


def quick(method, **settings):
    """Those of the settings that the method has."""
    settings = {"published": True, "width": 32, "warmup": 1, "sample": 256, "pairs": False} | settings
    return {key: value for key, value in settings.items() if key in get_method(method).config.model_fields}


def output(submission):
    """As arrays, or a dict of them."""
    if isinstance(submission, hyperbench.PairScores):
        return {**submission.scores, "search": np.asarray(submission.search)}
    return np.asarray(submission)


def test_the_command_lists_every_method(cli):
    assert len(BASELINES) == 16
    names = [method["name"] for method in json.loads(cli("methods", "--json").stdout)]
    assert names == method_names()
    assert set(names) >= {*BASELINES, *OTHERS.split()}
    assert "temperature" in cli("methods", "pcl").stdout


@pytest.fixture(scope="module")
def learnable():
    return Learnable(hyperbench.load("toy", task="clustering")._archive, "clustering")


@pytest.mark.parametrize("method", TRAINED)
def test_training_beats_the_same_encoder_untrained(learnable, method, monkeypatch):
    settings = {
        "bgrl": {"epochs": 200},  # Its target moves slowly.
        "hypeboy": {"epochs": 60},
        "pcl-plus": {"lr": 0.003, "emphasis": 0, "walk_hops": 2},  # Emphasis leaves `toy` nothing to learn.
    }.get(method.removesuffix("-part"), {} if get_method(method).track == "supervised" else {"lr": 0.003})
    settings = quick(method, **{"lr": 0.01, "epochs": 30} | settings)
    trained = learnable.validate(hyperbench.train(learnable, method, **settings))
    monkeypatch.setattr("hyperbench.training.adam.Adam.step", lambda self, lr: None)
    untrained = learnable.validate(hyperbench.train(learnable, method, **settings | {"epochs": 1}))
    assert 1 - trained < 0.95 * (1 - untrained)


@pytest.mark.parametrize("method", sorted(set(EMBEDDING) - {*TRAINED, "random"}))
def test_a_method_without_training_beats_random(learnable, method):
    ours, floor = (learnable.validate(hyperbench.train(learnable, name)) for name in (method, "random"))
    assert ours > floor + 0.05


class Blind(OneFold):
    """Fails if anything asks for a test answer."""

    def search(self, split="test", *, labels=False):
        assert split != "test" or not labels
        return super().search(split, labels=labels)

    def pairs(self, split, *fold, labels=False, **options):
        assert split != "test" or not labels
        return super().pairs(split, *fold, **options)


@pytest.fixture(scope="module")
def relabelled(toy, tmp_path_factory):
    """A copy of the task with every test pair's label flipped, and the other task's answers deleted."""
    folder = tmp_path_factory.mktemp("relabelled") / "archive"
    shutil.copytree(toy._archive.path, folder)
    listed = dict(toy._archive.manifest.files)
    for path in folder.glob("pairs/*/*-test.parquet"):
        table, name = pq.read_table(path), path.relative_to(folder).as_posix()
        pq.write_table(
            table.drop(["label"]).append_column("label", pa.array(1 - table["label"].to_numpy())), path
        )
        listed[name] = FileRecord(size=path.stat().st_size, sha256=files.sha256(path))
    (folder / (layout.LABELS if toy.needs_cut else layout.ORIGINS)).unlink()
    return Blind(Archive(folder, toy._archive.manifest.model_copy(update={"files": listed})), toy.name)


@pytest.mark.parametrize("method", EMBEDDING)
def test_output_depends_on_the_seed_and_not_on_test_labels(toy, relabelled, method):
    task, settings = OneFold(toy._archive, toy.name), quick(method, epochs=2, pairs=True, rounds=2)
    flipped = OneFold(relabelled._archive, toy.name).pairs("test", labels=True).label
    assert (task.pairs("test", labels=True).label != flipped).all()
    first, second = (
        output(hyperbench.train(each, method, seed=3, **settings)) for each in (task, relabelled)
    )
    np.testing.assert_equal(first, second)
    if method != "features" and (method != "propagate" or toy.needs_cut):  # These draw nothing.
        with pytest.raises(AssertionError):
            np.testing.assert_equal(first, output(hyperbench.train(task, method, seed=4, **settings)))


@pytest.mark.parametrize("method", ["pcl", "mlp"])
def test_tuning_reads_no_test_label(toy, relabelled, method):
    tuned = replace(get_method(method), grid={"lr": (0.01, 0.001)})
    tasks = OneFold(toy._archive, toy.name), relabelled
    np.testing.assert_equal(*(output(hyperbench.train(task, tuned, tune=True, epochs=2)) for task in tasks))


@pytest.fixture(scope="module")
def bare(learnable):
    manifest = learnable._archive.manifest.model_copy(update={"features": None})
    return Learnable(Archive(learnable._archive.path, manifest), learnable.name)


@pytest.mark.parametrize("method", sorted(set(TRAINED) - {"pcl-plus", "mlp"}))
def test_without_features_every_method_and_seed_gets_the_same_structural_columns(bare, method):
    columns, settings = hyperbench.partitions(bare, 1)[0].x.numpy(), quick(method, epochs=1)
    given, expected = (
        hyperbench.train(bare, method, seed=5, features=x, **settings) for x in (None, columns)
    )
    np.testing.assert_equal(output(given), output(expected))


def test_the_structural_columns_are_cleoras_and_a_damaged_cache_is_made_again(bare, session_home):
    expected = hyperbench.train(bare, "cleora", width=128, rounds=16, dtype="float16")
    assert np.array_equal(hyperbench.partitions(bare, 1, seed=7)[0].x, expected)
    path = next((session_home / "structure" / bare.digest).glob("*.npy"))
    with files.atomic(path) as cut_short:
        cut_short.write_bytes(path.read_bytes()[:1000])
    assert np.array_equal(hyperbench.partitions(bare, 1)[0].x, expected)


@pytest.mark.parametrize("method", ["propagate", "pcl-plus"])
def test_ours_need_no_features(bare, method):
    ours, floor = (bare.validate(hyperbench.train(bare, name)) for name in (method, "random"))
    assert ours > floor + 0.1


def test_a_supervised_network_that_only_gets_worse_is_returned_untrained(toy, monkeypatch):
    falling = count(0, -1)
    monkeypatch.setattr(search_scores, "validate", lambda task, z: next(falling))
    made = [hyperbench.train(toy, "hgnn", **quick("hgnn", epochs=epochs)) for epochs in (1, 4)]
    assert made[1].provenance.chosen["search"] == {"epochs": 0}
    np.testing.assert_equal(*map(output, made))


@pytest.mark.parametrize("method", [name for name in TRAINED if "-" not in name] + ["pcl-plus", "propagate"])
def test_the_switch_runs_no_kernel_and_gives_the_same_results(learnable, method, monkeypatch):
    settings = quick(method, epochs=2, lr=1e-4)
    fused = output(hyperbench.train(learnable, method, **settings))
    monkeypatch.setenv("HYPERBENCH_KERNELS", "0")
    monkeypatch.delattr("numba.set_num_threads")  # Which every parallel kernel needs.
    plain = output(hyperbench.train(learnable, method, **settings))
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
