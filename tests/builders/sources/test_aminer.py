import json
import re
import tarfile
import zipfile

import numpy as np
import pytest

from hyperbench.errors import HyperbenchError
from hyperbench_builders.sources.aminer import AminerOptions
from hyperbench_builders.steps import id_map, scan
from tests.builders.raw import hyperedges, labels, pseudonym, read, readable, texts, titles, write

NAMES = {"11": "Ada Quill", "12": "Bö Yarrow", "13": "Cy Zephyr", "": "Dee Nobody", None: "Eli Nobody"}
# id, title, year, authors, venue, field, abstract
CORPUS = [
    (
        "3",
        'Graphs, {braces} and "NumberInt(3)"',
        2001,
        ["11", "12", "11"],
        "KDD",
        "Mining",
        "cuts cuts matter",
    ),
    ("1", "Graphs ada@example.org", 2002, ["11", "", None], "KDD", "Mining", "cuts of trees"),
    ("2", "Trees é", 2003, ["13", "", "12"], "WWW", "Web", None),
    ("4", None, None, None, None, None, "trees matter"),
]
EXPECTED = {"11": {"1", "3"}, "12": {"2", "3"}, "13": {"2"}}


def record(paper, version):
    key, title, year, authors, venue, field, abstract = paper
    id_key, cast = "_id" if version == "v13" else "id", (lambda v: int(v) if v and version == "v12" else v)
    words = (abstract or "").split()
    index = {
        "IndexLength": len(words),
        "InvertedIndex": {w: [i for i, v in enumerate(words) if v == w] for w in words},
    }
    people = [
        {"name": NAMES[a], "org": "x@example.org"} | ({} if a is None else {id_key: cast(a)})
        for a in authors or []
    ]
    fields = {
        id_key: cast(key),
        "title": title,
        "year": year,
        "authors": [person["name"] for person in people] if version == "v10" else people or None,
        "venue": venue
        if version in ("v10", "v18")
        else {"name" if version == "oag" else "raw": venue, "type": 0},
        "fos": field
        and (
            [field, "Other"] if version == "v13" else [{"name": "Other", "w": 0.1}, {"name": field, "w": 0.6}]
        ),
    }
    if version in ("v12", "oag"):
        fields["indexed_abstract"] = [] if not words else json.dumps(index) if version == "oag" else index
    else:
        fields["abstract"] = abstract
    return {name: value for name, value in fields.items() if value is not None}


def dump(folder, version, corpus=CORPUS):
    records = [record(paper, version) for paper in corpus]
    lines = [json.dumps(record) for record in records]
    if version == "v12":
        return write(folder / "v12.json", "[\r\n" + "\r\n,".join(lines) + "\r\n]")
    if version == "v13":
        text = re.sub(r'("(?:year|type)": )(\d+)', r"\1NumberInt(\2)", json.dumps(records, indent=4))
        return write(folder / "v13.json", text)
    if version == "v14":
        with tarfile.open(folder / "v14.tar.gz", "w:gz") as archive:
            archive.add(write(folder / "v14.json", json.dumps(records, ensure_ascii=False)), "v14.json")
        return folder / "v14.tar.gz"
    if version == "v18":
        return write(folder / "v18.jsonl.gz", "\ufeff" + "\n\n".join(reversed(lines)))
    with zipfile.ZipFile(folder / f"{version}.zip", "w") as archive:
        archive.writestr("README.txt", "Hello")
        for part in range(2):
            archive.writestr(f"papers_{part}.txt", "\n".join(lines[part::2]) + "\n")
    return folder / f"{version}.zip"


@pytest.mark.parametrize("version", ["v12", "v13", "v14", "v18", "oag"])
def test_every_container_with_author_ids_gives_the_same_source(tmp_path, version):
    options = {"abstracts": True, "feature_width": 4}
    source = read(tmp_path, "aminer", dump(tmp_path, version), **options)
    assert hyperedges(source) == EXPECTED
    assert labels(source) == {"1": "KDD", "2": "WWW", "3": "KDD", "4": None}
    assert list(titles(source).items()) == [
        ("1", "Graphs "),
        ("2", "Trees é"),
        ("3", CORPUS[0][1]),
        ("4", None),
    ]
    assert source.dropped == {"author without an id": 3, "repeated incidence": 1}
    assert source.features.any(axis=1).all()
    assert np.array_equal(
        source.features, read(tmp_path, "aminer", dump(tmp_path, "v18"), **options).features
    )
    fields = labels(read(tmp_path, "aminer", dump(tmp_path, version), label="field"))
    assert fields == {"1": "Mining", "2": "Web", "3": "Mining", "4": None}


