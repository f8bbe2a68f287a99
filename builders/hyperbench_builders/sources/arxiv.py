"""Geiger's ArXiV Archive: a table for each category, which lists the papers of that category."""

import io
from collections.abc import Iterator
from dataclasses import replace

import pyarrow as pa
import pyarrow.csv

from hyperbench.building.source import Builder, Job, Source
from hyperbench.errors import HyperbenchError
from hyperbench.tables.delimited import read_rows
from hyperbench.tables.dialect import find_dialect
from hyperbench_builders.readers.containers import Member, members, not_utf8, plain_name, truncated
from hyperbench_builders.steps.options import TextOptions
from hyperbench_builders.steps.papers import (
    distinct_papers,
    pseudonyms,
    to_papers,
    without_addresses,
    without_names,
)
from hyperbench_builders.steps.workspace import stage_in

_COLUMNS = ("arxiv_id", "title", "abstract", "author_text", "primary_cat")

# Ids went through a float, which drops zeros at both ends and can add noise, as in 1501.0004800000002.
_PAPER_ID = r"""CASE WHEN regexp_full_match(id, '[a-zA-Z.-]+/\d{7}') THEN id
    WHEN NOT regexp_full_match(id, '\d{3,4}(\.\d+)?') THEN NULL
    WHEN try(id::DOUBLE) < 1501 THEN printf('%09.4f', try(id::DOUBLE))
    ELSE printf('%010.5f', try(id::DOUBLE)) END"""


def read(job: Job, options: TextOptions) -> Source:
    with stage_in(job) as staging:
        staging.load("listings", "Reading papers", lambda: _listings(job))
        rows = f"""SELECT *, {_PAPER_ID} AS node, string_split(author_text, ',') AS names
            FROM (SELECT *, trim(arxiv_id) AS id FROM listings)
            WHERE concat(id, title, abstract, author_text) <> ''"""
        if found := staging.value(
            f"SELECT [category, id] FROM ({rows}) WHERE node IS NULL ORDER BY 1 LIMIT 1"
        ):
            raise HyperbenchError(
                f"The file of {found[0]} has {found[1][:40]!r} for an arXiv id. Give it as it was published."
            )
        title, abstract = (without_names(f"trim({column})", "names") for column in ("title", "abstract"))
        # A paper that is here only through a cross-listing would leave its class incomplete.
        query = f"""SELECT node, {without_addresses(title)} AS title,
                CASE WHEN lower(trim(primary_cat)) IN (SELECT DISTINCT category FROM listings)
                    THEN trim(primary_cat) END AS label,
                {pseudonyms("names")} AS authors, {abstract} AS abstract
            FROM ({rows})"""
        staging.numbered("papers", [staging.table("named", "Replacing names", query)])
        return to_papers(staging, distinct_papers(staging, "papers"), options)


def _listings(job: Job) -> Iterator[pa.RecordBatch]:
    count = 0
    for member in members(job.paths, lambda path: plain_name(path).endswith(".tsv")):
        for batch in _rows(member):
            count += len(batch)
            yield batch.append_column("category", pa.repeat(member.name.removesuffix(".tsv"), len(batch)))
    if not count:
        raise HyperbenchError("Found no arXiv papers. Give files of one category each, such as cs.DB.tsv.xz.")


def _rows(member: Member) -> Iterator[pa.RecordBatch]:
    try:
        dialect = find_dialect(io.BytesIO(member.head_lines()), member.path, [_COLUMNS])
        names = {at: name for at, name in dialect.names.items() if name in _COLUMNS}
        for batch in read_rows(member.stream, replace(dialect, names=names), _skip_if_blank):
            yield batch.rename_columns(list(names.values()))
    except UnicodeError:
        raise not_utf8(member.path) from None
    except pa.ArrowInvalid as error:
        raise truncated(member.path, ascii(str(error)[:80])) from None


def _skip_if_blank(row: pyarrow.csv.InvalidRow) -> str:
    return "error" if row.text.strip() else "skip"


BUILDER = Builder(
    summary="ArXiV Archive's per-category tables: papers, grouped by author",
    read=read,
    options=TextOptions,
)
