"""DBIS, in metapath2vec's layout: papers with their venues, grouped by author."""

from functools import partial

from hyperbench.building.source import Builder, Job, Source
from hyperbench.errors import HyperbenchError
from hyperbench.support.settings import Settings
from hyperbench.tables.dialect import Dialect
from hyperbench_builders.readers.blocks import INCOMPLETE, delimited
from hyperbench_builders.readers.containers import Member, plain_name
from hyperbench_builders.steps.id_map import to_source
from hyperbench_builders.steps.scan import Reading, scan
from hyperbench_builders.steps.workspace import stage_in, whole_number


def _reading(table: str, value: str) -> Reading:
    query = f"""SELECT position, {whole_number("first")} AS id, {value} AS value,
        CASE WHEN id IS NULL OR value IS NULL THEN '{INCOMPLETE}' END AS fault FROM block"""
    return Reading(
        table, partial(delimited, Dialect("\t", 2, {0: "first", 1: "second"}, quoted=False)), query
    )


_READINGS = {
    "paper_author.txt": _reading("paper_author", whole_number("second")),
    "paper_conf.txt": _reading("paper_conf", whole_number("second")),
    # metapath2vec marks a venue by a leading v.
    "id_conf.txt": _reading("id_conf", "regexp_replace(trim(second), '^v', '')"),
}


def _choose(member: Member) -> Reading:
    if b"\t" not in member.head():
        raise HyperbenchError(
            f"{member.path} is not two columns separated by a tab. Give the published file."
        )
    return _READINGS[member.name]


def read(job: Job, options: Settings) -> Source:
    with stage_in(job) as staging:
        found = scan(staging, _choose, lambda path: plain_name(path) in _READINGS)
        if missing := [f"{table}.txt" for table in ("paper_author", "paper_conf") if not found.get(table)]:
            raise HyperbenchError(f"Found no records of {' or '.join(missing)}. Give the net_dbis folder.")
        clash = "SELECT id FROM paper_conf GROUP BY id HAVING min(value) < max(value) ORDER BY id"
        if (paper := staging.value(clash)) is not None:
            raise HyperbenchError(f"paper_conf.txt gives paper {paper} more than one venue. Keep one.")
        nodes = """SELECT id AS node, min(label) AS label FROM (
            SELECT id, value AS label FROM paper_conf UNION ALL SELECT id, NULL FROM paper_author
        ) GROUP BY id"""
        if "id_conf" in found:
            names = "SELECT id AS label, min(nullif(value, '')) AS label_name FROM id_conf GROUP BY id"
            nodes = f"SELECT * FROM ({nodes}) LEFT JOIN ({names}) USING (label)"
        return to_source(
            staging, incidences="SELECT id AS node, value AS hyperedge FROM paper_author", nodes=nodes
        )


BUILDER = Builder(
    summary="DBIS: paper_author.txt, paper_conf.txt and id_conf.txt",
    read=read,
)
