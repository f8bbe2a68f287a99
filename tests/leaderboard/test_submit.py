import json

import pytest

FEATURES = {"sha256": "f" * 64, "width": 4}


def test_seeds_become_one_entry_and_tasks_two(submit, result, board, cli, shown):
    options = ["--code", "https://example.org/x", "--seconds", 12, "--peak-memory", 1.5, "--set", "lr=0.1"]
    outcome = submit("My Net+", result(0.7), result(0.8), result(task="clustering"), options=options)
    assert "gh pr create" in outcome.stdout
    names = sorted(path.name for path in (board / "entries").iterdir())
    assert names == ["papers-v1-clustering-my-net-plus.json", "papers-v1-disambiguation-my-net-plus.json"]
    assert cli("leaderboard", "check").exit_code == 0
    (row,) = shown()["rows"]
    assert (row["ap"], row["seed_std"]) == pytest.approx((0.75, 0.0707107))
    assert (row["seeds"], row["authors"], row["status"]) == (2, ["Ada", "Bo"], "self-reported")
    assert (row["seconds"], row["peak_memory"]) == (12, 1_500_000_000)


def test_a_built_in_run_describes_itself(submit, result, provenance, board):
    tuned = [
        provenance(seed=seed, budget=8, settings={"epochs": 25, "lr": lr}, search={"lr": [1, 2]})
        for seed, lr in ((0, 1), (1, 2))
    ]
    submit(None, result(0.7, provenance=tuned[0]), result(0.71, provenance=tuned[1]))
    entry = json.loads((board / "entries/papers-v1-disambiguation-pcl.json").read_text())
    assert (entry["built_in"], entry["settings"], entry["search_budget"]) == ("pcl", {"epochs": 25}, 9)
    assert [(run["seed"], run["chosen"]["all folds"]["lr"]) for run in entry["runs"]] == [(0, 1), (1, 2)]


def test_never_overwrites_unless_told(submit, result, shown):
    submit("net", result(0.7))
    assert "--force" in submit("Net", result(0.8), succeeds=False).stderr
    assert shown()["rows"][0]["ap"] == 0.7
    assert "replaces an entry by Ada, Bo" in submit("Net", result(0.8), options=["--force"]).stdout
    assert shown()["rows"][0]["ap"] == 0.8


def test_only_a_plain_run_takes_a_built_in_name(submit, result, provenance, board, shown):
    mine = result(provenance=provenance(built_in=False))
    swapped = result(0.8, provenance=provenance(), features=FEATURES | {"source": "a text model"})
    for name, each in ((None, mine), ("pcl", swapped), ("PCL", result())):
        assert "not a plain run" in submit(name, each, options=["--force"], succeeds=False).stderr
    submit("my pcl", mine)
    submit(None, swapped)
    submit(None, result(0.6, provenance=provenance(built_in=None)))
    assert [(row["method"], row["marks"], row["outside_data"]) for row in shown()["rows"]] == [
        ("pcl with other features", ["outside data"], "a text model"),
        ("my pcl", [], None),
        ("pcl", ["reimplemented"], None),
    ]


def test_each_kind_ranks_and_supervised_embeddings_keep_search_only(submit, result, shown):
    submit("lists", result(0.8, kind="rankings"))
    submit("taught", result(0.7), options=["--track", "supervised"])
    submit("folds", result(0.6, kind="pair-scores"))
    assert "not ranked" in submit("pairs", result(0.9, kind="pair-scores", without=["search"])).stdout
    assert [
        (row["method"], row["track"], row["paper_ap"], row["trained_once"]) for row in shown()["rows"]
    ] == [
        ("lists", "label-free", None, True),
        ("taught", "supervised", None, True),
        ("folds", "supervised", 0.6, False),
    ]


@pytest.mark.parametrize("options", [["--seed", 5, 3], ["--seed", 5, "--seed", 3]])
def test_seeds_follow_the_results(submit, result, board, options):
    submit("net", result(0.7), result(0.8), options=options)
    runs = json.loads((board / "entries/papers-v1-disambiguation-net.json").read_text())["runs"]
    assert [(run["seed"], run["protocols"]["search"]["ap"]) for run in runs] == [(5, 0.7), (3, 0.8)]


@pytest.mark.parametrize(
    ("values", "names"),
    [
        (["A. Kim, D. Lee"], ["A. Kim", "D. Lee"]),
        (["Kim, A.; Lee, D."], ["Kim, A.", "Lee, D."]),
        (["Kim, A. and Lee, D."], ["Kim, A.", "Lee, D."]),
        (["Müller, José", "李, 明"], ["Müller, José", "李, 明"]),
        (["Research and Development"], ["Research and Development"]),
    ],
)
def test_names_may_hold_commas(board, result, cli, shown, values, names):
    result().save("r.json")
    cli("submit", "r.json", "--method", "net", *(word for value in values for word in ("--authors", value)))
    assert shown()["rows"][0]["authors"] == names


