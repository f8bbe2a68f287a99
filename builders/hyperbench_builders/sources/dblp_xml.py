"""dblp's XML dump."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from html.entities import name2codepoint
from itertools import islice
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from lxml import etree

from hyperbench.building.source import Builder, Job, Source
from hyperbench.datasets.raw_files import expand
from hyperbench.errors import HyperbenchError
from hyperbench.support.progress import progress
from hyperbench_builders.readers.containers import Member, members, plain_name
from hyperbench_builders.steps.options import PaperOptions
from hyperbench_builders.steps.papers import (
    OUTSIDE_YEARS,
    distinct_papers,
    pseudonyms,
    to_papers,
    without_addresses,
)
from hyperbench_builders.steps.scan import Tally, report
from hyperbench_builders.steps.workspace import stage_in, write_part

PAPERS = ("article", "inproceedings", "incollection", "book", "phdthesis", "mastersthesis")
_OPENING = re.compile(rb"(?s)(<\?xml.*?\?>)?((?:\s|<!--.*?-->)*)(<!DOCTYPE[^\[>]*(?:\[.*?\]\s*)?>)?")
_RECORD = re.compile(rb"(?s)(?:\s|<!--.*?-->)*<(%b|proceedings|www|data)[\s>]" % "|".join(PAPERS).encode())
_CHUNK = 1 << 18
"""Bytes parsed at a time, so that their tree stays in the processor's cache."""
_BATCH = 128
"""Chunks in a staged file."""
_IS_PAPER = " or ".join(f"self::{tag}" for tag in PAPERS)
_FIELD = '<value-of select="normalize-space({})"/>'.format
_TAB = "<text>&#9;</text>"
_LINES = f"""<stylesheet xmlns="http://www.w3.org/1999/XSL/Transform" version="1.0">
    <output method="text" encoding="UTF-8"/>
    <template match="/"><apply-templates select="*/*[position() != last()]"/></template>
    <template match="{"|".join(PAPERS)}">
        {_FIELD("@key")}{_TAB}{_FIELD("title")}{_TAB}{_FIELD("year")}
        <for-each select="author">{_TAB}{_FIELD("")}</for-each><text>&#10;</text>
    </template>
    <template match="*"/>
</stylesheet>"""
"""A tab-separated line for each paper. The last record is left, since the parser may be inside it."""


def read(job: Job, options: PaperOptions) -> Source:
    def parse(folder: Path) -> dict[str, Any]:
        tally = Tally()
        dtd = b"".join(member.stream.read() for member in members(job.paths, _named(".dtd")))
        with progress(
            "Reading records", sum(f.stat().st_size for f in expand(job.paths)), in_bytes=True
        ) as advance:
            texts = (
                text
                for member in members(job.paths, _named(".xml"), advance)
                for text in _lines(member, dtd, tally)
            )
            for number, batch in enumerate(iter(lambda: list(islice(texts, _BATCH)), [])):
                lines = pc.split_pattern(pa.array(batch, pa.string()), "\n").flatten()
                write_part(
                    pa.table({"fields": pc.split_pattern(lines, "\t")}), folder / f"{number:08}.parquet"
                )
        return tally.model_dump()

    with stage_in(job) as staging:
        report(staging, "papers", Tally(**staging.stage("records", parse)))
        if not (parts := sorted(staging.folder("records").glob("*.parquet"))):
            raise HyperbenchError("Found no dblp papers. Give dblp.xml or dblp.xml.gz.")
        staging.view("lines", parts)
        staging.db.execute("""CREATE VIEW records AS SELECT fields[1] AS node, fields[2] AS title,
            TRY_CAST(fields[3] AS INTEGER) AS year, fields[4:] AS names FROM lines WHERE fields[1] <> ''""")
        staging.dropped[OUTSIDE_YEARS] += staging.value(
            f"SELECT count(*) FROM records WHERE NOT {options.in_years()}"
        )
        # Under other prefixes, the second part of a key is a publisher or a country.
        query = f"""SELECT node, {without_addresses("title")} AS title, {pseudonyms("names")} AS authors,
            nullif(regexp_extract(node, '^((conf|journals|series|reference)/[^/]+)/', 1), '') AS label
            FROM records WHERE {options.in_years()}"""
        staging.numbered("papers", [staging.table("named", "Replacing names", query)])
        return to_papers(staging, distinct_papers(staging, "papers"), options)


