"""AMiner's citation dumps and the Open Academic Graph, in whichever container they come."""

import json
import re
from functools import partial
from typing import Literal

from pydantic import Field

from hyperbench.archive.manifest import Terms
from hyperbench.building.source import Builder, Job, Source
from hyperbench.errors import HyperbenchError
from hyperbench_builders import blocks, json_arrays
from hyperbench_builders.inputs import Member
from hyperbench_builders.options import AbstractOptions
from hyperbench_builders.papers import (
    NO_AUTHOR_ID,
    distinct_papers,
    indexed_words,
    present,
    pseudonyms,
    to_papers,
    without_addresses,
    year_skip,
)
from hyperbench_builders.scanning import Reading, scan
from hyperbench_builders.staging import stage_in

_ARRAY = re.compile(rb"(\xef\xbb\xbf)?\s{0,500}\[\s*\{")
_TAGGED = re.compile(rb"^#index", re.MULTILINE)
_LINES = re.compile(rb'^(\xef\xbb\xbf)? *\{ *"', re.MULTILINE)
_DATA_NAME = re.compile(r"(?!readme|licen[cs]e).*\.(txt|jsonl?|ndjson)")


class AminerOptions(AbstractOptions):
    label: Literal["venue", "field"] = Field(
        "venue", description="A paper's venue, or its main field of study."
    )


def read(job: Job, options: AminerOptions) -> Source:
    with stage_in(job) as staging:
        if not scan(staging, partial(_choose, options)):
            raise HyperbenchError(
                "Found no AMiner records. Give a dump from https://www.aminer.org/citation: "
                "tagged text, JSON lines or a JSON array."
            )
        if options.label == "field" and not staging.value(
            "SELECT 1 FROM papers WHERE label NOT NULL LIMIT 1"
        ):
            raise HyperbenchError("No paper here has a field of study (`fos`). Use --label venue.")
        return to_papers(staging, distinct_papers(staging, "papers", "len(authors) DESC"), options)


def _choose(options: AminerOptions, member: Member) -> Reading | None:
    head = member.head()
    if _ARRAY.match(head):
        return Reading("papers", json_arrays.objects, _json_query(options))
    if _TAGGED.search(head):
        return Reading("papers", blocks.paragraphs, _tagged_query(options))
    if _LINES.search(head):
        return Reading("papers", blocks.lines, _json_query(options))
    if _DATA_NAME.fullmatch(member.name):
        raise HyperbenchError(
            f"{member.path} is not AMiner's tagged text, JSON lines or a JSON array in UTF-8. "
            "Give only the dump's files, as they were published."
        )
    return None


def _json_query(options: AminerOptions) -> str:
    identity = {"id": "VARCHAR", "_id": "VARCHAR"}
    shape = {**identity, "title": "VARCHAR", "year": "INTEGER", "authors": [identity]}
    # from_json gives an object read as VARCHAR as its JSON text, so one column takes both of a field's forms.
    if options.label == "venue":
        shape["venue"] = "VARCHAR"
        names = json.dumps(dict.fromkeys(["raw", "name", "name_d", *identity], "VARCHAR"))
        parsed = f"CASE WHEN prefix(p.venue, '{{\"') OR p.venue = '{{}}' THEN try(from_json(p.venue, '{names}')) END"
        choices = ", ".join(present(f"detail.{key}") for key in json.loads(names))
        label = f"CASE WHEN detail IS NULL THEN {present('p.venue')} ELSE coalesce({choices}) END"
    else:
        shape["fos"] = "JSON"
        parsed = """list_filter(from_json(p.fos, '[{"name": "VARCHAR", "w": "DOUBLE"}]'), lambda f: f.name <> '')"""
        weights = "list_transform(detail, lambda f: coalesce(f.w, 0))"
        label = f"""CASE WHEN len(detail) > 0 THEN detail[list_position({weights}, list_max({weights}))].name
            WHEN json_type(p.fos, '$[0]') = 'VARCHAR' THEN {present("(p.fos ->> '$[0]')")} END"""
    abstract = ""
    if options.abstracts:
        shape |= {"abstract": "VARCHAR", "indexed_abstract": "VARCHAR"}
        abstract = f", coalesce(nullif(p.abstract, ''), {indexed_words('p.indexed_abstract')}) AS abstract"
    # V10 lists bare names. An author object without an id is never known by its name.
    names = """list_transform(
        list_filter(json_extract(record, '$.authors[*]'), lambda a: json_type(a) = 'VARCHAR'), lambda a: a ->> '$')"""
    return f"""
        SELECT position, node, {without_addresses("p.title")} AS title, {label} AS label, authors {abstract},
            CASE WHEN p IS NULL THEN '{blocks.INCOMPLETE}' WHEN node IS NULL THEN 'no paper id' END AS fault,
            {year_skip(options)} AS skip, len(p.authors) - len(authors) AS "count: {NO_AUTHOR_ID}"
        FROM (
            SELECT *, p.year, coalesce({present("p.id")}, {present("p._id")}) AS node, {parsed} AS detail,
                CASE WHEN len(ids) = 0 AND len(p.authors) > 0 THEN {pseudonyms(names)} ELSE ids END AS authors
            FROM (
                SELECT *, list_filter(
                    list_transform(p.authors, lambda a: coalesce({present("a.id")}, {present("a._id")})),
                    lambda id: id IS NOT NULL
                ) AS ids
                FROM (SELECT *, try(from_json(record, '{json.dumps(shape)}')) AS p FROM block)
            )
        )"""


def _tagged_query(options: AminerOptions) -> str:
    def tag(pattern: str) -> str:
        return f"nullif(trim(regexp_extract(text, '(?m)^#(?:{pattern})([^\\r\\n]*)', 1)), '')"

    label = tag("conf|c") if options.label == "venue" else "NULL::VARCHAR"
    abstract = f", {tag('!')} AS abstract" if options.abstracts else ""
    return f"""
        SELECT position, node, {without_addresses("title")} AS title, {label} AS label,
            {pseudonyms("string_split(names, CASE WHEN contains(names, ';') THEN ';' ELSE ',' END)")} AS authors
            {abstract},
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
    terms=Terms(
        licence="Reported to be for research use only; not confirmed with the publisher",
        credit="AMiner: Tang et al., KDD 2008",
        url="https://www.aminer.org/citation",
    ),
    options=AminerOptions,
)
