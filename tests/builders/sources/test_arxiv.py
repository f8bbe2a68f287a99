"""The fixtures are invented, in the ArXiV Archive's format."""

import lzma
import re

import pandas as pd
import pytest

import hyperbench
from hyperbench.errors import HyperbenchError
from tests.builders.raw import hyperedges, labels, pseudonym, read, readable, texts, write

COLUMNS = ["arxiv_id", "author_text", "primary_cat", "title", "abstract"]
SHARED = (704.0967, "Ada Quill, Bö Yarrow,", "cs.DB", "Trees", 'A "quoted"\tword,\nby Ada Quill. ')
FILES = {
    "cs.DB": [SHARED, ("1501.0004800000002", " Bö Yarrow", "cs.LG", "Cuts", "Mail a@example.org")],
    "math.AT": [
        SHARED,
        (1001.5, "Ada Quill, Ada Quill", "math.AT", "Knots", ""),
        (1909.1, "Cy", "math.AT", "Cycles", ""),
        ("math/0001001", "", "math.AT", "Old", "NA"),
    ],
}


def category(folder, name, papers):
    frame = pd.DataFrame(papers, columns=COLUMNS).assign(comments="Two\nlines by Ada Quill")
    text = frame[sorted(frame)].to_csv(sep="\t") + "  \n"
    return write(folder / f"{name}.tsv.xz", lzma.compress(text.encode(), preset=0))


def test_ids_classes_authors_and_text(tmp_path):
    source = read(tmp_path, "arxiv", *(category(tmp_path, *file) for file in FILES.items()))
    assert labels(source) == {
        "0704.0967": "cs.DB",
        "1001.5000": "math.AT",
        "1501.00048": None,
        "1909.10000": "math.AT",
        "math/0001001": "math.AT",
    }
    assert hyperedges(source) == {
        pseudonym("Ada Quill"): {"0704.0967", "1001.5000"},
        pseudonym("Bö Yarrow"): {"0704.0967", "1501.00048"},
        pseudonym("Cy"): {"1909.10000"},
    }
    expected = ['Trees\nA "quoted"\tword,\nby .', "Knots", "Cuts\nMail ", "Cycles", "Old\nNA"]
    assert list(texts(source).values()) == expected
    assert source.dropped == {"repeated incidence": 1, "repeated paper": 1}


def test_refusals(tmp_path):
    path = category(tmp_path, "cs.DB", [SHARED, ("soon", *SHARED[1:])])
    with pytest.raises(HyperbenchError, match="'soon' for an arXiv id"):
        read(tmp_path, "arxiv", path)
    with pytest.raises(HyperbenchError, match=r"cs\.DB\.tsv\.xz is truncated"):
        read(tmp_path, "arxiv", write(path, path.read_bytes()[:-20]))
    with pytest.raises(HyperbenchError, match="needs a header"):
        read(tmp_path, "arxiv", write(tmp_path / "a.tsv", "id\ttitle\n1\tx\n"))
    with pytest.raises(HyperbenchError, match="Found no arXiv papers"):
        read(tmp_path, "arxiv", write(tmp_path / "a.txt", "x"))


def test_an_archive_holds_no_name(tmp_path, empty_home):
    papers = [(f"1001.{n:04}", f"Ada Quill{n % 40}", *SHARED[2:4], f"Ada Quill{n % 40}") for n in range(440)]
    archive = hyperbench.build("arxiv", category(tmp_path, "cs.DB", papers), name="mine", feature_width=2)
    assert "trees" in readable(archive.path)
    assert "quill" not in readable(archive.path)


def test_real_files_agree_with_pandas(tmp_path, real_data):
    names = ["cs.GL", "cs.OS", "cs.PF"]
    paths = [real_data / f"mirror/arxiv/{name}.tsv.xz" for name in names]
    papers = pd.concat(pd.read_csv(path, sep="\t", dtype=str, keep_default_na=False) for path in paths)
    ids = [
        key if "/" in key else format(float(key), "09.4f" if float(key) < 1501 else "010.5f")
        for key in papers.arxiv_id
    ]
    source, expected = read(tmp_path, "arxiv", *paths, feature_width=8), {}
    for key, authors in zip(ids, papers.author_text, strict=True):
        for name in filter(None, re.split(r"\s*,\s*", authors.strip())):
            expected.setdefault(pseudonym(name), set()).add(key)
    assert hyperedges(source) == expected
    assert labels(source) == {
        k: c if c in names else None for k, c in zip(ids, papers.primary_cat, strict=True)
    }
    assert source.features.any(axis=1).all()
