"""A user's own hypergraph in the Hypergraph Interchange Format, checked against the standard.

Weights, directions and attributes other than the label are checked and then left out.
"""

import json
from collections.abc import Iterator
from typing import Annotated, Any, Literal

import pyarrow as pa
from pydantic import AfterValidator, ConfigDict, Field, TypeAdapter, ValidationError
from typing_extensions import Required, TypedDict  # noqa: UP035 (pydantic needs these before Python 3.12)

from hyperbench.building.source import Builder, Job, Source
from hyperbench.errors import HyperbenchError
from hyperbench.hypergraph import chunks
from hyperbench_builders.readers.containers import Member, members
from hyperbench_builders.steps.node_tables import TERMS, OwnOptions, finish
from hyperbench_builders.steps.workspace import Staging, stage_in

MAX_BYTES = 10**9
"""The file is read whole, and takes about ten times its size in memory."""


def _whole(number: float) -> int:
    if not number.is_integer():
        raise ValueError("not an integer")
    return int(number)


_Id = Annotated[str | int | Annotated[float, AfterValidator(_whole)], Field(union_mode="left_to_right")]


class _Item(TypedDict, total=False):
    __pydantic_config__ = ConfigDict(strict=True, extra="forbid")  # type: ignore[misc]
    weight: float
    attrs: dict


class _Node(_Item):
    node: Required[_Id]


class _Edge(_Item):
    edge: Required[_Id]


class _Incidence(_Node, _Edge, total=False):
    direction: Literal["head", "tail"]


class _File(TypedDict, total=False):
    __pydantic_config__ = ConfigDict(strict=True, extra="forbid")  # type: ignore[misc]
    network_type: Annotated[Literal["undirected", "directed", "asc"], Field(alias="network-type")]
    metadata: dict
    incidences: Required[list]
    nodes: list
    edges: list


_FILE = TypeAdapter(_File)
_ARRAYS: dict[str, TypeAdapter] = {
    "incidences": TypeAdapter(list[_Incidence]),
    "nodes": TypeAdapter(list[_Node]),
    "edges": TypeAdapter(list[_Edge]),
}
_SCHEMA = pa.schema(
    {"node": pa.string(), "node_is_text": pa.bool_(), "edge": pa.string(), "edge_is_text": pa.bool_()}
).append(pa.field("label", pa.string()))


class HifOptions(OwnOptions):
    label_attribute: str = Field("label", description="The attribute of a node that holds its class.")


def read(job: Job, options: HifOptions) -> Source:
    with stage_in(job) as staging:
        staging.load("items", "Reading HIF", lambda: _batches(job, options))
        _refuse_ids_of_both_types(staging)
        labelled = staging.value("SELECT count(label) FROM items")
        if not labelled and options.label_attribute != "label":
            raise HyperbenchError(f"No node has the attribute {options.label_attribute!r}. Check its name.")
        return finish(
            staging,
            options,
            nodes="SELECT node FROM items WHERE node IS NOT NULL",
            labels="SELECT node, label FROM items" if labelled else None,
            incidences="SELECT node, edge AS hyperedge FROM items WHERE node NOTNULL AND edge NOTNULL",
            hyperedges="SELECT edge AS hyperedge FROM items WHERE node IS NULL",
        )


def _batches(job: Job, options: HifOptions) -> Iterator[pa.Table]:
    """A row for each incidence, node and edge, null where a column does not apply."""
    yield _SCHEMA.empty_table()
    count = 0
    for count, member in enumerate(members(job.paths), 1):
        if count > 1:
            break
        try:
            for key, items in _arrays(member):
                yield _table(key, items, options.label_attribute)
        except (ValueError, RecursionError) as error:
            cause = "it is nested too deeply" if isinstance(error, RecursionError) else error
            raise HyperbenchError(
                f"{member.path} is not valid HIF: {cause}. Mend or export it again."
            ) from None
    if count != 1:
        raise HyperbenchError(
            f"The hif builder reads one file, and was given {'several' if count else 'none'}."
        )


def _arrays(member: Member) -> Iterator[tuple[str, list[dict]]]:
    data = member.stream.read(MAX_BYTES + 1)
    if len(data) > MAX_BYTES:
        raise HyperbenchError(f"{member.path} is over {MAX_BYTES // 10**9} GB. Use the table builder.")
    content = _checked(_FILE, json.loads(data.decode(), object_pairs_hook=_without_repeats))
    for key, schema in _ARRAYS.items():
        for part in chunks(len(content.get(key, ())), 1 << 16):
            yield key, _checked(schema, content[key][part], key, part.start)


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict:
    """Of two arrays under one name, `json` would drop the first in silence."""
    content = dict(pairs)
    if len(content) < len(pairs) and "incidences" in content:
        raise ValueError("it has a field twice")
    return content


def _checked(schema: TypeAdapter, value: Any, array: str = "", start: int = 0) -> Any:
    """`value` is the whole file, or the items of `array` from `start` on."""
    try:
        return schema.validate_python(value)
    except ValidationError as error:
        fault = error.errors()[0]
        place = [f"{array}[{start + step}]" if isinstance(step, int) else step[:40] for step in fault["loc"]]
        cause = "an id must be a string or an integer" if len(place) > 2 else fault["msg"].lower()
        raise ValueError(f"at {'.'.join(place[:2]) or 'the top'}, {cause}") from None


def _table(key: str, items: list[dict], attribute: str) -> pa.Table:
    columns: dict[str, list] = {}
    for name in {"incidences": ("node", "edge"), "nodes": ("node",), "edges": ("edge",)}[key]:
        ids = [item[name] for item in items]
        columns |= {name: list(map(str, ids)), f"{name}_is_text": [type(one) is str for one in ids]}
    if key == "nodes":
        columns["label"] = [_label(item, attribute) for item in items]
    gaps = {field.name: pa.nulls(len(items), field.type) for field in _SCHEMA}
    return pa.table(gaps | columns, _SCHEMA)


def _label(node: dict, attribute: str) -> str | None:
    label = node.get("attrs", {}).get(attribute)
    if isinstance(label, list | dict):
        raise HyperbenchError(
            f"The {attribute!r} of node {node['node']!r} is not one value. Choose another --label-attribute."
        )
    if isinstance(label, float) and label.is_integer():
        label = int(label)
    return None if label is None else str(label)


def _refuse_ids_of_both_types(staging: Staging) -> None:
    """To JSON, 7 and "7" are two ids; as the text that an archive keeps, they would be one."""
    for name in ("node", "edge"):
        mixed = f"count(DISTINCT {name}_is_text) > 1"
        query = f"SELECT {name} FROM items GROUP BY {name} HAVING {mixed} ORDER BY {name} LIMIT 1"
        if staging.value(f"SELECT {mixed} FROM items") and (both := staging.value(query)):
            raise HyperbenchError(
                f'The file has both {both} and "{both}" as {name} ids. Write it one way if they are the same '
                f"{name}, or rename one."
            )


BUILDER = Builder("Your own hypergraph, from a Hypergraph Interchange Format file.", read, TERMS, HifOptions)
