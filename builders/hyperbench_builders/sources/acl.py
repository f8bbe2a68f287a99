"""The ACL Anthology: papers by author. The cut is real: it parts a person's papers by the name on them."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import yaml
from lxml import etree
from pydantic import BaseModel, TypeAdapter, ValidationError

from hyperbench.building.source import Builder, Cut, Job, Source
from hyperbench.errors import HyperbenchError
from hyperbench.hypergraph import Hypergraph
from hyperbench.support.settings import describe
from hyperbench_builders.readers.blocks import MAX_RECORD, require_short
from hyperbench_builders.readers.containers import Member, members, truncated
from hyperbench_builders.steps.options import TextOptions
from hyperbench_builders.steps.papers import one_line, pseudonym, to_papers, without_addresses, without_names
from hyperbench_builders.steps.workspace import Staging, stage_in

CATCH_ALLS = ("ws", "findings")
"""Venues that say nothing of a paper's subject."""
SMALLEST_HALF = 2
_WANTED = re.compile(r"/data/(xml/[^/]+\.xml|yaml/name_variants\.yaml)$")
_FILES = 256
"""In a staged table."""
_FIELD = '<value-of select="normalize-space({})"/><text>&#9;</text>'.format
_LINES = f"""<stylesheet xmlns="http://www.w3.org/1999/XSL/Transform" version="1.0">
    <output method="text" encoding="UTF-8"/>
    <template match="/"><for-each select="collection/volume/paper">
        {"".join(map(_FIELD, ["../../@id", "../@id", "@id", "../meta[1]/venue[1]", "title", "abstract"]))}
        <for-each select="author">{"".join(map(_FIELD, ["@id", "first", "last"]))}</for-each>
        <text>&#10;</text>
    </for-each></template>
</stylesheet>"""
"""A tab-separated line for each paper: six fields, then three for each author."""

# Before 2020, an id packs the volume's number and the paper's into four digits.
_PAPER_ID = """CASE WHEN regexp_matches(collection, '^[0-9]') OR volume_number IS NULL OR number IS NULL
        THEN collection || '-' || volume || '.' || paper
    WHEN prefix(collection, 'W') OR collection = 'C69' OR (collection = 'D19' AND volume_number >= 5)
        THEN printf('%s-%02d%02d', collection, volume_number, number)
    ELSE printf('%s-%d%03d', collection, volume_number, number) END"""


class _Name(BaseModel, frozen=True, str_strip_whitespace=True):
    first: str = ""
    last: str


class _Person(BaseModel):
    canonical: _Name
    id: str = ""
    variants: list[_Name] = []


def read(job: Job, options: TextOptions) -> Source:
    with stage_in(job) as staging:
        variants = staging.folder("records") / "name_variants.json"
        staging.load("records", "Reading papers", lambda: _records(job, variants))
        _papers(staging)
        _authorships(staging, TypeAdapter(list[_Person]).validate_json(variants.read_bytes()))
        papers = "SELECT node, title, abstract, label FROM papers"
        source = to_papers(staging, papers, options, "SELECT node, hyperedge FROM authorships")
        return replace(source, cut=_cut(staging, source))


def _records(job: Job, variants: Path) -> Iterator[pa.Table]:
    """The papers' fields. The name variants are met on the way, and saved."""
    transform = etree.XSLT(etree.XML(_LINES), access_control=etree.XSLTAccessControl.DENY_ALL)
    found: Counter[str] = Counter()

    def texts() -> Iterator[bytes]:
        for member in members(job.paths, _WANTED.search):
            content = require_short(member, member.stream.read(MAX_RECORD + 1))
            if member.name.endswith(".yaml"):
                found["variants"] += 1
                variants.write_bytes(_people(member, content))
            elif text := bytes(transform(_tree(member, content))):
                found["papers"] += 1
                yield text.removesuffix(b"\n")

    stream = texts()
    while batch := list(islice(stream, _FILES)):
        lines = pc.split_pattern(pa.array(batch, pa.large_string()), "\n").flatten()
        yield pa.table({"fields": pc.split_pattern(lines, "\t")})
    if not found["papers"] or found["variants"] != 1:
        raise HyperbenchError(
            f"Found {found['papers']:,} files of papers in data/xml and {found['variants']} named "
            "data/yaml/name_variants.yaml. Give one checkout or tarball of the acl-anthology repository."
        )


def _tree(member: Member, content: bytes) -> etree._Element:
    try:
        return etree.XML(content, etree.XMLParser(resolve_entities="internal", no_network=True))
    except etree.XMLSyntaxError as error:
        raise truncated(member.path, error.msg) from None


