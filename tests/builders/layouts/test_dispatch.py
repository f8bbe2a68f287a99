import gzip
import json
import pickle
import zipfile

import h5py
import numpy as np
import pandas as pd
import pytest
import scipy.io
import scipy.sparse as sp
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import hyperbench
from hyperbench.errors import HyperbenchError
from hyperbench.support.plugins import load_plugin
from hyperbench_builders.layouts.dispatch import with_partners
from hyperbench_builders.layouts.lists import line_items
from hyperbench_builders.readers.lines import Lines
from tests.builders.raw import column, hyperedges, read, write

LISTS = [sorted({(3 * row + 5 * step) % 17 for step in range(2 + row % 4)}) for row in range(12)]
"""Twelve hyperedges that cover the nodes 0 to 16."""
PAIRS = np.array([(node, row) for row, nodes in enumerate(LISTS) for node in nodes])
MATRIX = sp.csc_array((np.ones(len(PAIRS)), PAIRS.T))


def lines(mark=",", shift=0, form="{}"):
    return "".join(form.format(mark.join(str(node + shift) for node in nodes)) + "\n" for nodes in LISTS)


def table(tmp_path, *paths, **options):
    return read(tmp_path, "table", *with_partners(paths), **options)


def matlab_73(path, sparse):
    with h5py.File(path, "w", userblock_size=512) as file:
        if sparse:
            group = file.create_group("H")
            group.attrs["MATLAB_sparse"] = np.uint64(MATRIX.shape[0])
            group.update(data=MATRIX.data, ir=MATRIX.indices.astype("u8"), jc=MATRIX.indptr.astype("u8"))
        else:
            file["H"] = MATRIX.toarray().T
        file["n"] = [[17.0]]
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM")


def benson(path):
    write(path.with_name("x-simplices.txt"), "".join(f"{node + 1}\n" for node in PAIRS[:, 0]))
    write(path.with_name("x-times.txt"), "1\n" * len(LISTS))
    write(path, "".join(f"{len(nodes)}\n" for nodes in LISTS))


def zipped_benson(path):
    benson(path.with_name("x-nverts.txt"))
    with zipfile.ZipFile(path, "w") as archive:
        for file in path.parent.glob("x-*"):
            archive.write(file, f"x/{file.name}")


def xgi_json(path):
    import xgi

    write(path, json.dumps(xgi.to_hypergraph_dict(xgi.Hypergraph(LISTS))))


def text(content):
    return lambda path: write(path, content)


def named(form, mark=",", first=0):
    return text(
        "".join(form.format(at, row) + "\n" for at, row in enumerate(lines(mark).splitlines(), first))
    )


def frame(**columns):
    return pd.DataFrame(columns).to_parquet


