"""MAG-10: a line is a set of authors, with the conference where they published most together."""

import re
from functools import partial

import pyarrow as pa

from hyperbench.building.source import Builder, Job, Source
from hyperbench.errors import HyperbenchError
from hyperbench.support.settings import Settings
from hyperbench_builders.readers import blocks
from hyperbench_builders.readers.containers import Member, members, plain_name
from hyperbench_builders.steps.id_map import to_source
from hyperbench_builders.steps.papers import distinct_papers, pseudonym
from hyperbench_builders.steps.scan import Reading, scan
from hyperbench_builders.steps.workspace import stage_in

_PAPERS, _DESCRIPTION = "colored-mag.txt", "colored-mag-description.txt"

# A node is known by its authors. Their hash keeps the uncut hyperedges out of its source id.
_QUERY = rf"""SELECT position, {pseudonym("array_to_string(hyperedges, ',')")} AS node, hyperedges,
        TRY_CAST(parts[2] AS INTEGER) AS label,
        CASE WHEN len(parts) <> 2 OR NOT regexp_full_match(line, '\d{{1,18}}(,\d{{1,18}})* \d{{1,9}}')
            THEN '{blocks.INCOMPLETE}' END AS fault
    FROM (
        SELECT position, trim(record, e' \t\r\n') AS line, string_split(line, ' ') AS parts,
            list_sort(list_distinct(TRY_CAST(string_split(parts[1], ',') AS BIGINT[]))) AS hyperedges
        FROM block
    ) WHERE line <> ''"""


def read(job: Job, options: Settings) -> Source:
    names = [
        {"label": int(number), "label_name": name.decode(errors="replace")}
        for member in members(job.paths, partial(_is_named, _DESCRIPTION))
        for number, name in re.findall(rb"^(\d{1,9}): *(\S[^\r\n]*)", member.head(), re.MULTILINE)
    ]
    with stage_in(job) as staging:
        reading = Reading("papers", _lines, _QUERY)
        if not scan(staging, lambda member: reading, partial(_is_named, _PAPERS), numbered=True):
            raise HyperbenchError("Found no records of colored-MAG.txt. Give the MAG-10 folder.")
        schema = pa.schema({"label": pa.int32(), "label_name": pa.string()})
        staging.db.register(
            "names", pa.Table.from_pylist(list({n["label"]: n for n in names}.values()), schema)
        )
        nodes = f"SELECT * FROM ({distinct_papers(staging, 'papers')}) LEFT JOIN names USING (label)"
        return to_source(staging, incidences=None, nodes=nodes)


def _is_named(name: str, path: str) -> bool:
    return plain_name(path) == name


def _lines(member: Member, size: int) -> blocks.Blocks:
    return ((data, blocks.records) for data in blocks.whole_lines(member, size))


BUILDER = Builder(
    summary="MAG-10: colored-MAG.txt and colored-MAG-description.txt",
    read=read,
)
