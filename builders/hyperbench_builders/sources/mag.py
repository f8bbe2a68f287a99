"""The Microsoft Academic Graph's tab-separated tables."""

import re
from collections import Counter
from dataclasses import replace
from functools import partial
from typing import Literal

from pydantic import Field

from hyperbench.building.source import Builder, Job, Source
from hyperbench.errors import HyperbenchError
from hyperbench.tables.dialect import Dialect
from hyperbench_builders.readers.blocks import INCOMPLETE, delimited
from hyperbench_builders.readers.containers import Member, plain_name
from hyperbench_builders.steps.options import AbstractOptions
from hyperbench_builders.steps.papers import (
    NO_AUTHOR_ID,
    distinct_papers,
    indexed_words,
    to_papers,
    without_addresses,
    year_skip,
)
from hyperbench_builders.steps.scan import Reading, scan
from hyperbench_builders.steps.workspace import stage_in

_PADDED = re.compile(rb"\A[^\n]*\t\d{4}-\d\d-\d\d\t\r?\n")
"""A first line with a tab after CreatedDate, which is the last column in every version."""
_WIDTHS = {
    "Papers": range(22, 27),
    "PaperAuthorAffiliations": range(4, 7),
    "PaperFieldsOfStudy": range(3, 5),
    "FieldsOfStudy": range(6, 16),
    "PaperAbstractsInvertedIndex": range(2, 3),
    "Journals": range(4, 16),
    "ConferenceSeries": range(4, 16),
}


class MagOptions(AbstractOptions):
    label: Literal["venue", "field"] = Field(
        "venue", description="A paper's journal or conference series, or its best-scored field of study."
    )
    field_level: int = Field(1, ge=0, le=5, description="Level of the fields of study; 0 is the broadest.")


def read(job: Job, options: MagOptions) -> Source:
    needed = ["Papers", "PaperAuthorAffiliations"]
    needed += ["PaperFieldsOfStudy", "FieldsOfStudy"] if options.label == "field" else []
    needed += ["PaperAbstractsInvertedIndex"] if options.abstracts else []
    venues = ["Journals", "ConferenceSeries"] if options.label == "venue" else []
    wanted = needed + venues + ([] if options.titles_only else ["PaperAbstractsInvertedIndex"])
    with stage_in(job) as staging:
        found = scan(staging, partial(_reading, options), lambda path: _table(path) in wanted)
        if missing := [f"{table}.txt" for table in needed if table not in found]:
            raise HyperbenchError(
                f"Found no records of {' or '.join(missing)}. Give MAG's folder or all of these files, "
                "plain or as .gz, .zst, .xz or .bz2. "
                "A copy without fields of study or abstracts needs --label venue and no --abstracts."
            )
        papers = distinct_papers(staging, "Papers")
        if options.label == "field":
            papers = f"""SELECT p.* EXCLUDE (label), f.label FROM ({papers}) p LEFT JOIN (
                SELECT node, arg_max(field, (score, -field)) AS label FROM PaperFieldsOfStudy
                SEMI JOIN (FROM FieldsOfStudy WHERE level = {options.field_level}) ON field = id GROUP BY node
            ) f USING (node)"""
        if "PaperAbstractsInvertedIndex" in found:
            papers = f"""SELECT * FROM ({papers}) LEFT JOIN (
                SELECT node, min(abstract) AS abstract FROM PaperAbstractsInvertedIndex GROUP BY node
            ) USING (node)"""
        source = to_papers(staging, papers, options, "SELECT * FROM PaperAuthorAffiliations")
        names: dict[str, str] = {}
        for table in found.keys() & {"FieldsOfStudy", *venues} if source.class_names else ():
            query = f"""SELECT id::VARCHAR, min(t.name) FROM {table} t
                SEMI JOIN mapped_classes ON id = label GROUP BY id"""
            names |= staging.db.sql(query).fetchall()
        return replace(
            source, class_names=source.class_names and [names.get(id) or id for id in source.class_names]
        )


