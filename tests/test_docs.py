"""The `python` and `sh` blocks of each page run, in order, in an empty folder. `bash` blocks need real data.

The commands of other blocks need raw dumps or take hours, so only their names and options are checked.
"""

import os
import pkgutil
import re
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import hyperbench

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])


def blocks(page, languages):
    """The language and the code of each of the page's blocks of these languages."""
    return re.findall(rf"^```({languages})\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def commands(page, languages):
    """The arguments of each `hyperbench` command in those blocks."""
    text = "".join(code for _, code in blocks(page, languages)).replace("\\\n", "")
    lines = re.findall(r"(?:^|-m )hyperbench (.*)", text, re.MULTILINE)
    return [shlex.split(line, comments=True) for line in lines]


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python|sh")], ids=lambda p: p.name)
def test_examples_run(page, tmp_path, monkeypatch, empty_home):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    namespace = {"__name__": "__main__"}
    for language, code in blocks(page, "python|sh"):
        if language == "python":
            exec(compile(code, page.name, "exec"), namespace)
        else:
            done = subprocess.run(["bash", "-euc", code], capture_output=True, text=True)
            assert done.returncode == 0, f"{code}\n{done.stderr}"


def test_the_leaderboard_page_leads_from_embeddings_to_a_rescored_row(real_data, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    count = hyperbench.load("dblp", task="disambiguation").hypergraph.num_nodes
    for seed in (0, 1):
        np.save(f"disambiguation-{seed}.npy", np.random.default_rng(seed).normal(size=(count, 4)))
    outputs = []
    for arguments in (each for page in PAGES for each in commands(page, "bash")):
        outcome = cli(*arguments)
        assert outcome.exit_code == 0, outcome.output
        outputs.append(outcome.stdout)
    assert "propagate: reproduced" in outputs[-1]
    assert "My net" in Path("site/index.html").read_text()
    assert re.search(r"My net.*rescored", cli("leaderboard", "show", "dblp").stdout)


@pytest.mark.parametrize(
    "arguments", [each for page in PAGES for each in commands(page, "text|console")], ids=" ".join
)
def test_other_commands_and_their_options_exist(arguments, cli):
    assert cli(*arguments, "--help").exit_code == 0
    assert cli(*arguments, "--no-such-option", "--help").exit_code != 0


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_api_reference_names_all_that_is_public_and_nothing_else():
    text = (ROOT / "docs" / "api.md").read_text()
    assert [name for name in hyperbench.__all__ if not re.search(rf"[`.]{name}\b", text)] == []
    for name in re.findall(r"`((?:\w+\.){2}\w+)`", text.partition("## Further in")[2]):
        assert callable(pkgutil.resolve_name(f"hyperbench.{name}"))
