"""`compare`, on made-up results."""

import csv
import io
import json
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from lxml import etree
from scipy import stats

import hyperbench
from hyperbench import HyperbenchError, Results
from hyperbench.leaderboard.side_by_side.formats import intervals

AWKWARD = r"=A&B_1 $x^$ 50% \input{z} | <b>*[#~"


@pytest.fixture
def seeds(result, provenance):
    def make(method, aps, settings=None, **changes):
        made = {"built_in": False} | ({"settings": settings} if settings else {})
        return Results(
            result(ap, provenance=provenance(method, seed, **made), **changes) for seed, ap in enumerate(aps)
        )

    return make


def by_method(*items, **options):
    return {record["method"]: record for record in hyperbench.compare(*items, **options).to_list()}


def test_one_file_of_seeds_goes_to_the_table_and_the_board(board, seeds, submit, cli):
    ours, theirs = [0.70, 0.74, 0.75], [0.60, 0.63, 0.61]
    submit("Old net", *seeds("x", theirs))
    Results([*seeds("New", ours), *seeds("New", [0.2], task="clustering")]).save("new.json")
    new, lone, old = json.loads(cli("compare", "new.json", "old-net", "--format=json").stdout)
    assert (new["ap"], new["seed_std"]) == pytest.approx((np.mean(ours), np.std(ours, ddof=1)))
    assert [(each["seeds"], each["best"]) for each in (new, lone, old)] == [(3, True), (1, False), (3, False)]
    # The made-up replicates are perfectly paired, which leaves Welch's interval.
    welch = stats.ttest_ind(ours, theirs, equal_var=False).confidence_interval()
    assert old["difference"] == pytest.approx(np.mean(ours) - np.mean(theirs))
    assert (old["difference_low"], old["difference_high"]) == pytest.approx(tuple(welch), abs=1e-5)
    assert cli("compare", "new.json", "Old net", "--format=markdown").stdout.splitlines()[:5] == [
        "| Method | papers disambiguation | papers clustering |",
        "| --- | ---: | ---: |",
        "| New | **0.730 ± 0.026** | 0.200 |",
        "| Old net | 0.613 ± 0.015 | - |",
        f"| New - Old net | +0.117 [{welch.low:+.3f}, {welch.high:+.3f}] | - |",
    ]
    assert "0.730 ± 0.026 *" in cli("compare", "new.json", "Old net").stdout
    assert cli("submit", "new.json", "--authors", "Ada").stdout.count("Wrote") == 2
    assert list(by_method("new.json", "New", "Theirs=Old net")) == ["New", "New (board)", "Theirs"]
    assert [each["task"] for each in hyperbench.compare("New", datasets="papers@1").to_list()] == [
        "disambiguation",
        "clustering",
    ]


def test_a_single_seed_on_the_board_is_as_uncertain_as_it_is_there(board, seeds, submit, shown):
    submit("Steady", *seeds("x", [0.700, 0.701, 0.702]))
    submit("Lone", *seeds("x", [0.68]))
    submit("Shaky", *seeds("x", [0.3, 0.4, 0.5]))
    there = {row["method"]: row for row in shown()["rows"]}
    assert there["Steady"]["rank"] == there["Lone"]["rank"]
    lone = by_method("Steady", "Lone")["Lone"]
    assert lone["difference_low"] < 0 < lone["difference"]
    assert lone["ci95_low"] == pytest.approx(there["Lone"]["ci95_low"])
    assert "and the seeds" in intervals(hyperbench.compare("Lone").table)


@pytest.mark.parametrize(
    ("change", "heading"), [("digest", "digest b"), ("uncut", "uncut"), ("version", "version 9")]
)
def test_unlike_scores_never_meet(board, result, submit, change, heading, capsys):
    usual, odd = result(0.5, task="clustering"), result(0.9, task="clustering").to_dict()
    if change == "version":
        odd["protocols"]["search"]["version"] = 9
    else:
        odd[change] = {"digest": "b" * 64, "uncut": True}[change]
    odd = type(usual).model_validate(odd)
    found = hyperbench.compare({"Odd": odd, "Usual": usual})
    assert [(each["best"], each["difference"]) for each in found.to_list()] == [(False, None)] * 2
    assert heading in found.markdown()
    submit("Entered", usual)
    capsys.readouterr()
    assert list(by_method({"Odd": odd}, "Entered")) == ["Odd"]
    assert "Entered is not compared" in capsys.readouterr().err


