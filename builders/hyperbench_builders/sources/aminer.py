"""AMiner's citation dumps and the Open Academic Graph, in whichever container they come."""

import re
from functools import partial
from typing import Literal

from pydantic import Field

from hyperbench.building.source import Builder, Job, Source
from hyperbench.errors import HyperbenchError
from hyperbench.support.progress import note
from hyperbench_builders.readers import blocks
from hyperbench_builders.readers.containers import Member
from hyperbench_builders.readers.json_records import ANY, ARRAY, TEXT, JsonRecords, is_nested
from hyperbench_builders.steps.options import AbstractOptions
from hyperbench_builders.steps.papers import (
    NO_AUTHOR_ID,
    distinct_papers,
    indexed_words,
    pseudonyms,
    to_papers,
    without_addresses,
    year_skip,
)
from hyperbench_builders.steps.scan import Reading, scan
from hyperbench_builders.steps.workspace import Staging, stage_in

_TAGGED = re.compile(rb"^#index", re.MULTILINE)
_LINES = re.compile(rb'^ *\{ *"', re.MULTILINE)
_DATA_NAME = re.compile(r"(?!readme|licen[cs]e).*\.(txt|jsonl?|ndjson)")


class AminerOptions(AbstractOptions):
    label: Literal["venue", "field"] = Field(
        "venue", description="A paper's venue, or its main field of study."
    )


def read(job: Job, options: AminerOptions) -> Source:
    with stage_in(job) as staging:
        if not scan(staging, partial(_choose, options), numbered=True):
            raise HyperbenchError(
                "Found no AMiner records. Give a dump from https://www.aminer.org/citation: "
                "tagged text, JSON lines or a JSON array."
            )
        if options.label == "field" and not _any(staging, "label NOT NULL"):
            raise HyperbenchError("No paper here has a field of study (`fos`). Use --label venue.")
        papers = _with_venues(staging, _with_authors(staging))
        staging.db.execute(
            f"CREATE VIEW settled AS SELECT * EXCLUDE (by_id, unidentified, venue_id) FROM ({papers})"
        )
        return to_papers(staging, distinct_papers(staging, "settled", "len(authors) DESC"), options)


def _any(staging: Staging, condition: str) -> bool:
    return bool(staging.value(f"SELECT 1 FROM papers WHERE {condition} LIMIT 1"))


def _with_authors(staging: Staging) -> str:
    """Names stand in for ids only if there are none at all. Beside ids, they would split people in two."""
    if _any(staging, "by_id") or not (named := staging.value("SELECT sum(len(unidentified)) FROM papers")):
        return "SELECT * FROM papers"
    note("No author has an id, so authors are grouped by name, and namesakes share a hyperedge.")
    staging.dropped[NO_AUTHOR_ID] -= named
    return "SELECT * REPLACE (list_concat(authors, unidentified) AS authors) FROM papers"


def _with_venues(staging: Staging, papers: str) -> str:
    """A venue's name has many spellings. A paper without its id gets that of the name, if it has just one."""
    if not _any(staging, "venue_id NOT NULL"):
        return papers
    query = """SELECT label, min(venue_id) AS known FROM papers WHERE venue_id NOT NULL AND label NOT NULL
        GROUP BY label HAVING min(venue_id) = max(venue_id)"""
    staging.table("venues", "Matching venues", query)
    return f"""SELECT p.* REPLACE (coalesce(venue_id, known, p.label) AS label), p.label AS label_name
        FROM ({papers}) p LEFT JOIN venues v ON p.label = v.label"""


def _choose(options: AminerOptions, member: Member) -> Reading | None:
    head = member.head()
    if _TAGGED.search(head):
        return Reading("papers", blocks.paragraphs, _tagged_query(options))
    if ARRAY.match(head) or _LINES.search(head):
        return _json_reading(options)
    if _DATA_NAME.fullmatch(member.name):
        raise HyperbenchError(
            f"{member.path} is not AMiner's tagged text, JSON lines or a JSON array in UTF-8. "
            "Give only the dump's files, as they were published."
        )
    return None


