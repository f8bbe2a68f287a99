"""`fill` and `verify` with real runs, on a small generated dataset that a temporary catalog pins."""

import json

import numpy as np
import pytest

import hyperbench
from hyperbench.api import train
from hyperbench.errors import HyperbenchError
from hyperbench.leaderboard import fill, worker
from hyperbench.leaderboard.board import Board, published_folder
from hyperbench.methods.registry import get_method, method_names

TASK = "disambiguation"
NAME = f"board-test-v1-{TASK}-random"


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
def task(archive, board, add_listing, monkeypatch):
    monkeypatch.setenv("HYPERBENCH_HOME", str(archive[1]))
    add_listing("board-test", digest=archive[0].manifest.digest)
    step = {"datasets": ["board-test"], "tasks": [TASK], "methods": ["random"], "seeds": [0, 1]}
    (board / "plan.json").write_text(json.dumps({"steps": [step]}))
    return hyperbench.load("board-test", TASK)


@pytest.fixture
def in_this_process(monkeypatch):
    def run(command, **options):
        return type("Ended", (), {"returncode": worker.main(*command[4:])})

    monkeypatch.setattr(fill, "subprocess", type("Module", (), {"run": run, "DEVNULL": None}))


def test_fill_resumes_and_verify_reproduces(task, board, cli, shown, request):
    assert cli("leaderboard", "fill", "--seed", 0).exit_code == 0
    assert shown(dataset="board-test")["not_run_yet"] == {"random": [1]}
    assert "not run yet: random (seed 1)" in cli("leaderboard", "show").stdout
    request.getfixturevalue("in_this_process")
    assert cli("leaderboard", "fill").stdout.count("seed") == 1
    assert cli("leaderboard", "fill").stdout == ""
    assert [run.seed for run in Board.open().entries[NAME].runs] == [0, 1]

    assert "reproduced" in cli("leaderboard", "verify", NAME).stdout
    assert Board.open().status(Board.open().entries[NAME]) == "self-reported"
    path = board / "entries" / f"{NAME}.json"
    assert cli("leaderboard", "verify", path, "--record").exit_code == 0
    assert Board.open().status(Board.open().entries[NAME]) == "reproduced"

    path.write_text(path.read_text().replace('"seed": 0', '"seed": 7'))
    assert "does not match" in cli("leaderboard", "verify", NAME, "--record").stderr
    assert Board.open().status(Board.open().entries[NAME]) == "self-reported"


def test_a_method_that_cannot_run_is_listed(task, cli, shown, in_this_process, monkeypatch):
    def refuse(*arguments, **options):
        raise HyperbenchError("It needs 90 GB.")

    with monkeypatch.context() as patch:
        patch.setattr(train, "train", refuse)
        assert cli("leaderboard", "fill").stdout.count("cannot run") == 1
    assert "random cannot run: It needs 90 GB." in cli("leaderboard", "show").stdout
    assert cli("leaderboard", "fill", "--dry-run").stdout == ""
    cli("leaderboard", "fill", "--retry", "--seed", 0)
    assert shown(dataset="board-test")["cannot_run"] == {}


def test_a_crash_is_not_published_as_a_reason(task, cli, shown, in_this_process, monkeypatch):
    monkeypatch.setattr(worker, "main", lambda *arguments: -9)
    outcome = cli("leaderboard", "fill")
    assert outcome.exit_code == 1 and outcome.stderr.count("status -9") == 2
    assert shown(dataset="board-test")["not_run_yet"] == {"random": [0, 1]}


def test_verify_rescores_only_the_submitted_values(task, submit, cli, tmp_path):
    ours, other = np.random.default_rng(0).normal(size=(2, task.hypergraph.num_nodes, 4))
    np.save("ours.npy", ours)
    np.save("other.npy", other)
    honest = task.evaluate(ours)
    submit("net", honest)
    name = f"board-test-v1-{TASK}-net"
    assert "not built in" in cli("leaderboard", "verify", name).stderr
    assert "SHA-256" in cli("leaderboard", "verify", name, "other.npy").stderr
    assert "rescored" in cli("leaderboard", "verify", name, "ours.npy").stdout
    submit("net", task.evaluate(other).model_copy(update={"sha256": honest.sha256}), options=["--force"])
    assert "does not match" in cli("leaderboard", "verify", name, "ours.npy").stderr


def test_the_plan_covers_every_method():
    runs = list(Board.open(published_folder()).plan.runs())
    label_free = {name for name in method_names() if get_method(name).track == "label-free"}
    assert len(set(runs)) == len(runs)
    assert {run.method for run in runs if run.dataset == "dblp"} == set(method_names())
    for dataset in ("dbis", "walmart-trips"):
        assert {run.method for run in runs if run.dataset == dataset} == label_free | {"mlp", "hgnn"}
    assert all(run.tune == (run.dataset == "dblp" and run.method not in label_free) for run in runs)
