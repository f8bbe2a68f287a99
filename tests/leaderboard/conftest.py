"""Temporary boards over a catalog of made-up datasets. No score here is a measurement."""

import hashlib
import json

import numpy as np
import pytest

import hyperbench
from hyperbench.datasets import catalog
from hyperbench.evaluation.result import NUM_REPLICATES, Result, interval
from hyperbench.evaluation.submission import Provenance
from hyperbench.leaderboard import board as board_module
from hyperbench.tasks.search import VERSION


def made_up_result(ap=0.7, *, noise=0, task="disambiguation", kind="embeddings", dataset="papers", **changes):
    """Results with the same `noise` have perfectly paired replicates."""
    draws = np.random.default_rng(noise).normal(0, 0.005, NUM_REPLICATES)
    replicates = (ap + draws - draws.mean()).round(7).tolist()
    folds = [ap - 0.02, ap - 0.01, ap, ap + 0.01, ap + 0.02]
    scores = {"ap": ap, "auroc": ap, "ci95": interval(replicates), "folds": folds, "fold_auroc": folds}
    scores |= {"fold_std": np.std(folds, ddof=1), "valid_ap": 0.8 if kind == "embeddings" else None}
    heads = (
        {"cosine": scores, "probe": scores | {"valid_ap": 0.6}}
        if kind == "embeddings"
        else {"scores": scores}
    )
    protocol = scores | {"head": next(iter(heads)), "heads": heads, "replicates": replicates}
    protocol["shortcut"] = {"name": "jaccard", "ap": 0.56}
    fields = {"dataset": dataset, "digest": "a" * 64, "synthetic": False, "task": task, "kind": kind}
    search = {key: protocol[key] for key in ("ap", "ci95", "valid_ap", "replicates")}
    search |= {"version": VERSION, "chance": 0.01, "top": {"hits@1": ap}, "queries": 50, "candidates": 100}
    protocols = {"search": search} | ({} if kind == "rankings" else {"paper": protocol, "hard": protocol})
    for name in changes.pop("without", ()):
        del protocols[name]
    fields |= {"dimensions": 8, "provenance": None, "uncut": False, "protocols": protocols}
    fields["sha256"] = hashlib.sha256(repr((ap, noise, task, kind)).encode()).hexdigest()
    return Result.model_validate(fields | changes)


def made_up_provenance(method="pcl", seed=0, **changes):
    fields = {
        "dataset": "papers",
        "digest": "a" * 64,
        "task": "disambiguation",
        "method": method,
        "seed": seed,
    }
    fields |= {"track": "label-free", "settings": {"epochs": 25}, "built_in": True}
    return Provenance(**fields | {"seconds": 3, "peak_memory": 9, "hardware": "A CPU"} | changes)


@pytest.fixture
def provenance():
    return made_up_provenance


@pytest.fixture
def result():
    return made_up_result


@pytest.fixture
def add_listing(tmp_path, monkeypatch):
    monkeypatch.setattr(catalog, "FOLDER", tmp_path / "recipes")
    catalog.FOLDER.mkdir()

    def add(name, version=1, **fields):
        listing = {"name": name, "version": version, "summary": "Made up", "builder": "table", **fields}
        catalog.recipe_path(name, version).write_text(json.dumps(listing))

    return add


@pytest.fixture
def board(tmp_path, monkeypatch, add_listing):
    """The folder of an empty board in the working folder, with nothing published."""
    terms = {"licence": "CC-BY-4.0", "credit": "Ada", "url": "https://example.org/papers"}
    add_listing("papers", digest="a" * 64, terms=terms, counts={"num_nodes": 12345, "num_hyperedges": 678})
    add_listing("huge")
    monkeypatch.setattr(board_module, "published_folder", lambda: tmp_path / "published")
    monkeypatch.chdir(tmp_path)
    (tmp_path / "leaderboard" / "entries").mkdir(parents=True)
    return tmp_path / "leaderboard"


@pytest.fixture
def plan(board):
    return lambda **fields: (board / "plan.json").write_text(json.dumps(fields))


@pytest.fixture(scope="session")
def archive(session_home, tmp_path_factory):
    folder = tmp_path_factory.mktemp("incidences")
    members = np.random.default_rng(0).integers(0, 300, (60, 14))
    rows = (f"{node},{hyperedge}" for hyperedge, nodes in enumerate(members) for node in nodes)
    (folder / "table.csv").write_text("\n".join(["node,hyperedge", *rows]))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HYPERBENCH_HOME", str(folder))
        return hyperbench.build("table", folder / "table.csv", name="board-test"), folder


@pytest.fixture
def task(archive, plan, add_listing, monkeypatch):
    """For real runs: a small generated dataset that the temporary catalog pins."""
    monkeypatch.setenv("HYPERBENCH_HOME", str(archive[1]))
    add_listing("board-test", digest=archive[0].manifest.digest, counts={"num_classes": 0})
    plan(steps=[{"datasets": ["board-test"], "methods": ["random"], "seeds": [0, 1]}])
    return hyperbench.load("board-test", "disambiguation")


@pytest.fixture
def submit(board, cli, tmp_path):
    """`hyperbench submit` on results, under a method's name."""

    def run(method, *results, options=(), succeeds=True):
        paths = [tmp_path / f"result-{index}.json" for index in range(len(results))]
        for path, each in zip(paths, results, strict=True):
            each.save(path)
        outcome = cli(
            "submit", *paths, *(["--method", method] if method else []), "--authors", "Ada, Bo", *options
        )
        assert (outcome.exit_code == 0) == succeeds, outcome.output
        return outcome

    return run


@pytest.fixture
def shown(cli):
    """One table of `leaderboard show --json`."""

    def show(*options, dataset="papers", task="disambiguation"):
        outcome = cli("leaderboard", "show", dataset, "--task", task, "--json", *options)
        return json.loads(outcome.stdout)[0]

    return show
