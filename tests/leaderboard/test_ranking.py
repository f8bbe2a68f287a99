import csv
import io
import json

import click
import pytest

from hyperbench.leaderboard.ranking import placement


def places(table):
    return [(row["method"], row["rank"], row["shared_rank"]) for row in table["rows"]]


def test_ranks_follow_the_paired_interval(submit, result, shown):
    submit("a", result(0.8, noise=1))
    submit("b", result(0.797, noise=2))
    submit("c", result(0.7, noise=3))
    submit("d", result(0.699, noise=3))  # Its own interval overlaps c's, but it is worse in every replicate.
    submit("e", result(0.6, kind="pair-scores"))
    assert places(shown()) == [
        ("a", 1, True),
        ("b", 1, True),
        ("c", 3, False),
        ("d", 4, False),
        ("e", 5, False),
    ]
    assert places(shown("--track", "supervised")) == [("e", 1, False)]


def test_digests_are_never_ranked_together(submit, result, shown, add_listing):
    add_listing("papers", 2, digest="b" * 64)
    submit("net", result(0.7))
    submit("net", result(0.8, digest="b" * 64))
    assert [places(shown(dataset=f"papers@{version}")) for version in (1, 2)] == [[("net", 1, False)]] * 2
    assert placement(result(digest="c" * 64)) == []


def test_a_rank_counts_those_that_are_better_and_not_the_rows_above(submit, result, shown):
    for number, ap in enumerate((0.8, 0.791, 0.782, 0.773)):  # Only neighbours are level.
        submit(f"net {number}", result(ap, noise=number))
    assert [row["rank"] for row in shown()["rows"]] == [1, 1, 2, 3]


def test_one_seed_takes_the_spread_of_its_table(submit, result, shown):
    submit("a", result(0.8))
    submit("b", result(0.79))
    assert places(shown()) == [("a", 1, False), ("b", 2, False)]
    submit("c", result(0.38), result(0.4), result(0.42))
    assert places(shown()) == [("a", 1, True), ("b", 1, True), ("c", 3, False)]
    assert shown()["rows"][0]["ci95_low"] < 0.8 - 1.96 * 0.02


def test_unsteady_seeds_do_not_buy_a_rank(submit, result, shown, plan, cli):
    plan(core=["papers"])
    for number, (name, ap) in enumerate((("a", 0.8), ("b", 0.7), ("c", 0.6))):
        submit(name, result(ap, noise=number), result(ap + 0.001, noise=number))
    submit("wild", result(0.1), result(0.4))  # With one degree of freedom, nothing is significantly better.
    assert places(shown()) == [("a", 1, False), ("b", 2, False), ("c", 3, True), ("wild", 3, True)]
    rows = json.loads(cli("leaderboard", "show", "--overall", "--json").stdout)
    assert [row["method"] for row in rows] == ["a", "b", "c", "wild"]
    assert "would rank 3 of 5" in placement(result(0.5))[0]


def test_a_submitter_s_failed_seed_moves_no_other_interval(submit, result, provenance, shown, plan, cli):
    plan(steps=[{"datasets": ["papers"], "methods": ["pcl"], "seeds": [0, 1]}])
    submit(None, *(result(0.5 + seed / 200, provenance=provenance(seed=seed)) for seed in (0, 1)))
    submit("a", result(0.8))
    submit("b", result(0.7))

    def figures():
        return [(row["rank"], row["ci95_low"], row["ci95_high"]) for row in shown()["rows"][:3]]

    before = figures()
    submit("failed", result(0.6, noise=1), result(0.61, noise=2), result(0.02))
    assert figures() == before
    assert "pooled from pcl." in cli("leaderboard", "show", "papers").stdout


def test_a_filtered_table_says_so_and_misses_no_method_that_ran(submit, result, provenance, plan, cli):
    plan(core=["papers"], steps=[{"datasets": ["papers"], "methods": ["pcl"], "seeds": [0, 1]}])
    submit(None, result(provenance=provenance()))
    submit("taught", result(0.6), options=["--track", "supervised"])
    filters = ("--task", "disambiguation", "--track", "supervised")
    printed = cli("leaderboard", "show", *filters).stdout
    assert "Overall, disambiguation, supervised" in printed and "search, supervised" in printed
    assert "More seeds are planned: pcl." in printed and "not run yet" not in printed


@pytest.mark.parametrize("form", ["table", "markdown", "latex"])
def test_the_maintainers_notes_go_with_their_tables(submit, result, plan, cli, form):
    plan(core=["papers"], notes={"overall": "Tuned unequally.", "papers disambiguation": "It leaks."})
    submit("net", result(), result(task="clustering"))
    for options, note in ((["--overall"], "Tuned unequally."), (["papers"], "It leaks.")):
        assert cli("leaderboard", "show", *options, "--format", form).stdout.count(note) == 1


def test_an_entry_that_kept_its_first_weights_is_marked(submit, result, provenance, plan, shown, cli):
    plan(core=["papers"])
    for task, epochs in (("disambiguation", 0), ("clustering", 10)):
        made = provenance("hgnn", task=task, track="supervised", chosen={"search": {"epochs": epochs}})
        submit(None, result(task=task, provenance=made))
        assert ("untrained" in shown(task=task)["rows"][0]["marks"]) == (epochs == 0)
    assert "untrained" not in cli("leaderboard", "show", "--overall").stdout


