import tomllib
from pathlib import Path

from hyperbench.leaderboard.board import Board

ROOT = Path(__file__).parents[2]


def test_the_board_is_sound():
    board = Board.open(ROOT / "leaderboard")
    assert board.faults == []
    assert board.status(board.entries["dbis-v1-disambiguation-random"]) == "reproduced"


def test_the_wheel_lists_every_package_and_the_board():
    setup = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]
    found = {
        ".".join(path.parent.relative_to(folder).parts)
        for folder in (ROOT, ROOT / "builders")
        for path in folder.glob("hyperbench*/**/__init__.py")
    }
    assert set(setup["packages"]) == found | {"hyperbench.leaderboard.published"}
    assert setup["package-dir"]["hyperbench.leaderboard.published"] == "leaderboard"
