"""AMiner's citation dumps and the Open Academic Graph, in whichever container they come."""

import re
from functools import partial
from typing import Literal

from pydantic import Field

from hyperbench.archive.manifest import Terms
from hyperbench.building.source import Builder, Job, Source
from hyperbench.errors import HyperbenchError
from hyperbench_builders.readers import blocks
from hyperbench_builders.readers.containers import Member
from hyperbench_builders.readers.json_records import ARRAY, JsonRecords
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
from hyperbench_builders.steps.workspace import stage_in

_TAGGED = re.compile(rb"^#index", re.MULTILINE)
_LINES = re.compile(rb'^(\xef\xbb\xbf)? *\{ *"', re.MULTILINE)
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
        if options.label == "field" and not staging.value(
            "SELECT 1 FROM papers WHERE label NOT NULL LIMIT 1"
        ):
            raise HyperbenchError("No paper here has a field of study (`fos`). Use --label venue.")
        return to_papers(staging, distinct_papers(staging, "papers", "len(authors) DESC"), options)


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


def _json_reading(options: AminerOptions) -> Reading:
    columns = {
        "node": ["id", "_id"],
        "title": ["title"],
        "year_text": ["year"],
        "ids": ["authors.[].id", "authors.[]._id"],
        "names": ["authors.[]"],  # V10's bare names. An author object with no id is not known by its name.
    }
    if options.label == "venue":
        columns["venue"] = ["venue", *(f"venue.{key}" for key in ("raw", "name", "name_d", "id", "_id"))]
        label = "venue"
    else:
        columns |= {"fields": ["fos.[].name", "fos.[]"], "weights": ["fos.[].w"]}
        weights = (
            "list_transform(weights, lambda w, i: if(fields[i] IS NULL, NULL, coalesce(try(w::DOUBLE), 0)))"
        )
        label = f"fields[list_position({weights}, list_max({weights}))]"
    abstract = ""
    if options.abstracts:
        columns |= {"plain": ["abstract"], "indexed": ["indexed_abstract"]}
        abstract = f", coalesce(plain, {indexed_words('indexed')}) AS abstract"
    query = f"""
        SELECT position, node, {without_addresses("title")} AS title, {label} AS label, authors {abstract},
            CASE WHEN node IS NULL THEN 'no paper id' END AS fault, {year_skip(options)} AS skip,
            len(names) - len(authors) AS "count: {NO_AUTHOR_ID}"
        FROM (
            SELECT *, TRY_CAST(year_text AS INTEGER) AS year,
                CASE WHEN len(ids) > 0 THEN ids ELSE {pseudonyms("names")} END AS authors
            FROM block
        )"""
    return Reading("papers", JsonRecords(columns, whole=["indexed"], compact=["ids"]), query)


def _tagged_query(options: AminerOptions) -> str:
    def tag(pattern: str) -> str:
        return f"nullif(trim(regexp_extract(text, '(?m)^#(?:{pattern})([^\\r\\n]*)', 1)), '')"

    label = tag("conf|c") if options.label == "venue" else "NULL::VARCHAR"
    abstract = f", {tag('!')} AS abstract" if options.abstracts else ""
    return f"""
        SELECT position, node, {without_addresses("title")} AS title, {label} AS label,
            {pseudonyms("string_split(names, if(contains(names, ';'), ';', ','))")} AS authors {abstract},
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