def _named(suffix: str) -> Callable[[str], bool]:
    return lambda path: plain_name(path).endswith(suffix)


class _LocalDtd(etree.Resolver):
    """Answers every request itself, so that no file or address that a document names is opened.

    dblp's entities are HTML's, so its DTD need not be among the inputs.
    """

    def __init__(self, dtd: bytes) -> None:
        predefined = ("amp", "lt", "gt", "quot")
        entities = (
            f'<!ENTITY {name} "&#{code};">' for name, code in name2codepoint.items() if name not in predefined
        )
        self.dtd = dtd + "".join(entities).encode()

    def resolve(self, url: str | None, public_id: str | None, context: object) -> object:
        return self.resolve_string(self.dtd if (url or "").lower().endswith(".dtd") else b" ", context)


def _lines(member: Member, dtd: bytes, tally: Tally) -> Iterator[bytes]:
    transform = etree.XSLT(etree.XML(_LINES), access_control=etree.XSLTAccessControl.DENY_ALL)
    for root in _trees(member, dtd):
        text = bytes(transform(root))
        records, papers = max(len(root) - 1, 0), text.count(b"\n")
        tally.add(Tally(records=records, dropped=Counter({"not a paper": records - papers})))
        if keyless := text.startswith(b"\t") + text.count(b"\n\t"):
            first = root.xpath(f"*[{_IS_PAPER}][not(normalize-space(@key))]")[: min(keyless, 5)]
            examples = [f"{member.path}, line {record.sourceline}: no key" for record in first]
            tally.add(Tally(malformed=keyless, examples=examples))
        del root[:-1]
        if text:
            yield text


def _document(member: Member) -> Iterator[bytes]:
    """Its chunks. An excerpt gets the DOCTYPE and the root that it lacks, on the lines that it has."""
    head = member.head()
    opening = _OPENING.match(head)
    assert opening
    rootless = _RECORD.match(head, opening.end())
    start = member.stream.read(opening.end()) + (b"" if opening[3] else b'<!DOCTYPE dblp SYSTEM "dblp.dtd">')
    start, tail = start + (b"<dblp>" if rootless else b""), b""
    while data := member.stream.read(_CHUNK):
        yield start + data
        start, tail = b"", (tail + data).rstrip()[-7:]
    if rootless and tail != b"</dblp>":
        yield b"</dblp>"


def _trees(member: Member, dtd: bytes) -> Iterator[Any]:
    """The root after each chunk. All its children but the last are whole; in the end the last is a dummy."""
    parser = etree.XMLPullParser(
        ["start"],
        tag="dblp",
        load_dtd=True,
        resolve_entities=True,
        no_network=True,
        remove_comments=True,
        remove_pis=True,
    )
    parser.resolvers.add(_LocalDtd(dtd))
    root = None
    try:
        for data in _document(member):
            parser.feed(data)
            if root is None:
                _, root = next(parser.read_events(), (None, None))
            if root is not None and root.getparent() is None:
                yield root
            elif member.stream.peek(1):
                break
        else:
            parser.close()
    except etree.XMLSyntaxError as error:
        raise HyperbenchError(
            f"{member.path} is truncated or is not well-formed XML ({error.msg}). Download or copy it again. "
            "An excerpt must have whole records, and close with </dblp> if it opens with <dblp>."
        ) from None
    if root is None or root.getparent() is not None:
        raise HyperbenchError(f"{member.path} does not open with a <dblp> element. Give only dblp's dump.")
    etree.SubElement(root, "end")
    yield root


BUILDER = Builder(
    summary="Papers of dblp.xml, grouped by author and labelled by venue",
    read=read,
    options=PaperOptions,
)
