"""The fixtures are invented, in the Anthology's formats."""

import re

import numpy as np
import pyarrow.parquet as pq
import pytest

import hyperbench
from hyperbench.archive import layout
from hyperbench.errors import HyperbenchError
from hyperbench.tasks.cut import siblings
from tests.builders.raw import column, hyperedges, labels, read, readable, texts, write

VARIANTS = """
- canonical: {first: Ada, last: Quill}
  id: ada-quill
  variants:
  - {first: A., last: Quill}
  - {first: Ada  B., last: Quill}
- canonical: {first: Bö, last: No}
  comment: Not a truth value
  variants:
  - {first: Bo, last: No}
- {canonical: {first: Cy, last: Yarrow}, id: cy-yarrow-one}
- {canonical: {first: Cy, last: Yarrow}, id: cy-yarrow-two}
"""
ADA, A, ADA_B, BÖ, BO, CY = "Ada Quill", "A. Quill", "Ada\xa0B. Quill", "Bö No", "Bo No", "Cy Yarrow"


def author(name, id=None):
    first, last = name.rsplit(" ", 1)
    key = f' id="{id}"' if id else ""
    return f"<author{key}><first>{first}</first><last>{last}</last><affiliation>Lab</affiliation></author>"


def volume(key, venues, papers):
    """A paper is its XML, or the list of its authors' names."""
    meta = "".join(f"<venue>{venue}</venue>" for venue in venues)
    bodies = (p if isinstance(p, str) else "<title>Trees</title>" + "".join(map(author, p)) for p in papers)
    return f"""<volume id="{key}"><meta><editor><first>Ed</first><last>Itor</last></editor>{meta}</meta>
        <frontmatter><url>x</url></frontmatter>
        {"".join(f'<paper id="{number}">{body}</paper>' for number, body in enumerate(bodies, 1))}</volume>"""


def checkout(folder, collections, variants=VARIANTS):
    write(folder / "data/yaml/name_variants.yaml", variants)
    for key, volumes in collections.items():
        xml = f"<?xml version='1.0' encoding='UTF-8'?>\n<collection id='{key}'>{volumes}</collection>"
        write(folder / f"data/xml/{key}.xml", xml)
    return folder


def halves(source):
    nodes, rows = column(source.nodes), source.cut.hypergraph.members.matrix().tolil().rows
    return [[sorted(nodes[n] for n in rows[half]) for half in pair] for pair in siblings(source.cut.origins)]


def test_papers_venues_and_text(tmp_path):
    paper = f"""<title><fixed-case>BERT</fixed-case>ology,\n\tby Ada Quill</title>{author(ADA)}
        <abstract>Mail ada@example.org on <tex-math>x^2</tex-math> &amp; Cy Yarrow.</abstract>"""
    collections = {
        "2020.acl": volume("main", ["acl", "ws"], [paper, []]),
        "P19": volume("1", ["acl"], [[ADA]]) + volume("2", ["findings"], [[ADA]]),
        "W19": volume("3", ["ws", "bea"], [[ADA]]) + volume("4", ["wmt"], [[ADA]]),
    }
    folder = checkout(tmp_path / "acl", collections)
    write(folder / "python/tests/xml/P19.xml", "not of the data")
    source = read(tmp_path, "acl", folder)
    assert labels(source) == {
        "2020.acl-main.1": "acl",
        "2020.acl-main.2": "acl",
        "P19-1001": "acl",
        "P19-2001": None,
        "W19-0301": None,
        "W19-0401": "wmt",
    }
    assert texts(source)["2020.acl-main.1"] == "BERTology, by \nMail  on x^2 & Cy Yarrow."
    assert source.hypergraph.sizes().tolist() == [5]


