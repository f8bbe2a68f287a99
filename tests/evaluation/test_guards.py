import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp

import hyperbench
from hyperbench.errors import HyperbenchError
from hyperbench.evaluation.heads import validation_ap
from hyperbench.evaluation.row_order import agreement, co_members, source_ids

COUNT, RNG = 480, np.random.default_rng(0)
CLASSES = RNG.permutation(COUNT) % 8
SEPARABLE = np.eye(8)[CLASSES] + RNG.normal(0, 0.05, (COUNT, 8))
IDS = {
    "from-0": np.arange(COUNT),
    "from-1": np.arange(COUNT) + 1,
    "gaps": np.arange(COUNT) * 7,
    "text": np.array(sorted(f"p{number}" for number in range(COUNT))),
}


def build(folder, name, ids, features):
    members = np.argsort(CLASSES, kind="stable")
    rows = {
        "node": ids[np.r_[members, members]],
        "hyperedge": np.r_[np.arange(COUNT) // 6, 100 + np.arange(COUNT) // 10],
    }
    pd.DataFrame(rows).to_csv(folder / "incidences.csv", index=False)
    pd.DataFrame({"node": ids, "label": CLASSES}).to_csv(folder / "labels.csv", index=False)
    features.set_axis(pd.Index(ids, name="node")).sample(frac=1, random_state=0).to_csv(
        folder / "features.csv"
    )
    files = {kind: folder / f"{kind}.csv" for kind in ("labels", "features")}
    hyperbench.build("table", folder / "incidences.csv", name=name, force=True, **files)
    return hyperbench.load(name, "clustering")


@pytest.fixture(scope="module")
def own(tmp_path_factory):
    """For each kind of id, the task and the folder of the files that built it."""
    folders = {kind: tmp_path_factory.mktemp(kind) for kind in IDS}
    return {k: (build(folders[k], f"order-{k}", IDS[k], pd.DataFrame(SEPARABLE)), folders[k]) for k in IDS}


def ap(task, submission):
    return task.evaluate(submission, protocols="search").search.ap


@pytest.mark.parametrize("kind", IDS)
def test_source_order_is_refused_and_the_advice_works(own, kind):
    task = own[kind][0]
    with pytest.raises(HyperbenchError, match="rows are in the order of") as refusal:
        ap(task, SEPARABLE)
    advice = str(refusal.value).partition("into ")[2].partition(" or np.savez")[0]
    assert ap(task, eval(advice, {"np": np, "z": SEPARABLE, "ids": IDS[kind][::-1]})) == 1


def test_numbers_sorted_as_text_are_a_source_order_too(own):
    with pytest.raises(HyperbenchError, match="source ids as text"):
        ap(own["from-0"][0], SEPARABLE[np.argsort(IDS["from-0"].astype(str))])


@pytest.mark.parametrize("kind", IDS)
def test_the_file_that_built_the_dataset(own, kind):
    task, folder = own[kind]
    frame = pd.read_csv(folder / "features.csv")
    for submission in (folder / "features.csv", frame.drop(columns="node").to_numpy()):
        with pytest.raises(HyperbenchError, match="'source_id'"):
            ap(task, submission)
    assert ap(task, frame.rename(columns={"node": "source_id"})) == 1


def test_every_way_in_is_guarded(own):
    task = own["from-0"][0]
    for use in (
        task.validate,
        lambda z: validation_ap(task, z, "paper"),
        lambda z: hyperbench.load(task.dataset, "clustering", features=z),
        lambda z: hyperbench.load(task.dataset, "clustering", features=sp.csr_array(z)),
    ):
        with pytest.raises(HyperbenchError, match=r"\{'embeddings': z, 'source_id': np.arange\(0, 480\)\}"):
            use(SEPARABLE)
    given = {"embeddings": sp.csr_array(SEPARABLE), "source_id": IDS["from-0"]}
    swapped = hyperbench.load(task.dataset, "clustering", features=given).features
    np.testing.assert_allclose(swapped.toarray(), task.features, atol=1e-6)


def test_the_tasks_ids_passed_off_as_the_sources(own):
    task = own["from-0"][0]
    with pytest.raises(HyperbenchError, match="Name them 'node'"):
        ap(task, {"embeddings": task.features, "source_id": np.arange(COUNT)})


def test_rows_that_fit_neither_reading_or_both_are_scored(own, capsys):
    task = own["from-0"][0]
    assert ap(task, task.features) == 1 and "Warning" not in capsys.readouterr().err
    assert ap(task, RNG.normal(size=(COUNT, 8))) < 0.4 and "than random ones" in capsys.readouterr().err
    assert ap(task, np.hstack([task.features, SEPARABLE])) > 0.5 and "and also" in capsys.readouterr().err


@pytest.mark.parametrize(
    "draw",
    [
        lambda rng, shape: rng.normal(5, 1, shape),
        lambda rng, shape: rng.standard_cauchy(shape),
        lambda rng, shape: rng.random(shape) < 0.01,
    ],
)
def test_unrelated_rows_seldom_agree(task, draw):
    rng, pairs = np.random.default_rng(0), co_members(task, 8)
    scores = [agreement(draw(rng, (task.hypergraph.num_nodes, 8)), pairs) for _ in range(100)]
    assert max(scores) < 3.5


def test_labels_among_the_dimensions(own, tmp_path):
    task = own["text"][0]
    labels, frame = task._archive.labels(), pd.DataFrame(RNG.normal(size=(COUNT, 3))).add_prefix("d")
    words = np.array(list("abcdefgh"))[labels]
    for values in (labels, 0.5 - labels, words, pd.Categorical(words)):
        frame.assign(venue=values).to_parquet(tmp_path / "z.parquet")
        with pytest.raises(HyperbenchError, match="column 'venue'"):
            ap(task, tmp_path / "z.parquet")
    frame.assign(venue=words).to_csv(tmp_path / "z.csv", index=False)
    with pytest.raises(HyperbenchError, match="column 4"):
        ap(task, tmp_path / "z.csv")
    with pytest.raises(HyperbenchError, match=r"8 columns 3, 4, ..., 10 .* evaluate them alone"):
        ap(task, np.hstack([frame, np.eye(8)[labels]]))
    with pytest.raises(HyperbenchError, match="Among the features, the 8 columns"):
        hyperbench.load(task.dataset, "clustering", features=sp.csr_array(np.eye(8)[labels]))


def test_a_flawless_clustering_is_scored(own, capsys):
    task = own["text"][0]
    assert ap(task, np.eye(8)[7 - task._archive.labels()]) == 1
    assert "flawless" in capsys.readouterr().err


def test_a_build_refuses_labels_among_the_features(tmp_path):
    with pytest.raises(HyperbenchError, match="column 'y' holds the nodes' classes"):
        build(tmp_path, "leaky", IDS["text"], pd.DataFrame({"f": RNG.random(COUNT), "y": 3 * CLASSES}))


def test_the_audit_finds_labels_in_an_archive_that_was_built_unchecked(tmp_path, monkeypatch):
    monkeypatch.setattr("hyperbench.building.assemble.find_label_columns", lambda *_: None)
    build(tmp_path, "unchecked", IDS["text"], pd.DataFrame({"f": RNG.random(COUNT), "y": CLASSES}))
    assert "no labels among the features" in " ".join(hyperbench.audit("unchecked", partitions=0).leaks)


def test_ids_among_the_dimensions(own):
    task = own["from-0"][0]
    with pytest.raises(HyperbenchError, match=r"Column 0 .* an id and no dimension"):
        ap(task, np.column_stack([IDS["from-0"], SEPARABLE]))
    with pytest.raises(HyperbenchError, match="Column 'paper'"):
        ap(task, pd.DataFrame(task.features).assign(node=np.arange(COUNT), paper=IDS["gaps"]))


def test_another_version_is_named(tmp_path):
    first = build(tmp_path, "versioned", IDS["text"], pd.DataFrame(SEPARABLE))
    second = build(tmp_path, "versioned@2", IDS["gaps"], pd.DataFrame(SEPARABLE))
    z = hyperbench.train(first, "random")
    with pytest.raises(HyperbenchError, match=r"on versioned@1 .* not on versioned@2 .* with versioned@1"):
        ap(second, z)
    with pytest.raises(HyperbenchError, match="on another version or build of versioned"):
        ap(build(tmp_path, "versioned@1", IDS["from-1"], pd.DataFrame(SEPARABLE)), z)


def test_source_order_on_dblp(real_data):
    task = hyperbench.load("dblp", "clustering")
    z = task.features @ np.random.default_rng(0).normal(size=(task.features.shape[1], 32))
    in_source_order = z[np.argsort(np.array(source_ids(task).to_pylist(), int))]
    with pytest.raises(HyperbenchError, match=r"np.arange\(0, 41302\)"):
        task.validate(in_source_order)
    assert task.validate({"embeddings": in_source_order, "source_id": np.arange(41302)}) == task.validate(z)