def test_only_seeds_of_one_configuration_are_averaged(board, seeds, result):
    seeds("Net", [0.5, 0.6], {"lr": 1}).save("slow.json")
    seeds("Net", [0.7], {"lr": 2}).save("fast.json")
    assert list(by_method("slow.json", "fast.json")) == ["Net (slow)", "Net (fast)"]
    assert by_method("slow.json", Path("slow.json"))["Net"]["seeds"] == 2
    assert list(by_method("lr=1=slow.json")) == ["lr=1"]
    with pytest.raises(HyperbenchError, match="differ in their settings"):
        hyperbench.compare("Net=slow.json", "Net=fast.json")
    with pytest.raises(HyperbenchError, match="one run twice"):
        hyperbench.compare([*seeds("Net", [0.5]), *seeds("Net", [0.6])])
    result(0.1).save("a.json")
    result(0.3).save("b.json")
    assert list(by_method("a.json", "b.json")) == ["a", "b"]
    assert by_method("a.json", "b.json", name="Own")["Own"]["ap"] == pytest.approx(0.2)


def test_outside_data_and_labels_are_marked(board, seeds, result, submit):
    features = {"sha256": "0" * 64, "width": 3, "source": "The language model tiny"}
    submit(None, *seeds("Net", [0.5], features=features))
    text = hyperbench.compare(
        {"Own": result(0.6, features=features | {"source": None}), "Pairs": result(0.4, kind="pair-scores")},
        "Net with other features",
    ).markdown()
    assert all(row in text for row in ("| Own† |", "| Pairs‡ |", "| Net with other features† |"))
    assert "† Outside data: Other features than the dataset's own; The language model tiny." in text


@pytest.fixture
def awkward(seeds):
    return hyperbench.compare(seeds(AWKWARD, [0.5, 0.6]), seeds("[Two]\nlines", [0.7]))


def test_names_stay_text(awkward, tmp_path):
    assert [row["method"] for row in csv.DictReader(io.StringIO(awkward.csv()))] == [
        f"'{AWKWARD}",
        "[Two] lines",
    ]
    assert r"\input{" not in awkward.latex() and "<b>" not in awkward.markdown()
    assert {line.replace(r"\|", "").count("|") for line in awkward.markdown().splitlines()[:5]} == {3}
    awkward.plot(tmp_path / "figure.svg")
    drawn = " ".join(comment.text for comment in etree.parse(tmp_path / "figure.svg").xpath("//comment()"))
    assert "$x^$" in drawn and "[Two] lines" in drawn


@pytest.mark.parametrize("name", ["table.pdf", "table.svg", "table.png"])
def test_a_plot_replaces_only_a_plot(awkward, tmp_path, name):
    path = tmp_path / name
    path.write_text("%PDF my paper")
    with pytest.raises(HyperbenchError, match="did not draw it"):
        awkward.plot(path)
    assert path.read_text() == "%PDF my paper"
    path.unlink()
    awkward.plot(path)
    awkward.plot(path)


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")
def test_the_latex_compiles(awkward, tmp_path):
    (tmp_path / "table.tex").write_text(awkward.latex(standalone=True))
    subprocess.run(["pdflatex", "-halt-on-error", "table.tex"], cwd=tmp_path, check=True, capture_output=True)
    assert "Overfull" not in (tmp_path / "table.log").read_text()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["absent.json"], "no result file"),
        (["Entred"], "Did you mean 'Entered'"),
        (["r.json", "--dataset", "paper"], "Did you mean 'papers'"),
        (["r.json", "--task", "clustering"], "None of these has a score"),
        (["r.json", "--protocol", "hard"], "no score under hard"),
        (["r.json", "Entered", "--against", "r"], "Unknown other method"),
        (["r.json", "--plot", "r.json"], "Cannot save a plot"),
        (["r.json", "--standalone"], "--format latex"),
        (["list.json"], "not a list of results"),
    ],
)
def test_mistakes_are_named(board, result, submit, cli, arguments, cause):
    submit("Entered", result(0.5))
    result(0.6, without=["hard"]).save("r.json")
    Path("list.json").write_text("[1]")
    outcome = cli("compare", *arguments)
    assert outcome.exit_code == 1 and cause in outcome.stderr
