"""The script of the pull request workflow, on repositories in a temporary folder."""

import os
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
SCRIPT = textwrap.dedent((ROOT / ".github/workflows/leaderboard-check.yml").read_text().split("run: |\n")[1])
OLD, NEW = (
    f"leaderboard/entries/{path.name}" for path in sorted(ROOT.glob("leaderboard/entries/*.json"))[:2]
)
STATUS = NEW.replace("entries", "verified")
SOURCES = {STATUS: "tests/stored/verification-format-1.json"}

pytestmark = pytest.mark.skipif(not shutil.which("git"), reason="git is not on PATH")


def git(folder, *arguments):
    identity = ["-c", "user.name=Ada", "-c", "user.email=ada@example.org", "-c", "commit.gpgsign=false"]
    subprocess.run(["git", *identity, *arguments], cwd=folder, check=True, capture_output=True)


def commit(repository, names):
    for name in names:
        (repository / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / SOURCES.get(name, name), repository / name)
    git(repository, "add", ".")
    git(repository, "commit", "-m", "Add files")


@pytest.mark.parametrize(
    ("proposed", "from_fork", "status", "message"),
    [
        ([NEW], "true", 0, "Entries checked: 2."),
        ([NEW, STATUS], "true", 1, "Only a maintainer"),
        ([NEW, STATUS], "false", 0, "Entries checked: 2."),
    ],
)
def test_only_the_board_arrives_and_a_fork_awards_no_status(tmp_path, proposed, from_fork, status, message):
    origin, runner = tmp_path / "origin", tmp_path / "runner"
    git(tmp_path, "init", origin)
    commit(origin, [OLD])
    git(tmp_path, "clone", origin, runner)
    commit(origin, [*proposed, "pyproject.toml"])
    git(origin, "update-ref", "refs/pull/7/head", "HEAD")

    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    variables = {"PATH": path, "NUMBER": "7", "FROM_FORK": from_fork, "RUNNER_TEMP": str(tmp_path)}
    done = subprocess.run(
        ["bash", "-ec", SCRIPT], cwd=runner, env=os.environ | variables, capture_output=True, text=True
    )
    assert done.returncode == status and message in done.stdout + done.stderr
    assert not (runner / "pyproject.toml").exists()