@pytest.mark.parametrize(
    ("results", "options", "message"),
    [
        ([{"synthetic": True}], [], "synthetic"),
        ([{"dataset": "mine", "digest": "b" * 64}], [], "not in the catalog"),
        ([{"digest": "b" * 64}], [], "download papers@1 --force"),
        ([{}, {}], [], "duplicate"),
        ([{}, {}], ["--seed", 0, 1], "draws nothing at random"),
        ([{}, {"noise": 1, "blind_to_cut": True}], [], "--never-saw-uncut"),
        ([{}, {"kind": "pair-scores"}], [], "embeddings and pair-scores"),
        ([{}], ["--seed", 1, "--seed", 2], "one for each"),
        ([{}], ["--code", "ftp://example.org"], "http(s)"),
        ([{}] * 3, ["--seed", 1, 2, "--seed", 3], "order of the seeds"),
        ([{"without": ["search"]}], ["--track", "supervised"], "under search alone"),
        ([{}, {"noise": 1, "without": ["hard"]}], [], "same protocols"),
        ([{"features": FEATURES}], [], "--outside-data"),
        ([{"provenance": {"budget": 8}}], ["--search-budget", 1], "budget of 8"),
        (
            [{"provenance": {"built_in": False, "track": "supervised"}}],
            ["--track", "label-free"],
            "own track",
        ),
        ([{}], ["--description", "two\nlines"], "one line"),
        ([{}], ["--seconds", "nan"], "seconds"),
        ([{}], ["--peak-memory", "nan"], "peak_memory"),
        ([{"provenance": {}}] * 2, [], "same seed"),
        (
            [{"provenance": {}}, {"provenance": {"seed": 1, "settings": {}}}],
            [],
            "differ in their settings",
        ),
        ([{"provenance": {}}], ["--set", "epochs=1"], "record their own settings"),
        ([{"task": "clustering"}, {}, {}], [], "duplicate"),
    ],
)
def test_refusals_write_nothing(submit, result, provenance, board, results, options, message):
    results = [
        each | {"provenance": provenance(**each["provenance"])} if "provenance" in each else each
        for each in results
    ]
    outcome = submit("net", *(result(**changes) for changes in results), options=options, succeeds=False)
    assert message in outcome.stderr and not any((board / "entries").iterdir())


def test_the_probe_may_be_left_out_but_not_the_cosine(submit, result):
    for head in ("cosine", "probe"):
        picked = result()
        for scores in picked.pairs.values():
            del scores.heads[head]
        outcome = submit("net", picked, succeeds=head == "probe")
        assert ("without --head" in outcome.stderr) == (head == "cosine")


def test_an_unpinned_dataset_is_told_how_to_pin(submit, result, cli, add_listing):
    assert "hyperbench pin huge" in submit("net", result(dataset="huge", digest="c" * 64)).stdout
    assert "hyperbench pin huge" in cli("leaderboard", "check").stderr
    add_listing("huge", digest="c" * 64)
    assert cli("leaderboard", "check").exit_code == 0


def test_outside_a_checkout_own_entries_join_the_published_ones(submit, result, shown, cli, tmp_path):
    submit("theirs", result(0.8), options=["--leaderboard", tmp_path / "published"])
    submit("mine", result(0.7))
    assert [row["method"] for row in shown()["rows"]] == ["theirs", "mine"]
    assert [row["method"] for row in shown("--leaderboard", "leaderboard")["rows"]] == ["mine"]
    assert "leaderboard: 1. Shipped with the package: 1." in cli("leaderboard", "check").stderr
    assert "has no entries/" in cli("leaderboard", "check", "--leaderboard", ".").stderr


def test_it_says_where_the_entry_stands(submit, result):
    submit("top", result(0.9))
    printed = submit("My net", result(0.7), result(0.702, noise=1)).stdout
    assert "AP 0.7010 (0.6" in printed and "rank 2 of 2" in printed and "#method=my-net" in printed


def test_recorded_seeds_may_all_give_the_same_values(submit, result, provenance, shown):
    def seeds(*aps):
        return [
            result(ap, provenance=provenance("mine", seed, built_in=False)) for seed, ap in enumerate(aps)
        ]

    assert "duplicate" in submit(None, *seeds(0.7, 0.7, 0.6), succeeds=False).stderr
    submit(None, *seeds(0.7, 0.7, 0.7))
    assert (shown()["rows"][0]["seeds"], shown()["rows"][0]["seed_std"]) == (3, 0)