# Name: how to write it, its first node, its first hyperedge, and the options that it needs.
LAYOUTS = {
    "commas.txt": (text(lines()), 0, 1, {}),
    "spaces.txt.gz": (text("# baskets\n\n" + lines(" ").replace("\n", "\r\n")), 0, 1, {}),
    "titled.txt": (text("My baskets, May 2020\n" + lines("; ")), 0, 1, {}),
    "padded.csv": (
        text("".join(f"{row}{',' * (5 - row.count(','))}\n" for row in lines().split())),
        0,
        1,
        {},
    ),
    "pandas.csv": (
        text("sep=,\n" + pd.DataFrame(map(pd.Series, LISTS)).to_csv(index=False, header=False)),
        0,
        1,
        {},
    ),
    "printed.txt": (text(lines(", ", form="[{}]")), 0, 1, {}),
    "named.txt": (text("".join(f"{at}: {row}\n" for at, row in enumerate(lines().split()))), 0, 0, {}),
    "tight.txt": (named("{}:{}", " "), 0, 0, {"layout": "named"}),
    "numbered.txt": (named("{} {}", " "), 0, 0, {"layout": "named"}),
    "called.txt": (named("{}({}),"), 0, 0, {"layout": "named"}),
    "numbered.csv": (named("{},{}"), 0, 0, {"layout": "named"}),
    "numbered.tsv": (named("{}\t{}"), 0, 0, {"layout": "named"}),
    "hmetis.txt": (text("% a circuit\n12 17\n" + lines(" ", 1)), 1, 1, {}),
    "weights-1.hgr": (text("12 17 1\n" + lines(" ", 1, "99 {}")), 1, 1, {}),
    "weights-10.txt": (text("12 17 10\n" + lines(" ", 1) + "99\n" * 17), 1, 1, {}),
    "weights-11.txt": (text("12 17 11\n" + lines(" ", 1, "99 {}") + "99\n" * 17), 1, 1, {}),
    "x-nverts.txt": (benson, 1, 1, {}),
    "benson.zip": (zipped_benson, 1, 1, {}),
    "h.mtx": (lambda path: scipy.io.mmwrite(path, MATRIX), 1, 1, {}),
    "h.npz": (lambda path: sp.save_npz(path, MATRIX), 0, 0, {}),
    "transposed.npz": (lambda path: sp.save_npz(path, MATRIX.T), 0, 0, {"transpose": True}),
    "dense.npy": (lambda path: np.save(path, MATRIX.toarray() > 0), 0, 0, {}),
    "v5.mat": (lambda path: scipy.io.savemat(path, {"H": MATRIX, "n": 17}), 1, 1, {}),
    "two.mat": (lambda path: scipy.io.savemat(path, {"X": np.eye(17), "H": MATRIX}), 1, 1, {"variable": "H"}),
    "v73.mat": (lambda path: matlab_73(path, sparse=True), 1, 1, {}),
    "v73-dense.mat": (lambda path: matlab_73(path, sparse=False), 1, 1, {}),
    "index.pt": (lambda path: torch.save(torch.tensor(PAIRS.T), path), 0, 0, {}),
    "data.pt": (
        lambda p: torch.save({"x": torch.eye(17), "hyperedge_index": torch.tensor(PAIRS.T)}, p),
        0,
        0,
        {},
    ),
    "sparse.pt": (lambda path: torch.save(torch.tensor(MATRIX.toarray()).to_sparse(), path), 0, 0, {}),
    "pairs.npy": (lambda path: np.save(path, PAIRS), 0, 0, {}),
    "xgi.json": (xgi_json, 0, 0, {}),
    "hif.json": (
        text(json.dumps({"incidences": [{"node": n, "edge": e} for n, e in PAIRS.tolist()]})),
        0,
        0,
        {},
    ),
    "lists.json": (text(json.dumps(LISTS)), 0, 0, {}),
    "lists.pickle": (text(pickle.dumps(dict(enumerate(map(np.array, LISTS))))), 0, 0, {}),
    "headerless.tsv": (text("% bip\n" + "".join(f"{n}\t{e}\n" for n, e in PAIRS)), 0, 0, {"header": False}),
    "columns.csv": (
        text("".join(f"{e},1,{n}\n" for n, e in PAIRS)),
        0,
        0,
        {"header": False, "node_column": "3", "hyperedge_column": "1"},
    ),
    "cells.csv": (
        text(pd.DataFrame({"hyperedge": range(12), "node": [list(map(str, row)) for row in LISTS]}).to_csv()),
        0,
        0,
        {"split_nodes": ","},
    ),
    "cells.parquet": (frame(node=LISTS, hyperedge=range(12)), 0, 0, {}),
}


@pytest.mark.parametrize("name", LAYOUTS)
def test_each_layout_gives_the_same_hypergraph(tmp_path, name):
    save, first_node, first_hyperedge, options = LAYOUTS[name]
    save(tmp_path / name)
    source = table(tmp_path, tmp_path / name, **options)
    assert hyperedges(source) == {
        str(row + first_hyperedge): {str(node + first_node) for node in nodes}
        for row, nodes in enumerate(LISTS)
    }
    assert (source.hypergraph.num_nodes, source.dropped) == (17, {})


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (
            "whole milk,jam\njam,egg,tea\ntea,egg,whole milk\n",
            ["whole milk,jam", "jam,egg,tea", "tea,egg,whole milk"],
        ),
        ('"a,b"\n"b,c,d"\n"d"\n', ["a,b", "b,c,d", "d"]),
        ("a b\nb c\na c\n", ["a,b", "b,c", "a,c"]),
        ("#a,#b,c\n#b\nc,d\n", ["#a,#b,c", "#b", "c,d"]),
        ('"x;y";007\n007\n7;007;z\n', ["x;y,007", "007", "7,007,z"]),
        ("['a', 'b']\n['b']\n['c', 'b', 'a']\n", ["a,b", "b", "c,b,a"]),
        ("1 2 3\n3 4\n4 5 6\n", ["1,2,3", "3,4", "4,5,6"]),
        ("1,2,3\n" * 3, ["1,2,3"] * 3),
    ],
)
def test_small_files_of_baskets(tmp_path, content, expected):
    found = hyperedges(table(tmp_path, write(tmp_path / "b.txt", content)))
    assert list(found.values()) == [set(row.split(",")) for row in expected]


WORDS = st.text("abé07 _", min_size=1, max_size=4).map(str.strip).filter(bool).map("w{}".format)


