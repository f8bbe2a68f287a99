import json
import re
import shlex
import shutil
import tomllib
from pathlib import Path

from hyperbench.leaderboard.board import Board
from hyperbench.methods.registry import get_method, method_names

ROOT = Path(__file__).parents[2]


def test_the_board_is_sound():
    board = Board.open(ROOT / "leaderboard")
    assert board.faults == [] and board.entries
    assert [name for name in board.verified if not board.verification(board.entries[name])] == []


def test_the_plan_runs_every_method_on_dblp_with_settings_that_it_has():
    board = Board.open(ROOT / "leaderboard", prefix="none")
    runs = board.planned()
    assert {run.method for run in runs if run.dataset == "dblp" and not run.reproduction} == set(
        method_names()
    )
    assert {run.dataset for run in runs} <= {listing.name for listing in board.listings if listing.digest}
    for run in runs:
        get_method(run.method).config.parse(run.settings)
        if get_method(run.method).track == "supervised" and not run.reproduction:
            assert run.settings["pairs"] is False, "Its time would be that of several trainings."


def test_a_command_spells_every_method_s_settings(result, provenance, submit, board):
    for name in method_names():
        config = get_method(name).config()
        submit(None, result(provenance=provenance(name, settings=config.model_dump(mode="json"))))
    for entry in Board.open(board).entries.values():
        words = shlex.split(entry.how_to_repeat(entry.runs[0], entry.built_in))
        given = dict(word.split("=", 1) for word in words if "=" in word)
        assert get_method(entry.built_in).config.parse(given) == get_method(entry.built_in).config()


def test_a_stored_entry_shows_its_cosine_unranked_and_uncut(tmp_path, cli):
    path = tmp_path / "entries" / "dblp-v1-clustering-pcl.json"
    path.parent.mkdir()
    entry = json.loads(Path(shutil.copy(ROOT / "tests/stored/entry-format-1.json", path)).read_text())
    cosine = []
    for paper, hard in (map(run["protocols"].get, ("paper", "hard")) for run in entry["runs"]):
        paper["heads"] = {"probe": paper["heads"]["cosine"], "cosine": paper["heads"]["probe"]}
        paper["head"], hard["shortcut"]["ap"] = "probe", 0.61
        cosine.append(paper["heads"]["cosine"]["ap"])
    path.write_text(json.dumps(entry))
    shown = cli("leaderboard", "show", "dblp", "--task", "clustering", "--json", "--leaderboard", tmp_path)
    (row,) = json.loads(shown.stdout)[0]["unranked"]
    assert (row["rank"], row["hard_ap"], row["uncut"], row["search_budget"]) == (None, None, True, None)
    assert abs(row["paper_ap"] - sum(cosine) / len(cosine)) < 1e-12


def test_the_wheel_lists_every_package_and_the_board():
    setup = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]
    found = {
        ".".join(path.parent.relative_to(folder).parts)
        for folder in (ROOT, ROOT / "builders")
        for path in folder.glob("hyperbench*/**/__init__.py")
    }
    assert set(setup["packages"]) == found | {"hyperbench.leaderboard.published"}
    assert setup["package-dir"]["hyperbench.leaderboard.published"] == "leaderboard"


def test_the_readme_shows_the_top_of_the_overall_table():
    def first_table(page):
        lines = re.search(r"(^\|.*\n)+", (ROOT / page).read_text(), re.MULTILINE)[0].splitlines()
        header, _, *rows = ([cell.strip() for cell in line.strip("|").split("|")] for line in lines)
        return header, rows

    header, rows = first_table("leaderboard/README.md")
    overall = {row[0]: dict(zip(header, row, strict=True)) for row in rows}
    header, rows = first_table("README.md")
    methods = [row[0].split("`")[1] for row in rows]
    assert methods[:4] == list(overall)[:4]
    for method, (_, mean_rank, *scores) in zip(methods, rows, strict=True):
        assert mean_rank == overall[method]["Mean rank"]
        task = ""
        for title, shown in zip(header[2:], scores, strict=True):
            task = title.partition(":")[0].lower() if ":" in title else task
            exact = overall[method][f"{title.split('`')[1]}, {task}"]
            assert shown == exact or abs(float(shown) - float(exact)) < 0.0051, (method, title)
