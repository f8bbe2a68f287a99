import gzip
import json
import zipfile

import pyarrow as pa
import pytest

from hyperbench.errors import HyperbenchError
from hyperbench_builders.steps import id_map, scan
from tests.builders.raw import hyperedges, labels, read, texts, titles, write

COLUMNS = """PaperId Rank Doi DocType PaperTitle OriginalTitle BookTitle Year Date OnlineDate Publisher
JournalId ConferenceSeriesId ConferenceInstanceId Volume Issue FirstPage LastPage ReferenceCount CitationCount
EstimatedCitation OriginalVenue FamilyId FamilyRank DocSubTypes CreatedDate"""
LATER = ["FamilyId", "OnlineDate", "FamilyRank", "DocSubTypes"]
PAPERS = [
    {"PaperId": 30, "OriginalTitle": '"Open quote', "Year": 2001, "JournalId": 7, "Publisher": "P"},
    {
        "PaperId": 4,
        "OriginalTitle": 'A "b" \\',
        "Year": 2002,
        "ConferenceSeriesId": 8,
        "ConferenceInstanceId": 9,
    },
    {"PaperId": 2**32, "OriginalTitle": "NA"},
]
AUTHORS = [(30, 1, 5), (30, 1, 6), (4, 1, ""), (4, 2, ""), (2**32, 2, ""), (4, "", ""), (99, 3, "")]


def table(path, rows):
    return write(path, "".join("\t".join(map(str, row)) + "\r\n" for row in rows))


def dump(folder, width=26, papers=PAPERS, authors=AUTHORS):
    columns = [name for name in COLUMNS.split() if name not in LATER[width - 22 :]]
    table(folder / "mag/Papers.txt", ([paper.get(name, "") for name in columns] for paper in papers))
    texts = ['"Ada'] if width == 22 else ["Ada", ""]
    table(folder / "mag/PaperAuthorAffiliations.txt.gz", ((*row, 1, *texts) for row in authors))
    table(folder / "mag/Journals.txt", [(7, 1, "nature", "Nature", "", "")])
    return folder


@pytest.mark.parametrize("width", range(22, 27))
def test_every_width(tmp_path, monkeypatch, width):
    monkeypatch.setattr(id_map, "_BATCH", width - 21)
    source = read(tmp_path, "mag", dump(tmp_path / "dump", width))
    assert hyperedges(source) == {1: {4, 30}, 2: {4, 2**32}}
    assert labels(source) == {4: "8", 30: "Nature", 2**32: None}
    assert titles(source) == {paper["PaperId"]: paper["OriginalTitle"] for paper in PAPERS}
    assert source.dropped == {
        "author without an id": 1,
        "incidence of an absent node": 1,
        "repeated incidence": 1,
    }


def test_fields_abstracts_and_years(tmp_path):
    folder = dump(tmp_path / "dump")
    with pytest.raises(HyperbenchError, match=r"PaperFieldsOfStudy\.txt.*--label venue"):
        read(tmp_path, "mag", folder, label="field")
    fields = [(1, "Biology", 0), (2, "Botany", 1), (3, "Zoology", 1)]
    table(
        folder / "advanced/FieldsOfStudy.txt",
        [(i, 0, n.lower(), n, "", lv, 1, 1, "2016-06-24") for i, n, lv in fields],
    )
    scores = [(30, 1, 0.9), (30, 2, 0.3), (30, 3, 0.5), (4, 3, 0.2), (4, 2, 0.2)]
    table(folder / "advanced/PaperFieldsOfStudy.txt", scores)
    assert labels(read(tmp_path, "mag", folder, label="field")) == {4: "Botany", 30: "Zoology", 2**32: None}
    assert labels(read(tmp_path, "mag", folder, label="field", field_level=0, max_year=2001)) == {
        30: "Biology"
    }
    for part, paper in enumerate([30, 4], 1):
        index = json.dumps({"IndexLength": 1, "InvertedIndex": {"shared": [0]}})
        table(folder / f"nlp/PaperAbstractsInvertedIndex.txt.{part}", [(paper, index)])
    features = read(tmp_path, "mag", folder, abstracts=True, feature_width=2).features
    assert features.any(axis=1).tolist() == [True, True, False]
    assert texts(read(tmp_path, "mag", folder))[30].endswith("\nshared")
    assert "shared" not in texts(read(tmp_path, "mag", folder, titles_only=True))[30]