def _name(value: str, *keys: str) -> str:
    """SQL: `value` if it is a string, else the first of its `keys` that is filled."""
    inside = ", ".join(f"nullif(trim({value} ->> '{key}', ' '), '')" for key in keys) or "NULL"
    return f"CASE WHEN {is_nested(value)} THEN coalesce({inside}) ELSE {value} END"


def _json_reading(options: AminerOptions) -> Reading:
    ids = {"id": TEXT, "_id": TEXT}
    structure: dict = ids | {"title": TEXT, "year": TEXT, "authors": [ids]}
    if options.label == "venue":
        structure |= {"venue": ANY, "venue_id": TEXT}
        label = _name("doc.venue", "raw", "name", "name_d", "id", "_id")
    else:
        structure["fos"] = [ANY]
        weight = f"coalesce(CASE WHEN {is_nested('f')} THEN TRY_CAST(f ->> 'w' AS DOUBLE) END, 0)"
        fields = f"[{{'rank': -{weight}, 'place': i, 'name': {_name('f', 'name')}}} FOR f, i IN doc.fos]"
        label = f"list_min([field FOR field IN {fields} IF field.name NOT NULL]).name"
    abstract = ""
    if not options.titles_only:
        structure |= {"abstract": TEXT, "indexed_abstract": ANY}
        abstract = f", coalesce(doc.abstract, {indexed_words('doc.indexed_abstract')}) AS abstract"
    listed = "record ->> '$.authors[*]'"
    bare = f"[{_name('a')} FOR a IN {listed}]"  # As in V10.
    unidentified = f"[CASE WHEN {is_nested('a')} THEN a ->> 'name' END FOR a IN {listed}]"
    venue_id = "doc.venue_id" if options.label == "venue" else "NULL::VARCHAR"
    query = f"""
        SELECT position, node, {without_addresses("doc.title")} AS title, {label} AS label,
            CASE WHEN len(ids) > 0 THEN ids ELSE {pseudonyms(bare)} END AS authors {abstract},
            len(ids) > 0 AS by_id, {venue_id} AS venue_id,
            CASE WHEN len(ids) = 0 THEN {pseudonyms(unidentified)} END AS unidentified,
            CASE WHEN node IS NULL THEN 'no paper id' END AS fault, {year_skip(options)} AS skip,
            len(doc.authors) - len(authors) AS "count: {NO_AUTHOR_ID}"
        FROM (
            SELECT *, coalesce(doc.id, doc._id) AS node, TRY_CAST(doc.year AS INTEGER) AS year,
                list_filter([coalesce(a.id, a._id) FOR a IN doc.authors], lambda a: a NOT NULL) AS ids
            FROM block
        )"""
    return Reading("papers", JsonRecords(structure), query)


def _tagged_query(options: AminerOptions) -> str:
    def tag(pattern: str) -> str:
        return f"nullif(trim(regexp_extract(text, '(?m)^#(?:{pattern})([^\\r\\n]*)', 1)), '')"

    label = tag("conf|c") if options.label == "venue" else "NULL::VARCHAR"
    abstract = "" if options.titles_only else f", {tag('!')} AS abstract"
    return f"""
        SELECT position, node, {without_addresses("title")} AS title, {label} AS label,
            {pseudonyms("string_split(names, if(contains(names, ';'), ';', ','))")} AS authors {abstract},
            false AS by_id, NULL::VARCHAR AS venue_id, NULL::VARCHAR[] AS unidentified,
            CASE WHEN node IS NULL THEN '{blocks.INCOMPLETE}'
                WHEN len(string_split(text, chr(10) || '#index')) > 2 THEN 'two #index lines' END AS fault,
            {year_skip(options)} AS skip
        FROM (
            SELECT *, {tag("index")} AS node, {tag("[*]")} AS title, {tag("@")} AS names,
                TRY_CAST({tag("year|t")} AS INTEGER) AS year
            FROM (SELECT position, chr(10) || replace(record, '#citation', '') AS text FROM block)
            WHERE NOT regexp_full_match(text, '[\\s\\d]*')  -- Some dumps open with their number of papers.
        )"""


BUILDER = Builder(
    summary="AMiner or Open Academic Graph papers, grouped by author",
    read=read,
    options=AminerOptions,
)
