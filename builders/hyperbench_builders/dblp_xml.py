"""dblp's XML dump."""

from collections.abc import Callable, Iterator
from html.entities import name2codepoint
from itertools import islice
from pathlib import Path
from typing import Any

import pyarrow as pa
from lxml import etree

from hyperbench.archive.manifest import Terms
from hyperbench.building.source import Builder, Job, Source
from hyperbench.errors import HyperbenchError
from hyperbench.progress import progress
from hyperbench_builders.inputs import Member, files, members, plain_name
from hyperbench_builders.options import PaperOptions
from hyperbench_builders.papers import (
    OUTSIDE_YEARS,
    distinct_papers,
    pseudonyms,
    to_papers,
    without_addresses,
)
from hyperbench_builders.scanning import Tally, report
from hyperbench_builders.staging import stage_in, write_part

PAPERS = ("article", "inproceedings", "incollection", "book", "phdthesis", "mastersthesis")
_OTHERS = ("www", "proceedings", "data", "person")
_BATCH = 100_000
_ROW = pa.struct(
    {"node": pa.string(), "title": pa.string(), "year": pa.string(), "names": pa.list_(pa.string())}
)


def read(job: Job, options: PaperOptions) -> Source:
    def parse(folder: Path) -> dict[str, Any]:
        tally = Tally()
        dtd = b"".join(member.stream.read() for member in members(job.paths, _named(".dtd")))
        with progress(
            "Reading records", sum(f.stat().st_size for f in files(job.paths)), in_bytes=True
        ) as advance:
            rows = (
                row
                for member in members(job.paths, _named(".xml"), advance)
                for row in _papers(member, dtd, tally)
            )
            for number, batch in enumerate(iter(lambda: list(islice(rows, _BATCH)), [])):
                write_part(pa.Table.from_struct_array(pa.array(batch, _ROW)), folder / f"{number:08}.parquet")
        return tally.model_dump()

    with stage_in(job) as staging:
        report(staging, "papers", Tally(**staging.stage("records", parse)))
        if not (parts := sorted(staging.folder("records").glob("*.parquet"))):
            raise HyperbenchError("Found no dblp papers. Give dblp.xml or dblp.xml.gz.")
        staging.view("records", parts, "* REPLACE (TRY_CAST(year AS INTEGER) AS year)")
        staging.dropped[OUTSIDE_YEARS] += staging.value(
            f"SELECT count(*) FROM records WHERE NOT {options.in_years()}"
        )
        # Under other prefixes, the second part of a key is a publisher or a country.
        query = f"""SELECT node, {without_addresses("title")} AS title, {pseudonyms("names")} AS authors,
            nullif(regexp_extract(node, '^((conf|journals|series|reference)/[^/]+)/', 1), '') AS label
            FROM records WHERE {options.in_years()}"""
        staging.table("named", "Replacing names", query)
        staging.db.execute("CREATE VIEW papers AS SELECT * EXCLUDE (file_row_number) FROM named")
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


def _papers(member: Member, dtd: bytes, tally: Tally) -> Iterator[tuple[str, str, str | None, list[str]]]:
    parser = etree.XMLPullParser(tag=PAPERS + _OTHERS, load_dtd=True, resolve_entities=True, no_network=True)
    parser.resolvers.add(_LocalDtd(dtd))
    try:
        while data := member.stream.read(1 << 16):
            parser.feed(data)
            for _, record in parser.read_events():
                yield from _paper(record, member.path, tally)
                record.clear()
                while record.getprevious() is not None:
                    del record.getparent()[0]
        parser.close()
    except etree.XMLSyntaxError as error:
        raise HyperbenchError(
            f"{member.path} is truncated or is not well-formed XML ({error.msg}). Download or copy it again."
        ) from None


def _paper(
    record: etree._Element, path: str, tally: Tally
) -> Iterator[tuple[str, str, str | None, list[str]]]:
    tally.records += 1
    if record.tag not in PAPERS:
        tally.dropped["not a paper"] += 1
    elif key := record.get("key"):
        title, year, names = "", None, []
        for child in record.iterchildren("author", "title", "year"):
            tag = child.tag
            if tag == "author":
                names.append(child.text or "")
            elif tag == "year":
                year = child.text
            else:
                title = "".join(child.itertext()) if len(child) else child.text or ""
        yield key, title, year, names
    else:
        tally.add(Tally(malformed=1, examples=[f"{path}, line {record.sourceline}: no key"]))


BUILDER = Builder(
    summary="Papers of dblp.xml, grouped by author and labelled by venue",
    read=read,
    terms=Terms(licence="CC0", credit="The dblp computer science bibliography", redistributable=True),
    options=PaperOptions,
)
