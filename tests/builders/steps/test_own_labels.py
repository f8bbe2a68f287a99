import pandas as pd
import pytest

from hyperbench.errors import HyperbenchError
from tests.builders.raw import labels, read, write


@pytest.fixture
def classes(tmp_path):
    """The classes of the nodes 1 to 6, given a table of labels or those nodes' cells."""

    def classes(given, **options):
        path = tmp_path / "labels"
        if isinstance(given, str):
            write(path, given)
        else:
            table = pd.DataFrame({"node": range(1, len(given) + 1), "label": given})
            table.to_parquet(path) if isinstance(given[0], list) else table.to_csv(path, index=False)
        source = read(
            tmp_path, "table", write(tmp_path / "h.txt", "1 2 3 4\n4 5\n6\n"), labels=path, **options
        )
        return list(labels(source).values())

    return classes


@pytest.mark.parametrize(
    ("others", "gap"),
    [
        *((["0", "1"], gap) for gap in ("-1.0", "-999", "unknown")),
        *((["x", "y"], gap) for gap in ("<NA>", "\\N", "None", "#N/A", "?")),
    ],
)
def test_a_gap_is_no_class_until_the_user_says_so(classes, others, gap):
    with pytest.raises(HyperbenchError, match="--no-label="):
        classes([*others, gap])
    assert classes([*others, gap], no_label=gap)[:3] == [*others, None]


def test_one_number_in_two_spellings_and_several_gaps(classes):
    assert classes(["1", "1.0", "-1.0", "NA", "1.10", "1.1"], no_label="-1,NA") == [
        "1",
        "1",
        None,
        None,
        "1.10",
        "1.1",
    ]


@pytest.mark.parametrize(
    "given",
    [
        ["b;a", "a", "b"],
        ["['b', 'a']", "['a']", "['b']"],
        [["b", "a"], ["a"], ["b"]],
        "node,label\n1,b\n2,a\n1,a\n3,b\n",
    ],
)
def test_several_labels_are_refused_or_the_first_is_kept(classes, given):
    with pytest.raises(HyperbenchError, match="--first-label"):
        classes(given)
    assert classes(given, first_label=True)[:3] == ["b", "a", "b"]


def test_a_name_with_a_comma_is_one_class(classes):
    assert classes(["Home, Garden", "Toys"])[0] == "Home, Garden"
    assert classes(["a,b", "a", "b"], first_label=False)[0] == "a,b"


def test_labels_without_a_header(classes):
    with pytest.raises(HyperbenchError, match="--no-header"):
        classes("1,a\n2,b\n")
    assert classes("1,a\n2,b\n", header=False)[:3] == ["a", "b", None]


def test_labels_numbered_from_zero_do_not_go_to_nodes_numbered_from_one(classes):
    with pytest.raises(HyperbenchError, match="Number both from 1"):
        classes("node,label\n" + "".join(f"{node},c{node}\n" for node in range(6)))
