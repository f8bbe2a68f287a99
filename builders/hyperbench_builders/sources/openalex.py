"""Works from an OpenAlex snapshot, or from saved pages of its API."""

import json
import re
from functools import partial
from typing import Literal

from pydantic import Field

from hyperbench.building.source import Builder, Job, Source
from hyperbench.errors import HyperbenchError
from hyperbench.support.progress import note
from hyperbench_builders.readers import blocks
from hyperbench_builders.readers.containers import Member, plain_name, truncated
from hyperbench_builders.readers.json_records import ANY, TEXT, JsonRecords
from hyperbench_builders.steps.options import AbstractOptions
from hyperbench_builders.steps.papers import (
    NO_AUTHOR_ID,
    distinct_papers,
    inverted_words,
    to_papers,
    without_addresses,
    year_skip,
)
from hyperbench_builders.steps.scan import Reading, scan
from hyperbench_builders.steps.workspace import stage_in

_PAGE = re.compile(rb'\s*\{\s*"(meta|results)"')
_OTHER_ENTITY = re.compile(r"/data/(jsonl/)?(?!works/)[a-z_-]+s/updated_date=|/merged_ids/")
_WORK_FILE = re.compile(r".*\.(jsonl?|ndjson)|part_[^.]*(\.txt)?")
_NAMED: dict = {"id": TEXT, "display_name": TEXT}
_PLACEHOLDERS = "'A9999999999', 'A5317838346'"
"""OpenAlex's null author and deleted author stand for many people."""


class OpenAlexOptions(AbstractOptions):
    label: Literal["subfield", "field", "topic", "venue"] = Field(
        "subfield", description="A level of the work's primary topic, or its primary source."
    )


def read(job: Job, options: OpenAlexOptions) -> Source:
    with stage_in(job) as staging:
        if not scan(staging, partial(_choose, options), _wanted, numbered=True):
            raise HyperbenchError(
                "Found no OpenAlex works. Give the `works` folder of the snapshot's JSON lines, or its "
                ".gz files. The Parquet copy is not read."
            )
        # Only a work's latest record says whether it is retracted, or from which year.
        latest = distinct_papers(staging, "works", "version DESC")
        query = f"SELECT excluded, count(*), sum(unknown) FROM ({latest}) GROUP BY excluded"
        for reason, works, unknown in staging.db.sql(query).fetchall():
            staging.dropped[reason or NO_AUTHOR_ID] += works if reason else unknown or 0
        kept = f"SELECT * EXCLUDE (excluded, unknown, version) FROM ({latest}) WHERE excluded IS NULL"
        return to_papers(staging, kept, options)


def _wanted(path: str) -> bool:
    name = plain_name(path)
    compressed = not path.lower().endswith(name)
    is_data = _WORK_FILE.fullmatch(name) or (compressed and not name.endswith((".csv", ".parquet")))
    return bool(is_data) and not name.startswith("manifest") and not _OTHER_ENTITY.search(f"/{path}")


def _choose(options: OpenAlexOptions, member: Member) -> Reading | None:
    """The snapshot keeps other files beside its works. Those named like works must be works."""
    if not _WORK_FILE.fullmatch(member.name) and not member.head().lstrip().startswith((b"{", b"[")):
        note(f"Skipped {member.path}, which is not JSON.")
        return None
    dates = re.findall(r"updated_date=(\d{4}-\d\d-\d\d)", member.path)
    keys = ["id", "title", "display_name", "publication_year", "publication_date", "updated_date"]
    keys += ["is_paratext", "is_retracted"]
    structure: dict = dict.fromkeys(keys, TEXT) | {
        "authorships": [{"author": {"id": TEXT}}],
        "primary_location": {"source": _NAMED},
        "primary_topic": _NAMED | {"subfield": _NAMED, "field": _NAMED},
    }
    if not options.titles_only:
        structure["abstract_inverted_index"] = ANY
    records = JsonRecords(structure)
    layout = partial(_page, records) if _PAGE.match(member.head()) else records
    return Reading("works", layout, _query(options, dates[-1] if dates else ""))


def _page(records: JsonRecords, member: Member, size: int) -> blocks.Blocks:
    text = blocks.require_short(member, member.stream.read(blocks.MAX_RECORD + 1))
    try:
        lines = "".join(json.dumps(work) + "\n" for work in json.loads(text.decode())["results"])
    except (ValueError, KeyError, TypeError, RecursionError):
        raise truncated(member.path, "it is not one whole page of the API, in UTF-8") from None
    yield lines.encode(), records.parse


def _query(options: OpenAlexOptions, date: str) -> str:
    label = {"venue": "primary_location.source", "topic": "primary_topic"}.get(
        options.label, f"primary_topic.{options.label}"
    )
    abstract = "" if options.titles_only else f", {inverted_words('abstract_inverted_index')} AS abstract"
    short = "replace({}, 'https://openalex.org/', '')".format
    return f"""
        SELECT position, node, {without_addresses("text")} AS title, {short(f"{label}.id")} AS label,
            {label}.display_name AS label_name, authors {abstract},
            concat('{date} ', updated_date) AS version, len(authorships) - len(authors) AS unknown,
            CASE WHEN is_retracted = 'true' THEN 'retracted work' WHEN is_paratext = 'true' THEN 'paratext'
                ELSE {year_skip(options)} END AS excluded,
            CASE WHEN node IS NULL OR NOT prefix(node, 'W') THEN 'no work id' END AS fault
        FROM (
            SELECT *, {short("id")} AS node, coalesce(title, display_name) AS text,
                TRY_CAST(left(coalesce(publication_year, publication_date), 4) AS INTEGER) AS year,
                list_filter([{short("a.author.id")} FOR a IN authorships],
                    lambda a: a NOT IN ({_PLACEHOLDERS})) AS authors
            FROM (SELECT position, doc.* FROM block)
        )"""


BUILDER = Builder(
    summary="OpenAlex works, grouped by author",
    read=read,
    options=OpenAlexOptions,
)