def _people(member: Member, content: bytes) -> bytes:
    """The checked entries, as JSON. The base loader leaves a name such as No or True as text."""
    people = TypeAdapter(list[_Person])
    try:
        return people.dump_json(people.validate_python(yaml.load(content, yaml.BaseLoader) or []))
    except (yaml.YAMLError, RecursionError) as error:
        raise truncated(member.path, " ".join(str(error).split())) from None
    except ValidationError as error:
        raise truncated(member.path, describe(error)) from None


def _papers(staging: Staging) -> None:
    """Make the view `papers`."""
    first, last = one_line("fields[i + 1]"), one_line("fields[i + 2]")
    authors = f"[{{'id': fields[i], 'first': {first}, 'last': {last}}} FOR i IN range(7, len(fields), 3)]"
    title, abstract = (without_names(f"fields[{at}]", "names") for at in (5, 6))
    query = f"""
        SELECT {_PAPER_ID} AS node, {without_addresses(title)} AS title, {abstract} AS abstract, authors,
            CASE WHEN fields[4] NOT IN {("", *CATCH_ALLS)} THEN fields[4] END AS label
        FROM (
            SELECT *, fields[1] AS collection, fields[2] AS volume, fields[3] AS paper,
                TRY_CAST(volume AS INTEGER) AS volume_number, TRY_CAST(paper AS INTEGER) AS number,
                [a.first || ' ' || a.last FOR a IN authors] AS names
            FROM (SELECT fields, {authors} AS authors FROM records)
        )"""
    staging.table("papers", "Cleaning the text", query)
    if repeat := staging.value("SELECT node FROM papers GROUP BY node HAVING count(*) > 1 ORDER BY node"):
        raise HyperbenchError(f"Found the paper {repeat} twice. Give one copy of each file of data/xml.")


def _authorships(staging: Staging, people: list[_Person]) -> None:
    """Make the view `authorships`: a paper, the person, and the name that they wrote it under."""
    rows = [
        {
            "person": f"id {person.id}"
            if person.id
            else f"entry {person.canonical.first}\t{person.canonical.last}",
            **name.model_dump(),
        }
        for person in people
        for name in (person.canonical, *person.variants)
    ]
    schema = pa.schema(dict.fromkeys(("person", "first", "last"), pa.string()))
    staging.db.register("variants", pa.Table.from_pylist(rows, schema))
    person = "coalesce('id ' || nullif(id, ''), person, 'name ' || first || chr(9) || last)"
    query = f"""SELECT node, {pseudonym(person)} AS hyperedge, first, last
        FROM (SELECT node, unnest(authors, recursive := true) FROM papers) LEFT JOIN (
            SELECT {one_line("first")} AS first, {one_line("last")} AS last, min(person) AS person
            FROM variants GROUP BY 1, 2 HAVING count(DISTINCT variants.person) = 1
        ) USING (first, last) WHERE concat(id, first, last) <> ''"""
    staging.table("authorships", "Replacing names", query)


def _cut(staging: Staging, source: Source) -> Cut:
    """One half is the papers under a person's second most used name, and the other half is the rest."""
    assert isinstance(source.hyperedges, Path)
    staging.view("people", [source.hyperedges], "*, file_row_number")
    moved = staging.db.sql(f"""
        WITH names AS (
            SELECT hyperedge, first, last, count(DISTINCT node) AS size FROM authorships GROUP BY 1, 2, 3
            QUALIFY row_number() OVER (PARTITION BY hyperedge ORDER BY size DESC, first, last) = 2
        ), totals AS (SELECT hyperedge, count(DISTINCT node) AS total FROM authorships GROUP BY ALL)
        SELECT p.file_row_number * {source.hypergraph.num_nodes} + n.file_row_number AS key
        FROM authorships JOIN names USING (hyperedge, first, last) JOIN totals USING (hyperedge)
            JOIN people p ON hyperedge = p.source_id JOIN mapped_nodes n ON node = n.source_id
        WHERE least(size, total - size) >= {SMALLEST_HALF}""").fetchnumpy()["key"]
    rows = source.hypergraph.members
    hyperedges = rows.owners()
    second = np.isin(hyperedges.astype(np.int64) * rows.width + rows.indices, moved)
    halved, ranks = np.unique(hyperedges[second], return_inverse=True)
    hyperedges[second] = len(rows) + ranks
    origins = np.concatenate([np.arange(len(rows)), halved])
    return Cut(Hypergraph.from_incidences(rows.indices, hyperedges, rows.width, len(origins)), origins)


BUILDER = Builder(
    summary="The ACL Anthology's papers, grouped by author and cut by real name variants",
    read=read,
    options=TextOptions,
)
