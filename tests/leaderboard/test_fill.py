"""`fill` and `verify` with real runs, on a small generated dataset that a temporary catalog pins."""

import json
import shlex

import numpy as np
import pytest

from hyperbench.api import encode, train
from hyperbench.errors import HyperbenchError
from hyperbench.evaluation.submission import Embeddings
from hyperbench.leaderboard import fill, worker
from hyperbench.leaderboard.board import Board

TASK = "disambiguation"
NAME = f"board-test-v1-{TASK}-random"


@pytest.fixture
def in_this_process(monkeypatch):
    def run(command, **options):
        return type("Ended", (), {"returncode": worker.main(*command[4:])})

    monkeypatch.setattr(fill, "subprocess", type("Module", (), {"run": run, "DEVNULL": None}))


def test_fill_resumes_and_verify_reproduces(task, board, cli, shown, request):
    assert cli("leaderboard", "fill", "--seed", 0).exit_code == 0
    assert shown(dataset="board-test")["not_run_yet"] == {"random": [1]}
    assert "More seeds are planned: random" in cli("leaderboard", "show").stdout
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


def predate_search(path):
    """Leave what a release without search would have written."""
    entry = json.loads(path.read_text())
    for key in ("uncut", "reproduction", "features"):
        del entry[key]
    for run in entry["runs"]:
        del run["protocols"]["search"]
    path.write_text(json.dumps(entry))


def test_an_entry_without_search_is_verified_and_then_replaced(task, board, cli, shown, in_this_process):
    cli("leaderboard", "fill")
    path = board / "entries" / f"{NAME}.json"
    predate_search(path)
    assert "reproduced" in cli("leaderboard", "verify", NAME, "--record").stdout
    assert [row["status"] for row in shown(dataset="board-test")["unranked"]] == ["reproduced"]
    path.write_text(path.read_text().replace('"seed": 0', '"seed": 7'))
    assert "may have changed since" in cli("leaderboard", "verify", NAME).stderr

    assert cli("leaderboard", "fill", "--seed", 1).exit_code == 0
    table = shown(dataset="board-test")
    assert ([row["seeds"] for row in table["rows"]], table["unranked"]) == ([1], [])
    assert not any((board / "verified").iterdir())


def test_two_fills_share_the_seeds_of_one_entry(task, board, in_this_process, monkeypatch):
    def fill_all():
        opened = Board.open(board)
        return list(fill.fill(opened, fill.remaining(opened), "cpu"))

    def meanwhile(*arguments):
        monkeypatch.setattr(worker, "main", main)
        second.extend(fill_all())
        return main(*arguments)

    main, second = worker.main, []
    monkeypatch.setattr(worker, "main", meanwhile)
    (first,) = fill_all()
    assert (
        "seed 0: search AP" in first and "seed 0: left to" in second[0] and "seed 1: search AP" in second[1]
    )
    assert [run.seed for run in Board.open().entries[NAME].runs] == [0, 1]


def test_steps_have_settings_and_protocols(task, plan, cli, in_this_process):
    step = {"datasets": ["board-test"], "methods": ["random"], "settings": {"width": 4}}
    plan(
        steps=[
            step | {"protocols": ["search"]},
            step | {"protocols": ["paper"], "reproduction": True},
            step | {"methods": ["hgnn"], "settings": {"pairs": False, "epochs": 2, "width": 8}},
            step | {"methods": ["weighted-neighbours"], "settings": {}},
            step | {"methods": ["cleora"], "settings": {"widht": 4}},
        ],
        authors_figures=[
            {"dataset": "board-test", "task": TASK, "method": "random", "trained_head": [0.4, 0.6]}
        ],
    )
    assert (
        cli("leaderboard", "fill").exit_code == 1
    )  # At the misspelt setting, which no method is blamed for.
    made = Board.open()
    assert made.unrunnable == {} and len(made.entries) == 4
    ranked, paper, taught = (
        made.entries[name] for name in (NAME, f"{NAME}--reproduction", NAME[:-6] + "hgnn")
    )
    assert (list(ranked.runs[0].protocols), ranked.settings) == (["search"], {"width": 4})
    assert (list(taught.runs[0].protocols), taught.track, taught.trained_once) == (
        ["search"],
        "supervised",
        True,
    )
    heads = paper.runs[0].pairs["paper"].heads
    cells = f"| {heads['probe'].ap:.4f} | 0.500 (0.400, 0.600) | {heads['cosine'].ap:.4f} |"
    assert cells in cli("leaderboard", "show", "--format", "markdown").stdout
    for name in made.entries:
        assert "reproduced" in cli("leaderboard", "verify", name).stdout


def test_a_step_with_other_features_is_a_row_of_its_own(
    task, plan, cli, shown, provenance, in_this_process, monkeypatch
):
    made = np.random.default_rng(0).normal(size=(task.hypergraph.num_nodes, 4)).view(Embeddings)
    swapped = {"sha256": "f" * 64, "width": 4, "source": "a text model"}
    made.provenance = provenance(dataset=task.dataset, digest=task.digest, features=swapped)
    monkeypatch.setattr(encode, "encode_text", lambda *arguments, **options: made)
    step = {"datasets": ["board-test"], "methods": ["features"], "features": "text:model"}
    plan(floors=["features"], steps=[step])
    assert cli("leaderboard", "fill").exit_code == 0
    table = shown(dataset="board-test")
    (row,) = table["rows"]
    assert (row["method"], row["marks"]) == ("features with other features", ["outside data"])
    assert (row["outside_data"], table["line_to_beat"], table["not_run_yet"]) == ("a text model", None, {})
    again = cli(*shlex.split(Board.open().entries[row["entry"]].command)[1:], "--json")
    assert json.loads(again.stdout)["protocols"]["search"]["ap"] == row["ap"]