@settings(max_examples=25)
@given(
    st.lists(st.lists(WORDS, min_size=2, max_size=5, unique=True), min_size=1, max_size=6),
    st.sampled_from(",;\t|"),
)
def test_any_lists_are_read_back(lists, mark):
    content = Lines.of("\n".join(map(mark.join, lists)).encode(), "x").filled()
    [part] = line_items(content, "lines").parts
    assert part["node"].to_pylist() == [word for row in lists for word in row]
    assert part["hyperedge"].to_pylist() == [str(at) for at, row in enumerate(lists, 1) for _ in row]


def test_declared_nodes_and_hyperedges_stay_and_stored_zeros_go(tmp_path):
    sp.save_npz(tmp_path / "h.npz", sp.coo_array(([-2.0, 0.0], ([1, 2], [0, 1])), (4, 2)))
    source = table(tmp_path, tmp_path / "h.npz")
    assert (hyperedges(source), column(source.nodes)) == ({"0": {"1"}, "1": set()}, list("0123"))
    assert table(tmp_path, write(tmp_path / "h.hgr", "1 5\n2 3\n")).hypergraph.num_nodes == 5


def saved(array):
    return lambda path: np.save(path, array)


REFUSED = {
    "pairs.txt": (
        text("".join(f"{n} {e}\n" for n, e in PAIRS)),
        "(?s)--node-column.*--no-header.*--layout lines",
    ),
    "names.csv": (text("Export\nuser,item\nann,jam\nbob,jam\nTotal\n"), "'user', 'item'"),
    "ratings.csv": (text("".join(f"u{n},i{e},5\n" for n, e in PAIRS)), "--no-header"),
    "short.txt": (text("14 17\n" + lines(" ", 1)), "hMETIS, but then 14 lines should follow.*--layout lines"),
    "swapped.txt": (text("17 12\n" + lines(" ", 1)), "may be a hyperedge, or a header"),
    "count.txt": (text("12\n" + lines()), "may be a hyperedge, or a header"),
    "tiny.txt": (text("2 3\n1 2 3\n1 2\n"), "--layout lines.*--layout hmetis"),
    "zero.hgr": (text("12 17\n" + lines(" ")), "ids should run from 1 to 17"),
    "footer.txt": (text(lines() + "Total: 12\n"), "line 13: 'Total: 12' is among lines of numbers"),
    "error.txt": (text(lines() + "#N/A,3\n"), "line 13: '#N/A,3'"),
    "decimals.txt": (text(lines(form="{},0.5")), "is not whole numbers"),
    "header.txt": (text("Items\n" + lines(",w", form="w{}")), "'Items' may be a title"),
    "classes.txt": (text(lines(form="{} 3")), "two kinds of separator"),
    "numbered.txt": (named("{} {}", " "), "its own number.*--layout named.*--layout lines"),
    "trips.txt": (named("{} {}", " ", 1000), "an id that no other has.*--layout named"),
    "tight.txt": (named("t{}:{}"), "--layout named"),
    "sizes.txt": (text("".join(f"{row.count(',') + 1},{row}\n" for row in lines().split())), "number of its"),
    "weighted.txt": (text(lines(" w", form="w{} 0.5")), "ends with a number among words"),
    "frame.csv": (text(pd.DataFrame(map(pd.Series, LISTS)).to_csv(index=False)), "may number the columns"),
    "matrix.csv": (text(pd.crosstab(*PAIRS.T).to_csv()), "matrix of 0 and 1.*numpy.save"),
    "columns.json": (text(json.dumps(dict(zip("ab", PAIRS.T.tolist(), strict=True)))), "may be columns"),
    "matrix.json": (text(json.dumps(MATRIX.toarray().tolist())), "a matrix"),
    "pairs.pickle": (text(pickle.dumps(PAIRS.tolist())), "a node and its hyperedge.*--layout lines"),
    "padded.json": (text("[[1, 2, -1], [2, 3, 4], [3, 4, -1]]"), "may be padding"),
    "lists.yaml": (text("a:\n  - x\n  - y\nb:\n  - y\n"), "not supported"),
    "quote.txt": (text('a,b\n"b,c,d\nc\n'), "line 2: a quote is not closed"),
    "hyperedges-padded.txt": (text("1,2,0,0\n2,3,4,5\n3,0,0,0\n"), "padded with '0'"),
    "x-simplices.txt": (text("1\n2\n"), "Put x-nverts.txt beside it"),
    "weights.npy": (saved(np.arange(9.0).reshape(3, 3)), "--layout matrix.*--layout index"),
    "graph.npy": (saved([[0, 1, 1, 2], [1, 0, 2, 1]]), "both ways round"),
    "two.mat": (lambda path: scipy.io.savemat(path, {"X": np.eye(3), "H": MATRIX}), "X, H.*--variable"),
    "huge.mtx": (
        text("%%MatrixMarket matrix coordinate pattern general\n999999999 2 1\n1 1\n"),
        "without gaps",
    ),
    "cut.mtx": (text("%%MatrixMarket matrix coordinate pattern general\n3 2 2\n1 1\n"), "truncated"),
    "cut.npz": (text(b"PK\3\4 and no more"), "truncated"),
    "picture.png": (text(b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR"), "not supported.*hMETIS.*MATLAB"),
    "book.xlsx": (lambda path: zipfile.ZipFile(path, "w").close(), "not supported"),
    "graph.xml": (text('<?xml version="1.0"?>\n<graphml a="b">\n</graphml>'), "not supported"),
    "other.json": (text('{"nodes": [1], "links": [2]}'), "not supported"),
    "fenced.json": (text('// made by hand\n{"a": [1, 2], "b": [2]}'), "JSON below other text"),
    "code.pickle": (text(pickle.dumps(gzip.open)), "not plain data.*These layouts"),
    "authors.csv": (text("node,hyperedge\np1,A1; A2\np2,A2; A3\n"), "--split-hyperedges ';'"),
    "items.csv": (text('hyperedge,node\n1,"a,b"\n1,a\n2,b\n2,"b,c,a"\n'), "--split-nodes ','"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_a_doubtful_or_unknown_file_is_told_the_way_on(tmp_path, name):
    save, message = REFUSED[name]
    save(tmp_path / name)
    with pytest.raises(HyperbenchError, match=message) as refusal:
        table(tmp_path, tmp_path / name)
    assert "UTF-8" not in str(refusal.value)


def test_names_may_have_spaces_and_no_nodes(tmp_path):
    path = write(tmp_path / "a.txt", "Ada Lovelace: p 1, p2\nGO:7: p2, p3\nNobody:\n")
    expected = {"Ada Lovelace": {"p 1", "p2"}, "GO:7": {"p2", "p3"}, "Nobody": set()}
    assert hyperedges(table(tmp_path, path)) == expected
    write(path, "My authors\n" + path.read_text())
    with pytest.raises(HyperbenchError, match="line 1: it does not start with a name"):
        table(tmp_path, path, layout="named")


def test_doubtful_lists_are_hyperedges_on_request(tmp_path):
    pairs = [[at, at + 1] for at in range(12)]
    for content in (json.dumps(pairs), "".join(f"{a} {b}\n" for a, b in pairs)):
        found = hyperedges(table(tmp_path, write(tmp_path / "a", content), layout="lines"))
        assert sorted(sorted(map(int, nodes)) for nodes in found.values()) == pairs


def test_a_first_line_that_may_be_a_title_is_named(tmp_path, capsys):
    assert len(hyperedges(table(tmp_path, write(tmp_path / "a", "My baskets\na,b\nb,c,d\na,d\nb\n")))) == 5
    assert "Keeping 'My baskets' as a hyperedge" in capsys.readouterr().err


def test_cells_are_split_only_on_request_and_names_with_commas_are_ids(tmp_path):
    path = write(tmp_path / "a.csv", "node,hyperedge\np1,A1; A2;\np2,A2\np3,;\n")
    source = table(tmp_path, path, split_hyperedges=";")
    assert (hyperedges(source), source.hypergraph.num_nodes) == ({"A1": {"p1"}, "A2": {"p1", "p2"}}, 3)
    assert len(hyperedges(table(tmp_path, path, split_hyperedges=""))) == 3
    write(path, 'node,hyperedge\np1,"Li, A"\np1,"Li, B"\np2,"Wu, A, Jr"\np2,"Li, A"\n')
    assert hyperedges(table(tmp_path, path))["Li, A"] == {"p1", "p2"}


def test_only_tables_are_combined(tmp_path):
    with pytest.raises(HyperbenchError, match="Only tables can be combined"):
        table(tmp_path, write(tmp_path / "a.txt", lines()), write(tmp_path / "b.txt", lines()))


def test_an_exported_hypergraph_is_read_back(tmp_path):
    task = hyperbench.load("toy", task="disambiguation")
    path = hyperbench.export("toy", "disambiguation", "hmetis", tmp_path / "toy.txt")
    assert repr(table(tmp_path, path).hypergraph) == repr(task.hypergraph)


@pytest.mark.parametrize(
    ("builder", "own"), [("table", {"hyperedge_column"}), ("hif", {"label_attribute"}), ("cornell", None)]
)
def test_options_added_since_the_release_stay_out_of_the_digest_until_used(builder, own):
    shared = {"min_class_size", "max_classes", "drop_unlabelled", "labels", "features"}
    shared |= {"node_column", "label_column", "no_label"}
    options = load_plugin("builder", builder).options
    assert set(options().model_dump()) == (shared | own if own else set())
    assert options(first_label=True).model_dump()["first_label"] is True
