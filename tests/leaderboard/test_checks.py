import json
import shutil
from functools import reduce
from operator import getitem

import pytest

from hyperbench.leaderboard import checks
from hyperbench.leaderboard.board import Board

HARD, SEARCH = (("runs", 0, "protocols", name) for name in ("hard", "search"))


@pytest.fixture
def path(submit, result, board):
    submit("net", result())
    return board / "entries/papers-v1-disambiguation-net.json"


def edit(path, changes):
    entry = json.loads(path.read_text())
    for (*parents, key), value in changes.items():
        reduce(getitem, parents, entry)[key] = value
    path.write_text(json.dumps(entry))


def award(board, path):
    fingerprint = Board.open(board).entries[path.stem].fingerprint
    record = {"fingerprint": fingerprint, "status": "reproduced", "difference": 0, "day": "2025-01-01"}
    (board / "verified").mkdir()
    (board / "verified" / path.name).write_text(json.dumps(record | {"hardware": "A CPU"}))


def everywhere(**fields):
    return {
        (*place, key): value for place in (HARD, (*HARD, "heads", "cosine")) for key, value in fields.items()
    }


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({(*HARD, "ap"): 0.9}, "not those of the cosine head"),
        (everywhere(ap=0.7001), "does not follow from its folds"),
        (everywhere(ap=0.8, folds=[0.78, 0.79, 0.8, 0.81, 0.82]), "do not lie around"),
        (everywhere(ci95=[0.699, 0.701]), "does not follow from the replicates"),
        ({(*HARD, "head"): "probe"}, "not those of the probe head"),
        ({(*HARD, "head"): "mine"}, "heads are not those"),
        ({(*SEARCH, "ap"): 0.9}, "Under search, the replicates do not lie around"),
        ({(*SEARCH, "ci95"): [0.699, 0.701]}, "Under search, the interval"),
        ({("track",): "supervised"}, "search alone"),
        ({("kind",): "rankings"}, "Rankings score no pairs"),
        ({("features",): {"sha256": "0", "width": 2}}, "outside data"),
        ({("uncut",): True}, "--uncut.json"),
        ({(*HARD, "folds"): [0.7] * 4}, "at least 5 items"),
        ({(*HARD, "replicates"): [0.7]}, "at least 256 items"),
        ({(*HARD, "ap"): float("nan")}, "hard.pairs.ap"),
        ({(*HARD, "ap"): "0.7"}, "hard.pairs.ap"),
        ({("settings",): {"lr": float("nan")}}, "settings.lr"),
        ({("digest",): "b" * 64}, "is not that of papers@1"),
        ({("version",): 2}, "not in the catalog"),
        ({("status",): "reproduced"}, "cannot award itself"),
        ({("code_url",): "javascript:alert(1)"}, "http(s)"),
        ({("method",): "other"}, "Its name must be"),
        ({("method",): "net\u202e"}, "visible text"),
        ({("runs",): []}, "at least 1 item"),
        ({("description",): "x" * 300_000}, "size limit"),
        ({("a\n::key",): 1}, "a?::key"),
    ],
)
def test_check_refuses(path, cli, shown, changes, message):
    edit(path, changes)
    outcome = cli("leaderboard", "check")
    assert outcome.exit_code == 1 and message in outcome.stderr and path.name in outcome.stderr
    assert shown()["rows"] == []
    assert cli("leaderboard", "build").exit_code == 1


@pytest.mark.parametrize("content", [b"", b"{", b"[]", b"\xff\xfe{}", b"[" * 100_000], ids=range(5))
def test_check_refuses_what_is_no_entry(path, cli, content):
    path.write_bytes(content)
    assert path.name in cli("leaderboard", "check").stderr


def test_a_renamed_copy_is_a_duplicate(path, cli):
    edit(shutil.copy(path, path.with_stem(f"{path.stem}-2")), {("method",): "net 2"})
    assert "duplicate" in cli("leaderboard", "check").stderr


def test_an_entry_is_held_against_those_with_its_values_only(submit, result, board, monkeypatch):
    """Otherwise the cost of `check` grows with the square of the entries."""
    for number in range(4):
        submit(f"net {number}", result(noise=number))
    met = []
    monkeypatch.setattr(checks, "rival_faults", lambda entry, rivals: met.extend(rivals) or ())
    assert len(Board.open(board).entries) == 4 and met == []


def test_a_status_survives_an_editor_but_not_an_edit(path, board, shown):
    award(board, path)
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    assert shown()["rows"][0]["status"] == "reproduced"
    path.write_bytes(path.read_bytes()[3:])
    edit(path, {("authors",): ["Cy"]})
    assert shown()["rows"][0]["status"] == "self-reported"


def test_a_pull_request_cannot_bring_its_own_status(path, board, cli, submit, result, tmp_path):
    base = shutil.copytree(board, tmp_path / "base")
    submit("newcomer", result(0.8))
    assert cli("leaderboard", "check", "--base", base).exit_code == 0
    award(board, path)
    assert "Only a maintainer" in cli("leaderboard", "check", "--base", base).stderr


def test_a_pull_request_cannot_replace_a_planned_entry(
    board, cli, submit, result, provenance, plan, tmp_path
):
    plan(steps=[{"datasets": ["papers"], "methods": ["pcl"]}])
    submit(None, result(provenance=provenance()))
    base, lucky = shutil.copytree(board, tmp_path / "base"), result(0.8, provenance=provenance(seed=7))
    assert "--force" not in submit(None, lucky, succeeds=False).stderr
    submit(None, lucky, options=["--force"])
    assert "Only a maintainer" in cli("leaderboard", "check", "--base", base).stderr