@pytest.mark.parametrize("line", [b"7\tshort", b"x" + b"\t" * 25, b"\t" * 25])
def test_a_malformed_line_is_reported(tmp_path, capsys, monkeypatch, line):
    monkeypatch.setattr(scan, "MAX_BLOCK", 2000)
    path = dump(tmp_path / "dump", papers=[{"PaperId": i} for i in range(200)]) / "mag/Papers.txt"
    lines = path.read_bytes().split(b"\r\n")
    write(path, b"\r\n".join([*lines[:150], b"", line, *lines[150:]]))
    source = read(tmp_path, "mag", tmp_path / "dump")
    assert (source.hypergraph.num_nodes, source.dropped["malformed record"]) == (200, 1)
    assert "Papers.txt, line 152:" in capsys.readouterr().err


@pytest.mark.parametrize("line", [b"7\tsh\xffort\n", b"7" + b"\t\xff" * 25 + b"\n"])
def test_text_that_is_not_utf8_names_the_file(tmp_path, line):
    path = dump(tmp_path / "dump") / "mag/Papers.txt"
    write(path, path.read_bytes() + line)
    with pytest.raises(HyperbenchError, match=r"Papers\.txt is not UTF-8"):
        read(tmp_path, "mag", tmp_path / "dump")


def test_truncation_and_unknown_widths(tmp_path):
    path = dump(tmp_path / "dump") / "mag/Papers.txt"
    write(path, path.read_bytes()[:-9])
    with pytest.raises(HyperbenchError, match=r"Papers\.txt is truncated"):
        read(tmp_path, "mag", tmp_path / "dump")
    table(path, [range(21)])
    with pytest.raises(HyperbenchError, match=r"21 tab-separated columns.*22 to 26"):
        read(tmp_path, "mag", tmp_path / "dump")


def test_sample(tmp_path, real_data):
    path = real_data / "samples/mag/mag-2020-05-21.zip"
    with zipfile.ZipFile(path) as archive:
        papers, authors = (
            [
                line.split("\t")
                for line in archive.read(f"mag-2020-05-21/mag/{name}.txt").decode().split("\r\n")
                if line
            ]
            for name in ("Papers", "PaperAuthorAffiliations")
        )
    with pytest.raises(HyperbenchError, match=f"{len(papers)} nodes.*absent node: {len(authors)}\\b"):
        read(tmp_path, "mag", path, label="field", abstracts=True)
    joining = table(tmp_path / "PaperAuthorAffiliations.txt", [(paper[0], 1, "", 1, "") for paper in papers])
    source = read(tmp_path, "mag", path, joining)
    assert titles(source) == {int(paper[0]): paper[5] for paper in papers}
    assert {node for node, label in labels(source).items() if label} == {
        int(p[0]) for p in papers if p[10] or p[11]
    }


def test_carriage_returns_alone_are_named(tmp_path):
    path = dump(tmp_path / "dump") / "mag/Papers.txt"
    path.write_bytes(path.read_bytes().replace(b"\n", b""))
    with pytest.raises(HyperbenchError, match=r"Papers\.txt end in a carriage return"):
        read(tmp_path, "mag", tmp_path / "dump")


def test_a_tab_at_the_end_of_each_line_does_not_shift_the_venue(tmp_path):
    papers = [paper | {"CreatedDate": "2016-06-24\t"} for paper in PAPERS]
    source = read(tmp_path, "mag", dump(tmp_path / "dump", 23, papers))
    assert labels(source) == {4: "8", 30: "Nature", 2**32: None}


@pytest.mark.parametrize(("suffix", "codec"), [("zst", "zstd"), ("bz2", "bz2")])
def test_compressed_tables(tmp_path, suffix, codec):
    dump(tmp_path / "plain")
    for file in (tmp_path / "plain").rglob("*.txt*"):
        data = gzip.decompress(file.read_bytes()) if file.suffix == ".gz" else file.read_bytes()
        (tmp_path / "packed").mkdir(exist_ok=True)
        with pa.output_stream(
            tmp_path / "packed" / f"{file.name.removesuffix('.gz')}.{suffix}", codec
        ) as out:
            out.write(data)
    expected = hyperedges(read(tmp_path, "mag", tmp_path / "plain"))
    assert hyperedges(read(tmp_path, "mag", tmp_path / "packed")) == expected != {}
    papers = tmp_path / "packed" / f"Papers.txt.{suffix}"
    papers.write_bytes(papers.read_bytes()[:-9])
    with pytest.raises(HyperbenchError, match="truncated"):
        read(tmp_path, "mag", tmp_path / "packed")
