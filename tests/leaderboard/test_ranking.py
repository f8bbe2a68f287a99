import csv
import io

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


def test_placement(submit, result):
    assert placement(result()) == []
    submit("top", result(0.8))
    submit("low", result(0.7))
    assert "hard: would rank 2 of 3. The best entry is top" in placement(result(0.75))[1]
    assert "rank 1 of 3, level with top" in placement(result(0.799, noise=1))[0]
    assert placement(result(task="clustering")) == []


def test_submitted_text_stays_text(submit, result, cli):
    name = r"=A1|<b>[x](y) \input{z} 5% [red]"
    submit(name, result(), options=["--code", "https://example.org/a)(b|c", "--authors", "x;@y"])

    def show(form):
        return cli("leaderboard", "show", "--format", form).stdout

    assert name in show("table")
    assert r"[=A1\|\<b\>\[x\](y) \\input{z} 5% \[red\]](https://example.org/a%29%28b%7Cc)" in show("markdown")
    assert r"=A1\textbar{}\textless{}b\textgreater{}[x](y) \textbackslash{}input\{z\} 5\% [red]" in show(
        "latex"
    )
    row = next(csv.DictReader(io.StringIO(show("csv"))))
    assert (row["method"], row["authors"], float(row["ap"])) == (f"'{name}", "Ada, Bo; x;'@y", 0.7)


def test_a_dataset_never_built_says_so(board, cli):
    assert "never been built from its real files" in cli("leaderboard", "show", "huge").stdout
    assert "Did you mean 'papers'" in cli("leaderboard", "show", "paper").stderr