@pytest.mark.parametrize("version", ["v12", "v18", "oag"])
def test_the_text_has_abstracts_that_the_features_do_not_use(tmp_path, version):
    path = dump(
        tmp_path, version, [*CORPUS, ("5", "Cuts", 2004, ["11"], "KDD", None, "b a b ada@example.org")]
    )
    source, short = (
        read(tmp_path, "aminer", path, feature_width=2, titles_only=only) for only in (False, True)
    )
    assert list(texts(source).values())[:1] == ["Graphs \ncuts of trees"]
    assert list(texts(source).values())[3:] == ["trees matter", "Cuts\nb a b "]
    assert list(texts(short).values())[3:] == ["", "Cuts"]
    assert np.array_equal(source.features, short.features)


def test_titles_only_is_in_the_recipe_only_when_it_is_set():
    assert "titles_only" not in AminerOptions().model_dump()
    assert AminerOptions(titles_only=True).model_dump()["titles_only"]
    with pytest.raises(HyperbenchError, match="either abstracts or titles_only"):
        AminerOptions.parse({"abstracts": True, "titles_only": True})


TAGGED = """3
#*Graphs
#@Ada Quill, Bö Yarrow,
#t2001
#cKDD
#index3
#%1
#!An abstract

#*Trees
#@Ada Quill
#year2003
#citation-1
#confWWW
#index1


#*Nobody's
#@
#t
#c
#index 4"""


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_tagged_text(tmp_path, newline):
    path = write(tmp_path / "v8.txt", TAGGED.replace("\n", newline))
    source = read(tmp_path, "aminer", path, abstracts=True)
    assert hyperedges(source) == {pseudonym("Ada Quill"): {"1", "3"}, pseudonym("Bö Yarrow"): {"3"}}
    assert labels(source) == {"1": "WWW", "3": "KDD", "4": None}
    assert titles(read(tmp_path, "aminer", path, min_year=2002)) == {"1": "Trees"}
    with pytest.raises(HyperbenchError, match="--label venue"):
        read(tmp_path, "aminer", path, label="field")
    with pytest.raises(HyperbenchError, match="truncated"):
        read(tmp_path, "aminer", write(path, TAGGED[:-20]))


def test_v10_knows_authors_by_name(tmp_path):
    source = read(tmp_path, "aminer", dump(tmp_path, "v10"))
    assert hyperedges(source)[pseudonym("Bö Yarrow")] == {"2", "3"}
    assert source.hypergraph.num_hyperedges == 5


def test_options_choose_years_and_classes(tmp_path):
    path = dump(tmp_path, "v18")
    source = read(tmp_path, "aminer", path, min_year=2002, max_year=2002)
    assert (hyperedges(source), source.dropped["paper outside the years"]) == ({"11": {"1"}}, 3)
    source = read(tmp_path, "aminer", path, min_class_size=2)
    assert (labels(source)["2"], source.dropped["label of a small class"]) == (None, 1)
    source = read(tmp_path, "aminer", path, max_classes=1, drop_unlabelled=True)
    assert labels(source) == {"1": "KDD", "3": "KDD"}
    assert source.dropped["label beyond the largest classes"] == 1
    assert source.dropped["unlabelled node"] == 2
    with pytest.raises(HyperbenchError, match="paper outside the years: 4"):
        read(tmp_path, "aminer", path, min_year=2050, feature_width=8)


@pytest.mark.parametrize("step", [1, -1])
def test_content_decides_between_repeated_papers(tmp_path, step):
    corpus = [*CORPUS, ("2", "Draft", 2003, ["11"], "KDD", None, None), CORPUS[0]][::step]
    source = read(tmp_path, "aminer", dump(tmp_path, "v12", corpus))
    assert (hyperedges(source), source.dropped["repeated paper"]) == (EXPECTED, 2)


