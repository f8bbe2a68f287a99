import json
import shutil
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import hyperbench
from hyperbench.archive import layout
from hyperbench.archive.reader import Archive
from hyperbench.methods.registry import get_method, method_names

BASELINES = ["mlp", "pcl-full"] + [
    name + form
    for name in ("gcn", "gat", "bgrl", "ggd", "hgnn", "unigcnii", "allset")
    for form in ("", "-part")
]
OTHERS = (
    "pcl pcl-pins pcl-pios tricl hypeboy tfhnn cleora random features common-neighbours propagate pcl-plus"
)


class OneFold(hyperbench.Task):
    """So that a supervised method trains one model and not ten."""

    protocols, folds = ("paper",), range(1)


def quick(method, **settings):
    """Those of the settings that the method has."""
    settings = {"width": 32, "warmup": 1, "sample": 256} | settings
    return {key: value for key, value in settings.items() if key in get_method(method).config.model_fields}


def output(submission):
    return submission.scores if isinstance(submission, hyperbench.PairScores) else np.asarray(submission)


def paper_ap(task, submission):
    from hyperbench.support.metrics import average_precision

    pairs = task.pairs("test", labels=True)
    if isinstance(submission, hyperbench.PairScores):
        return average_precision(pairs.label, submission.scores["paper", 0])
    a, b = (task.nodes_of(ids).matrix() @ np.asarray(submission) for ids in (pairs.left, pairs.right))
    return average_precision(pairs.label, (a * b).sum(1) / np.sqrt((a * a).sum(1) * (b * b).sum(1) + 1e-30))


def test_the_command_lists_every_method(cli):
    assert len(BASELINES) == 16
    names = [method["name"] for method in json.loads(cli("methods", "--json").stdout)]
    assert names == sorted(BASELINES + OTHERS.split())
    assert "temperature" in cli("methods", "pcl").stdout


@pytest.mark.parametrize("method", sorted(set(method_names()) - {"random"}))
def test_beats_random_on_planted_data(method):
    task = OneFold(hyperbench.load("toy", task="disambiguation")._archive, "disambiguation")
    ours, floor = (hyperbench.train(task, name, **quick(name, epochs=20)) for name in (method, "random"))
    assert paper_ap(task, ours) > paper_ap(task, floor) + 0.03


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
def test_runs_without_features(toy, method):
    archive = Archive(toy._archive.path, toy._archive.manifest.model_copy(update={"features": None}))
    task = OneFold(archive, toy.name)
    assert task.features is None
    assert 0.3 < paper_ap(task, hyperbench.train(task, method, **quick(method, epochs=2))) <= 1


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
