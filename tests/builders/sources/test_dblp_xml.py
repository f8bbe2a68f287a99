import re
from html.entities import name2codepoint

import pytest

from hyperbench.errors import HyperbenchError
from hyperbench_builders.sources import dblp_xml
from tests.builders.raw import hyperedges, labels, pseudonym, read, texts, titles, write

DOCUMENT = """<?xml version="1.0" encoding="ISO-8859-1"?>
<!DOCTYPE dblp SYSTEM "C:\\users\\someone\\dblp.dtd">
<dblp>
<article key="journals/tods/1"><author>J&uuml;rg Wei 0001</author><author>Jürg Wei 0002</author>
<title><i>On</i> H<sub>2</sub>O &amp; <tt>x<sup>2</sup></tt>.</title><year>2001</year></article>
<inproceedings key="conf/icws/2"><author orcid="0">J&#252;rg Wei 0001</author><author/><editor>Ed</editor>
<title>Two</title><year>2002</year><booktitle>ICWS</booktitle></inproceedings>
<www key="homepages/1/2"><author>J&uuml;rg Wei 0001</author><title>Home Page</title></www>
<proceedings key="conf/icws/2002"><editor>Ed</editor><title>All</title></proceedings>
<phdthesis key="phd/de/3"><author>Jürg Wei 0002</author></phdthesis>
</dblp>
"""


def dump(tmp_path, text=DOCUMENT):
    return write(tmp_path / "dblp-2026-01-01.xml.gz", text.encode("latin-1"))


@pytest.mark.parametrize("chunk", [110, 137, 1 << 18])
def test_papers_and_people(tmp_path, monkeypatch, chunk):
    monkeypatch.setattr(dblp_xml, "_CHUNK", chunk)
    monkeypatch.setattr(dblp_xml, "_BATCH", 2)
    source = read(tmp_path, "dblp-xml", dump(tmp_path))
    assert hyperedges(source) == {
        pseudonym("Jürg Wei 0001"): {"journals/tods/1", "conf/icws/2"},
        pseudonym("Jürg Wei 0002"): {"journals/tods/1", "phd/de/3"},
    }
    assert labels(source) == {
        "conf/icws/2": "conf/icws",
        "journals/tods/1": "journals/tods",
        "phd/de/3": None,
    }
    assert titles(source)["journals/tods/1"] == texts(source)["journals/tods/1"] == "On H2O & x2."
    assert source.dropped == {"not a paper": 2}
    assert titles(read(tmp_path, "dblp-xml", dump(tmp_path), min_year=2002)) == {"conf/icws/2": "Two"}


def test_line_breaks_and_comments_do_not_shift_fields(tmp_path):
    text = DOCUMENT.replace("Two", "\n Two\t<!-- c -->more").replace("</dblp>", "<!-- end --></dblp>")
    source = read(tmp_path, "dblp-xml", dump(tmp_path, text))
    assert titles(source) == {"conf/icws/2": "Two more", "journals/tods/1": "On H2O & x2.", "phd/de/3": ""}


def test_other_xml_is_refused(tmp_path):
    with pytest.raises(HyperbenchError, match="<dblp> element"):
        read(tmp_path, "dblp-xml", dump(tmp_path, DOCUMENT.replace("dblp>", "feed>")))


def test_a_given_dtd_defines_entities(tmp_path):
    path, dtd = (
        dump(tmp_path, DOCUMENT.replace("Two", "&own;")),
        write(tmp_path / "dblp.dtd", '<!ENTITY own "Mine">'),
    )
    assert titles(read(tmp_path, "dblp-xml", path, dtd))["conf/icws/2"] == "Mine"
    with pytest.raises(HyperbenchError, match="own"):
        read(tmp_path, "dblp-xml", path)


def test_no_file_that_the_document_names_is_loaded(tmp_path):
    other = write(tmp_path / "other.txt", "private")
    text = DOCUMENT.replace('.dtd">', f'.dtd" [<!ENTITY x SYSTEM "{other.as_uri()}">]>').replace(
        "Two", "Two&x;"
    )
    assert titles(read(tmp_path, "dblp-xml", dump(tmp_path, text)))["conf/icws/2"].strip() == "Two"


def test_truncated_and_malformed(tmp_path):
    with pytest.raises(HyperbenchError, match="truncated"):
        read(tmp_path, "dblp-xml", dump(tmp_path, DOCUMENT.removesuffix("</dblp>\n")))
    with pytest.raises(HyperbenchError, match="line 10: no key"):
        read(tmp_path, "dblp-xml", dump(tmp_path, DOCUMENT.replace(' key="phd/de/3"', "")))


def test_sample(tmp_path, real_data):
    folder = real_data / "samples/dblp-xml"
    papers = re.findall(
        r"(?s)<(?:article|inproceedings) .*?</(?:article|inproceedings)>",
        (folder / "dblp.xml").read_text("latin-1"),
    )
    authors = [set(re.findall(r"<author[^>]*>(.*?)</author>", paper)) for paper in papers]
    graph = read(tmp_path, "dblp-xml", folder / "dblp.xml").hypergraph
    assert (graph.num_nodes, graph.num_hyperedges) == (len(papers), len(set().union(*authors)))
    assert graph.num_incidences == sum(map(len, authors))
    entities = re.findall(r'<!ENTITY (\w+) +"&#(\d+);"', (folder / "dblp.dtd").read_text("latin-1"))
    assert entities and all(name2codepoint[name] == int(code) for name, code in entities)


@pytest.mark.parametrize(
    "gone", ["<!DOCTYPE.*", "</?dblp>", "<!DOCTYPE.*|</?dblp>", r"<[!?].*|</?dblp>", "<[!?].*|<dblp>"]
)
def test_an_excerpt_needs_no_doctype_and_no_root(tmp_path, gone):
    text = re.sub(gone, "", DOCUMENT)
    path = write(tmp_path / "part.xml", text.encode("latin-1" if "<?xml" in text else "utf-8"))
    assert hyperedges(read(tmp_path, "dblp-xml", path)) == hyperedges(
        read(tmp_path, "dblp-xml", dump(tmp_path))
    )