def many(count):
    people = list(NAMES)[:3]
    return [
        (str(i), f"word{i % 7} term{i % 5}", 2000, [people[i % 3]], f"V{i % 8}", "F", "secret")
        for i in range(count)
    ]


@pytest.mark.parametrize("version", ["v12", "v13"])
@pytest.mark.parametrize("damage", [b'"title": word', b'"title": {"word', b'"a": tru3, "title": "word'])
def test_a_malformed_record_is_reported_and_spoils_no_other(tmp_path, capsys, monkeypatch, version, damage):
    monkeypatch.setattr(scan, "MAX_BLOCK", 20_000)
    path = dump(tmp_path, version, many(200))
    data = path.read_bytes()
    at = data.index(b'"title": "word', len(data) * 3 // 4)
    write(path, data[:at] + damage + data[at + len(b'"title": "word') :])
    source = read(tmp_path, "aminer", path)
    assert (source.hypergraph.num_nodes, source.dropped) == (199, {"malformed record": 1})
    line = 1 + data[: data.rindex(b"{", 0, at)].count(b"\n")
    assert f"{path}, line {line}:" in capsys.readouterr().err


def test_text_that_is_not_utf8_names_the_file(tmp_path):
    with pytest.raises(HyperbenchError, match=r"a\.jsonl is not UTF-8"):
        read(tmp_path, "aminer", write(tmp_path / "a.jsonl", b'{"id": 1, "title": "caf\xe9"}\n'))


def test_over_one_percent_malformed_stops_the_build(tmp_path):
    good = "".join(json.dumps(record(paper, "v18")) + "\n" for paper in many(99))
    assert (
        read(tmp_path, "aminer", write(tmp_path / "a.jsonl", good + '{"title": "x"}')).dropped[
            "malformed record"
        ]
        == 1
    )
    with pytest.raises(HyperbenchError, match=r"(?s)2 of 101 .*line 1: incomplete.*line 101: no paper id"):
        read(tmp_path, "aminer", write(tmp_path / "a.jsonl", "oops\n" + good + '{"id": ""}\n'))


@pytest.mark.parametrize("version", ["v12", "v13", "v14", "v18", "oag"])
def test_a_truncated_dump_stops_the_build(tmp_path, version):
    path = dump(tmp_path, version, many(300))
    path.write_bytes(path.read_bytes()[:-30])
    with pytest.raises(HyperbenchError, match="truncated"):
        read(tmp_path, "aminer", path)


@pytest.mark.parametrize(
    "text", ['{"id": 1}\n{"id": 2, "ti', '[\n{"id": 1},\n{"id": 2},\n{"id": 3, "references": [1]']
)
def test_a_cut_inside_the_last_record_is_truncation(tmp_path, text):
    with pytest.raises(HyperbenchError, match="truncated"):
        read(tmp_path, "aminer", write(tmp_path / "a.json", text))


@pytest.mark.parametrize("name", ["a.json", "a.csv"])
def test_another_kind_of_file_is_refused(tmp_path, name):
    with pytest.raises(HyperbenchError, match="JSON lines"):
        read(tmp_path, "aminer", write(tmp_path / name, "a,b\n1,2\n"))


def test_an_interrupted_build_resumes_without_reading_again(tmp_path, monkeypatch, capsys):
    path, workspace = dump(tmp_path, "v12"), tmp_path / "it's work"
    whole = read(tmp_path, "aminer", path)

    def interrupt(*args):
        args[-1].write_text("half")
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(id_map, "_number_hyperedges", interrupt)
        read(tmp_path, "aminer", path, workspace=workspace)
    write(path, "")
    for _ in range(2):
        resumed = read(tmp_path, "aminer", path, workspace=workspace)
        assert (hyperedges(resumed), labels(resumed), resumed.dropped) == (
            EXPECTED,
            labels(whole),
            whole.dropped,
        )
    assert "Resuming" in capsys.readouterr().err


def test_the_label_is_not_in_the_features(tmp_path):
    relabelled = [(*paper[:4], "Same", "Same", paper[6]) for paper in many(40)]
    first, second = (
        read(tmp_path, "aminer", dump(tmp_path, "v12", corpus), feature_width=8, abstracts=True)
        for corpus in (many(40), relabelled)
    )
    assert np.array_equal(first.features, second.features)


def test_an_archive_holds_no_name_or_address(tmp_path, cli, empty_home):
    path = dump(tmp_path, "v10", [*many(200)[5:], *CORPUS])
    result = cli("build", "aminer", path, "--name", "mine", "--abstracts", "--feature-width", 16)
    assert result.exit_code == 0, result.stderr
    (manifest,) = empty_home.rglob("manifest.json")
    assert json.loads(manifest.read_text())["features"]["width"] == 16
    text = readable(manifest.parent)
    assert "trees é" in text
    assert not re.search("quill|yarrow|nobody|example.org", text)


@pytest.mark.parametrize("name", ["v12.json", "v13.json", "v18.jsonl"])
def test_samples(tmp_path, real_data, name):
    path = real_data / "samples/aminer" / name
    text = re.sub(r"NumberInt\((\d+)\)", r"\1", path.read_text(encoding="utf-8"))
    papers = list(map(json.loads, text.splitlines())) if name.endswith("l") else json.loads(text)
    key, expected = "_id" if name == "v13.json" else "id", {}
    for paper in papers:
        for author in paper.get("authors", []):
            if author.get(key):
                expected.setdefault(str(author[key]), set()).add(str(paper[key]))
    source = read(tmp_path, "aminer", path)
    assert hyperedges(source) == expected
    assert titles(source) == {str(paper[key]): paper["title"].strip() for paper in papers}


@pytest.mark.parametrize(
    ("spellings", "author"),
    [
        ([{"id": 10}, {"id": 10.0}, {"id": "10"}], "10"),
        (["Bö Yarrow", "Bo\u0308 Yarrow", "Bö\xa0Yarrow"], pseudonym("Bö Yarrow")),
    ],
)
def test_spellings_of_one_author(tmp_path, spellings, author):
    lines = (json.dumps({"id": key, "authors": [spelling]}) for key, spelling in enumerate(spellings))
    source = read(tmp_path, "aminer", write(tmp_path / "papers.jsonl", "\n".join(lines)))
    assert hyperedges(source) == {author: {"0", "1", "2"}}


def papers(tmp_path, *records):
    lines = (json.dumps({"id": key, "authors": [{"id": "a"}]} | record) for key, record in enumerate(records))
    return read(tmp_path, "aminer", write(tmp_path / "papers.jsonl", "\n".join(lines)))


def test_authors_are_grouped_by_name_only_where_none_has_an_id(tmp_path, capsys):
    named = [{"authors": [{"name": "Ada Quill", "org": org}, {"org": org}]} for org in "xy"]
    source = papers(tmp_path, *named)
    assert hyperedges(source) == {pseudonym("Ada Quill"): {"0", "1"}}
    assert source.dropped == {"author without an id": 2}
    assert "grouped by name" in capsys.readouterr().err
    assert "Quill" not in str([*titles(source).values(), *hyperedges(source)])
    assert hyperedges(papers(tmp_path, *named, {})) == {"a": {"2"}}


def test_the_venue_id_is_the_class_however_the_name_is_spelt(tmp_path):
    venues = [("v1", "KDD"), ("v1", "KDD '19"), ("", "KDD '19"), ("v2", None), (None, "WWW")]
    source = papers(tmp_path, *({"venue_id": key, "venue": name} for key, name in venues))
    assert list(labels(source).values()) == ["KDD", "KDD", "KDD", "v2", "WWW"]


def test_a_quoted_id_is_text_and_an_object_is_not(tmp_path):
    ids = ["10", "10.0", 10.0, {}, {"$oid": "5f"}, ["x"], False]
    found = hyperedges(papers(tmp_path, *({"authors": [{"id": key}]} for key in ids)))
    assert found == {"10": {"0", "2"}, "10.0": {"1"}, "5f": {"4"}}
    source = papers(tmp_path, {"title": {"en": "Cuts"}}, {"title": '{"en": "Cuts"}'}, {"title": "[Cuts]"})
    assert list(titles(source).values()) == [None, '{"en": "Cuts"}', "[Cuts]"]
    with pytest.raises(HyperbenchError, match="no paper id"):
        papers(tmp_path, {"id": {"mag": 1}})