def test_a_narrow_terminal_breaks_no_name_or_number(submit, result, plan, cli, monkeypatch):
    plan(core=["papers"])
    submit("a-rather-long-method-name", result(0.8123), result(0.7654, task="clustering"))
    wide = cli("leaderboard", "show", "papers").stdout, cli("leaderboard", "show", "--overall").stdout
    monkeypatch.setenv("TTY_COMPATIBLE", "1")
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("COLUMNS", "60")
    narrow = cli("leaderboard", "show", "papers").stdout, cli("leaderboard", "show", "--overall").stdout
    for one, split in zip(wide, map(click.unstyle, narrow), strict=True):
        rules = [line for line in split.splitlines() if "─" in line]
        assert len(rules) > one.count("─\n") and max(map(len, rules)) <= 60
        assert {word for word in one.split() if "─" not in word} <= set(split.split())


def test_what_is_not_ranked(submit, result, shown):
    old = result(0.9, task="clustering")
    old.protocols["search"] = old.search.model_copy(update={"version": 0})
    submit("old", old)
    submit("pairs", result(0.9, task="clustering", noise=1, without=["search"]))
    submit("net", result(0.7, task="clustering"), result(0.8, task="clustering", uncut=True))
    table = shown(task="clustering")
    assert [(row["entry"], row["ap"]) for row in table["rows"]] == [("papers-v1-clustering-net", 0.7)]
    assert [(row["method"], row["rank"], row["unranked"]) for row in table["unranked"]] == [
        ("net", None, "it saw the uncut hypergraph"),
        ("old", None, "it was scored by version 0 of search, not 1"),
        ("pairs", None, "it has no search score"),
    ]
    by_pairs = shown("--protocol", "paper", task="clustering")["rows"]
    assert [(row["ap"], row["rank"]) for row in by_pairs] == [
        (0.9, None),
        (0.9, None),
        (0.8, None),
        (0.7, None),
    ]


def test_overall_places_a_missing_table_last(submit, result, plan, add_listing, cli):
    add_listing("hotels", digest="b" * 64, counts={"num_classes": 0})
    add_listing("minor", digest="c" * 64)
    plan(core=["papers", "hotels"])
    submit("a", result(0.8), result(0.5, task="clustering"), result(0.3, digest="b" * 64))
    submit("b", result(0.7), result(0.6, task="clustering"))
    submit("c", result(0.9), result(0.9, digest="c" * 64))
    rows = json.loads(cli("leaderboard", "show", "--overall", "--json").stdout)
    assert [(row["method"], row["tables"], row["hotels_disambiguation_ap"]) for row in rows] == [
        ("a", 3, 0.3),
        ("b", 2, None),
        ("c", 1, None),
    ]
    assert [row["mean_rank"] for row in rows] == pytest.approx(
        [(2 + 2 + 1) / 3, (3 + 1 + 2) / 3, (1 + 3 + 2) / 3]
    )
    assert "hotels@1, clustering" not in cli("leaderboard", "show").stdout


def test_the_best_floor_is_the_line_to_beat(submit, result, provenance, plan, shown):
    plan(floors=["random", "features"], ours=["propagate"])
    for method, ap in (("random", 0.1), ("features", 0.5), ("pcl", 0.4), ("propagate", 0.7)):
        submit(None, result(ap, provenance=provenance(method)))
    assert shown("--track", "supervised")["line_to_beat"] == {"method": "features", "ap": 0.5}
    assert [row["marks"] for row in shown()["rows"]] == [["ours"], ["floor"], ["reimplemented"], ["floor"]]
    assert "line to beat is features, with AP 0.5000" in placement(result())[0]


@pytest.mark.parametrize("kind", ["embeddings", "rankings", "pair-scores"])
def test_placement(submit, result, kind):
    assert placement(result()) == []
    submit("top", result(0.8))
    submit("low", result(0.7))
    assert "would rank 2 of 3. The best entry is top" in placement(result(0.75, kind=kind))[0]
    assert "rank 1 of 3, level with top" in placement(result(0.799, noise=1, kind=kind))[0]
    assert "would not be ranked" in placement(result(without=["search"], kind=kind))[0]
    assert placement(result(task="clustering")) == []


def test_submitted_text_stays_text(submit, result, cli):
    name = r"=A1|<b>[x](y) \input{z} 5% [red]"
    submit(name, result(), options=["--code", "https://example.org/a)(b|c", "--authors", "x;@y"])

    def show(form):
        return cli("leaderboard", "show", "--format", form).stdout

    assert name in show("table")
    assert r"[=A1\|\<b\>\[x\](y) \\input{z} 5% \[red\]](https://example.org/a%29%28b%7Cc)" in show("markdown")
    assert r"=A1\textbar{}\textless{}b\textgreater{}{[}x](y) \textbackslash{}input\{z\} 5\% {[}red]" in show(
        "latex"
    )
    row = next(csv.DictReader(io.StringIO(show("csv"))))
    assert (row["method"], row["authors"], float(row["ap"])) == (f"'{name}", "Ada, Bo; x;'@y", 0.7)


def test_a_dataset_never_built_says_so(board, cli):
    assert "never built from the real files: huge@1" in cli("leaderboard", "show", "huge").stdout
    assert "Did you mean 'papers'" in cli("leaderboard", "show", "paper").stderr


def test_a_training_time_is_of_one_machine(submit, result, provenance, shown):
    runs = [(10, "A CPU"), (3, "A CPU"), (90, "A slower CPU"), (4, "A CPU"), (80, "A slower CPU")]
    results = [
        result(0.7 + seed / 100, provenance=provenance(seed=seed, seconds=seconds, hardware=hardware))
        for seed, (seconds, hardware) in enumerate(runs)
    ]
    submit(None, *results)
    assert shown()["rows"][0]["seconds"] == 4