def _table(path: str) -> str | None:
    """The table that a file is, or is a numbered part of."""
    name = re.sub(r"\.txt(\.\d+)?$", ".txt", plain_name(path))
    return next((table for table in _WIDTHS if name == f"{table.lower()}.txt"), None)


def _reading(options: MagOptions, member: Member) -> Reading | None:
    table = _table(member.path)
    widths = Counter(line.count(b"\t") + 1 for line in member.head().splitlines()[:1000] if line)
    if not table or not widths:
        return None
    width, allowed = widths.most_common(1)[0][0], _WIDTHS[table]
    if width not in allowed:
        raise HyperbenchError(
            f"{member.path} has {width} tab-separated columns, and MAG's {table} has {allowed[0]} to "
            f"{allowed[-1]}. Give the file as it was published."
        )

    def reading(
        columns: dict[str, int], numbers: dict[str, str], select: str, fault: str = "NULL"
    ) -> Reading:
        """The columns in `numbers` are cast to their type; the first cannot be empty."""
        casts = ", ".join(f"TRY_CAST({name} AS {kind}) AS {name}" for name, kind in numbers.items())
        texts = ", ".join(f"{name} NOT NULL AS has_{name}" for name in numbers)
        wrong = " OR ".join(
            [f"{next(iter(numbers))} IS NULL", *(f"has_{name} AND {name} IS NULL" for name in numbers)]
        )
        cells = ", ".join(f"nullif({name}, '') AS {name}" for name in columns)
        query = f"""SELECT position, {select},
            CASE WHEN {wrong} THEN 'not a number where one belongs' ELSE {fault} END AS fault
            FROM (SELECT * REPLACE ({casts}), {texts} FROM (SELECT position, {cells} FROM block))"""
        dialect = Dialect("\t", width, {at: name for name, at in columns.items()}, quoted=False)
        return Reading(table, partial(delimited, dialect), query)

    if table == "Papers":
        padded = bool(_PADDED.search(member.head()))
        journal = 11 if width - padded >= 24 else 10  # OnlineDate came in before it.
        return reading(
            {"node": 0, "title": 5, "year": 7, "journal": journal, "series": journal + 1},
            {"node": "BIGINT", "year": "INTEGER", "journal": "BIGINT", "series": "BIGINT"},
            f"""node, {without_addresses("title")} AS title, coalesce(journal, series) AS label,
                {year_skip(options)} AS skip""",
        )
    if table == "PaperAuthorAffiliations":
        skip = f"CASE WHEN hyperedge IS NULL THEN '{NO_AUTHOR_ID}' END AS skip"
        return reading(
            {"node": 0, "hyperedge": 1}, {"node": "BIGINT", "hyperedge": "BIGINT"}, f"node, hyperedge, {skip}"
        )
    if table == "PaperFieldsOfStudy":
        numbers = {"node": "BIGINT", "field": "BIGINT", "score": "DOUBLE"}
        return reading(
            {"node": 0, "field": 1, "score": 2}, numbers, "node, field, coalesce(score, 0) AS score"
        )
    if table == "FieldsOfStudy":
        return reading(
            {"id": 0, "name": 3, "level": 5}, {"id": "BIGINT", "level": "INTEGER"}, "id, name, level"
        )
    if table == "PaperAbstractsInvertedIndex":
        fault = f"CASE WHEN NOT json_valid(words) THEN '{INCOMPLETE}' END"
        return reading(
            {"node": 0, "words": 1}, {"node": "BIGINT"}, f"node, {indexed_words('words')} AS abstract", fault
        )
    return reading({"id": 0, "name": 3}, {"id": "BIGINT"}, "id, name")


BUILDER = Builder(
    summary="Microsoft Academic Graph papers, grouped by author",
    read=read,
    options=MagOptions,
)
