"""The RecSys Challenge 2019 logs: hotels, grouped by user or session and labelled by country."""

import io
from dataclasses import replace
from functools import partial
from typing import Literal

import numpy as np
import scipy.sparse as sp
from pydantic import Field

from hyperbench.building.source import Builder, Job, Source
from hyperbench.errors import HyperbenchError
from hyperbench.support.progress import note
from hyperbench.tables.dialect import find_dialect
from hyperbench_builders.readers.blocks import delimited
from hyperbench_builders.readers.containers import Member, not_utf8, plain_name
from hyperbench_builders.steps.id_map import to_source
from hyperbench_builders.steps.options import ClassOptions
from hyperbench_builders.steps.papers import require_incidences
from hyperbench_builders.steps.scan import Reading, scan
from hyperbench_builders.steps.workspace import Staging, literal, stage_in, whole_number

HOTEL_ACTIONS = (
    "clickout item",
    "search for item",
    *(f"interaction item {kind}" for kind in ("deals", "image", "info", "rating")),
)
_COLUMNS = {
    "actions": ("user_id", "session_id", "action_type", "reference", "city"),
    "hotels": ("item_id", "properties"),
}


class TrivagoOptions(ClassOptions):
    group: Literal["user", "session"] = Field("user", description="Whose hotels make a hyperedge.")
    actions: Literal["all", "clickout"] = Field(
        "all", description="Which actions on a hotel count as a visit."
    )


def read(job: Job, options: TrivagoOptions) -> Source:
    with stage_in(job) as staging:
        found = scan(
            staging, partial(_choose, options), lambda path: plain_name(path).endswith((".csv", ".tsv"))
        )
        if "actions" not in found:
            raise HyperbenchError(
                "Found no log of actions. Give the challenge's train.csv and item_metadata.csv."
            )
        # The city describes the search, so a hotel can be met under several countries.
        nodes = """SELECT node, arg_min(country, (-visits, country)) AS label
            FROM (SELECT node, country, count(*) AS visits FROM actions GROUP BY ALL) GROUP BY node"""
        source = to_source(
            staging, incidences="SELECT node, hyperedge FROM actions", nodes=nodes, classes=options
        )
        require_incidences(source)
        features = _properties(staging, source.hypergraph.num_nodes) if "hotels" in found else None
        if features is None:
            note("No item_metadata.csv describes these hotels, so the dataset has no features.")
        return replace(source, features=features)


def _choose(options: TrivagoOptions, member: Member) -> Reading | None:
    if member.name.startswith("submission"):  # The challenge's example answer comes with the logs.
        return None
    try:
        dialect = find_dialect(io.BytesIO(member.head_lines()), member.path, list(_COLUMNS.values()))
    except UnicodeError:
        raise not_utf8(member.path) from None
    places = {name: at for at, name in reversed(dialect.names.items())}
    table = next(table for table, columns in _COLUMNS.items() if set(columns) <= set(places))
    layout = partial(delimited, replace(dialect, names={places[name]: name for name in _COLUMNS[table]}))
    return Reading(table, layout, _actions(options) if table == "actions" else _HOTELS)


_HOTELS = f"""SELECT position, {whole_number("item_id")} AS hotel, properties,
    CASE WHEN item_id || properties = '' THEN 'blank row' END AS skip,
    CASE WHEN hotel IS NULL AND skip IS NULL THEN 'item_id is not a number' END AS fault FROM block"""


def _actions(options: TrivagoOptions) -> str:
    actions = ", ".join(map(literal, HOTEL_ACTIONS if options.actions == "all" else HOTEL_ACTIONS[:1]))
    group = (
        "trim(user_id)" if options.group == "user" else "trim(user_id) || '/' || nullif(trim(session_id), '')"
    )
    return f"""SELECT position, {whole_number("reference")} AS node, {group} AS hyperedge,
        nullif(trim(regexp_extract(city, ',([^,]*)$', 1)), '') AS country,
        CASE WHEN lower(trim(action_type)) NOT IN ({actions}) THEN 'action that is not a visit'
            WHEN node IS NULL THEN 'visit without a hotel id'
            WHEN trim(user_id) = '' OR hyperedge IS NULL THEN 'visit without a {options.group} id'
        END AS skip,
        NULL::VARCHAR AS fault FROM block"""


def _properties(staging: Staging, num_nodes: int) -> sp.csr_array | None:
    """Ones, nodes x properties in alphabetical order; None if the metadata has none of the nodes."""
    pairs = """SELECT * FROM (
        SELECT hotel, trim(unnest(string_split(properties, '|'))) AS property FROM hotels
    ) WHERE property <> ''"""
    staging.table(
        "properties", "Listing properties", f"SELECT DISTINCT property FROM ({pairs}) ORDER BY property"
    )
    ones = staging.db.sql(f"""
        SELECT DISTINCT n.file_row_number::INTEGER AS i, p.file_row_number::INTEGER AS j
        FROM ({pairs}) JOIN mapped_nodes n ON hotel = source_id JOIN properties p USING (property)
    """).fetchnumpy()
    if not len(ones["i"]):
        return None
    shape = (num_nodes, staging.value("SELECT count(*) FROM properties"))
    return sp.csr_array((np.ones(len(ones["i"]), np.float32), (ones["i"], ones["j"])), shape)


BUILDER = Builder(
    summary="Hotels of the RecSys Challenge 2019, grouped by user or session",
    read=read,
    options=TrivagoOptions,
)
