import json

import pytest

from hyperbench.errors import HyperbenchError
from tests.builders.raw import hyperedges, labels, read, texts, write

SITE = "https://openalex.org/"


def work(number, *authors, subfield=1, **more):
    topic = {
        "id": SITE + "T1",
        "subfield": {"id": f"{SITE}subfields/{subfield}", "display_name": f"S{subfield}"},
    }
    return {
        "id": f"{SITE}W{number}",
        "title": None,
        "publication_year": 2000 + number,
        "authorships": [
            {"author": author and {"id": SITE + author, "display_name": "Ada"}} for author in authors
        ],
        "primary_topic": topic,
        "primary_location": {"source": None},
        "abstract_inverted_index": None,
        "is_paratext": False,
        "is_retracted": None,
    } | more


@pytest.fixture(params=["data/jsonl", "data"])
def snapshot(request, tmp_path):
    words = {"abstract_inverted_index": {"shared": [0, 2], '"': [1]}}
    journal = {"source": {"id": SITE + "S9", "display_name": "Nature"}}
    parts = {
        "works/updated_date=2024-01-01": [
            work(1, "A9", "A8"),
            work(2, "A1"),
            work(3, "A1", is_paratext=True),
        ],
        "works/updated_date=2025-01-01": [
            work(1, "A1", subfield=2, primary_location=journal, **words),
            work(2, "A1", is_retracted=True),
            work(4, "A1", "A2", None, "A9999999999", "A5317838346", **words),
            work(5, authorships=None, primary_topic=None, primary_location=None),
        ],
        "works/updated_date=2025-01-02": [],
        "authors/updated_date=2025-01-01": [{"id": SITE + "A1"}],
    }
    root = tmp_path / "openalex" / request.param
    for folder, works in parts.items():
        write(root / folder / "part_0000.gz", "".join(json.dumps(work) + "\n" for work in works))
    write(root / "works/manifest.json", '{\n"entries": []}')
    return tmp_path / "openalex"


def test_the_latest_record_wins(tmp_path, snapshot):
    source = read(tmp_path, "openalex", snapshot, abstracts=True, feature_width=2)
    assert hyperedges(source) == {"A1": {"W1", "W4"}, "A2": {"W4"}}
    assert labels(source) == {"W1": "S2", "W4": "S1", "W5": None}
    assert source.features.any(axis=1).tolist() == [True, True, False]
    assert texts(read(tmp_path, "openalex", snapshot))["W1"] == 'shared " shared'
    assert source.dropped == {
        "author without an id": 3,
        "paratext": 1,
        "repeated paper": 2,
        "retracted work": 1,
    }
    assert labels(read(tmp_path, "openalex", snapshot, label="venue", max_year=2004)) == {
        "W1": "Nature",
        "W4": None,
    }


def test_a_cut_page_is_refused(tmp_path):
    with pytest.raises(HyperbenchError, match="truncated"):
        read(
            tmp_path, "openalex", write(tmp_path / "page.json", json.dumps({"results": [work(1, "A1")]})[:-1])
        )


def test_sample(tmp_path, real_data):
    path = real_data / "samples/openalex/api-works-page.json"
    works = json.loads(path.read_bytes())["results"]
    pairs = {
        (a["author"]["id"], work["id"]) for work in works for a in work["authorships"] if a["author"]["id"]
    }
    found = hyperedges(read(tmp_path, "openalex", path))
    assert {(SITE + author, SITE + work) for author in found for work in found[author]} == pairs


def test_other_files_of_the_snapshot_are_not_works(tmp_path):
    data = tmp_path / "data"
    write(data / "parquet/works/updated_date=2026-09-01/part_0000.parquet", b"PAR1\xff")
    with pytest.raises(HyperbenchError, match="Parquet copy is not read"):
        read(tmp_path, "openalex", data)
    write(data / "jsonl/works/updated_date=2026-09-01/part_0000.gz", json.dumps(work(1, "A1")))
    for name in ("deleted_ids.csv.gz", "notes.gz"):
        write(data / "jsonl/works" / name, "work_id,deleted_date\nW9,2026-09-01\n")
    source = read(tmp_path, "openalex", data)
    assert (hyperedges(source), source.dropped) == ({"A1": {"W1"}}, {})