def test_an_author_is_the_id_or_else_the_one_entry_or_else_the_name(tmp_path):
    papers = [
        [ADA, BÖ, CY],
        [ADA_B, BO, CY],
        author("Other Name", "ada-quill") + author(CY, "cy-yarrow-one"),
        author(ADA, "another-ada") + author(CY, "cy-yarrow-one"),
    ]
    source = read(tmp_path, "acl", checkout(tmp_path / "acl", {"2020.a": volume("m", ["a"], papers)}))
    found = sorted(sorted(node[-1] for node in nodes) for nodes in hyperedges(source).values())
    assert found == [["1", "2"], ["1", "2"], ["1", "2", "3"], ["3", "4"], ["4"]]
    assert halves(source) == []


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        ([[ADA], [ADA], [ADA], [A], [A], [ADA_B]], ["1236", "45"]),
        ([[A], [A], [ADA], [ADA]], ["12", "34"]),
        ([[ADA], [ADA], [ADA, A], [A]], ["12", "34"]),
        ([[ADA], [ADA, A], [ADA, A]], None),
        ([[ADA]] * 11 + [[A]], None),
    ],
)
def test_the_second_most_used_name_is_one_half(tmp_path, names, expected):
    source = read(tmp_path, "acl", checkout(tmp_path / "acl", {"2020.a": volume("m", ["a"], names)}))
    found = [["".join(node[-1] for node in half) for half in pair] for pair in halves(source)]
    assert found == ([expected] if expected else [])


@pytest.mark.parametrize(
    ("file", "content", "message"),
    [
        ("xml/P19.xml", "<collection><volume>", r"P19\.xml is truncated"),
        ("xml/copy.xml", f"<collection id='P19'>{volume('1', [], [[ADA]])}</collection>", "P19-1001 twice"),
        ("xml/P19.xml", "<collection/>", "0 files of papers"),
        ("yaml/name_variants.yaml", "- canonical: {first: A", r"name_variants\.yaml is truncated"),
        ("yaml/name_variants.yaml", "- id: x", "canonical"),
    ],
)
def test_refusals(tmp_path, file, content, message):
    folder = checkout(tmp_path / "acl", {"P19": volume("1", ["acl"], [[ADA]])})
    write(folder / "data" / file, content)
    with pytest.raises(HyperbenchError, match=message):
        read(tmp_path, "acl", folder)


def test_an_archive_has_halves_of_two_and_no_name(tmp_path, empty_home):
    def paper(n, name):
        others = author(name, f"ada-quill{n}") + author(f"Cy Yarrow{n // 2}") + author(f"Bo No{n}{name[1]}")
        return f"<title>Trees of {name}</title>{others}<bibkey>quill-2020</bibkey><abstract>Bark</abstract>"

    papers = [paper(n, f"{first} Quill{n}") for n in range(60) for first in ("Ada", "Ada", "A.", "A.")]
    archive = hyperbench.build("acl", checkout(tmp_path / "a", {"2020.a": volume("m", [], papers)}), name="a")
    assert "trees of" in readable(archive.path)
    assert not re.search("quill|yarrow|itor", readable(archive.path))

    task, origins = hyperbench.load("a", "disambiguation"), archive.array(layout.ORIGINS)
    pairs, whole = task.pairs("test"), np.bincount(origins)[origins] == 1
    ends = np.concatenate([pairs.left, pairs.right])
    assert set(task.hypergraph.sizes()[ends[whole[ends]]]) == {2, 8}


def test_the_real_cut_and_text(real_data):
    task = hyperbench.load("acl", "disambiguation")
    archive = hyperbench.download("acl")
    sizes = task.hypergraph.sizes()[siblings(archive.array(layout.ORIGINS))]
    assert (len(sizes), sizes.min()) == (1_329, 2)
    assert np.count_nonzero(task.hypergraph.degrees() == 0) == 717
    assert sum("\n" in text for text in task.text) == 58_959
    for file, pattern in ((layout.HYPEREDGES, "[0-9a-f]{24}"), (layout.NODES, r"[A-Z]\d\d-\d{4}|\d{4}\.\S+")):
        assert all(re.fullmatch(pattern, key) for key in column(pq.read_table(archive.path / file)))
