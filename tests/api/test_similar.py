import json

import pytest

import hyperbench
from hyperbench.errors import HyperbenchError

FRUIT, TOOLS = ["apple", "pear", "plum", "fig"], ["saw", "nail", "axe", "glue"]
BASKETS = [[item for item in kind if item != gone] for kind in (FRUIT, TOOLS) for gone in kind]
BASKETS += [["fig", "glue"], ["alone"]]
# One author under two names, with the same co-authors.
AUTHORS = {"ann": [1, 2], "a. n.": [3, 4], "bo": [1, 3], "cy": [2, 4, 5], "di": [5, 6], "ed": [7]}


@pytest.mark.parametrize(("given", "kind"), [(["apple"], FRUIT), (["saw", "nail"], TOOLS)])
def test_the_nodes_of_the_same_kind_come_first(given, kind):
    found = hyperbench.similar(BASKETS, *given)
    assert set(found["source_id"][: 4 - len(given)]) == set(kind) - set(given)
    assert set(found["source_id"]) == {*FRUIT, *TOOLS} - set(given)
    assert found["score"].is_monotonic_decreasing


def test_three_baskets():
    found = hyperbench.similar([["a", "b"], ["b", "c"], ["c", "d"]], "a")
    assert found["source_id"][0] == "b"


def test_within_a_small_component_the_closest_companion_comes_first():
    baskets = [["a", "z"], ["a", "z", "m"], ["m", "b"], ["x", "y"]]
    assert hyperbench.similar(baskets, "a", top=3)["source_id"].tolist() == ["z", "m", "b"]


def test_a_duplicate_shares_neighbours_and_no_node(capsys):
    found = hyperbench.similar(AUTHORS, ["ann", "ed"], hyperedge=True)
    assert found[["query", "source_id"]].to_numpy().tolist() == [["ann", "a. n."], ["ann", "di"]]
    assert "Nothing suggests a duplicate of hyperedge ed" in capsys.readouterr().err
    found = hyperbench.similar(AUTHORS, "ann", hyperedge=True, overlapping=True)
    assert dict(zip(found["source_id"], found["score"], strict=True)) == pytest.approx(
        {"bo": 1 / 3, "cy": 1 / 4}
    )


def test_the_command(cli, tmp_path):
    (file := tmp_path / "h.json").write_text(json.dumps(AUTHORS))
    found = json.loads(cli("similar", file, "ann", "--hyperedge", "--top", 1, "--json").stdout)
    assert [(row["query"], row["source_id"]) for row in found] == [("ann", "a. n.")]
    assert cli("similar", file, 6, "--top", 1).stdout.split()[-2] == "5"


@pytest.mark.parametrize(
    ("data", "given", "options", "cause"),
    [
        (BASKETS, "Aple", {}, "no node 'Aple'.*Did you mean 'apple'"),
        (AUTHORS, 70, {}, "Did you mean '7'"),
        (AUTHORS, "bo", {}, "pass --hyperedge"),
        (AUTHORS, "an", {"hyperedge": True}, "no hyperedge 'an'.*'ann'"),
        (BASKETS, "alone", {}, "shares no hyperedge"),
    ],
)
def test_an_id_that_cannot_be_answered(data, given, options, cause):
    with pytest.raises(HyperbenchError, match=cause):
        hyperbench.similar(data, given, **options)
