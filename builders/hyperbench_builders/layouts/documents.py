"""Hypergraphs in JSON or a pickle: HIF, XGI's older format, or plain lists of nodes.

HIF is checked against the standard. Weights, directions and attributes other than the label are left out.
"""

import io
import json
import re
from collections.abc import Collection, Iterator
from itertools import chain
from typing import Annotated, Any, Literal

import numpy as np
import pyarrow as pa
from pydantic import AfterValidator, ConfigDict, Field, TypeAdapter, ValidationError
from typing_extensions import Required, TypedDict  # noqa: UP035 (pydantic needs these before Python 3.12)

from hyperbench.errors import HyperbenchError
from hyperbench.hypergraph import chunks
from hyperbench_builders.layouts.doubts import other_table
from hyperbench_builders.layouts.items import Items, rows, unsupported
from hyperbench_builders.readers.own_files import OwnFile
from hyperbench_builders.readers.pickles import unpickle

JSON = re.compile(rb'\s*(\{\s*("[^"]*"\s*:|\})|\[\s*[\[{])')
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
_IDS = TypeAdapter(list[_Id], config=ConfigDict(strict=True))


class _Ids:
    """Turns one file's ids into text. To JSON, 7 and "7" are two ids; as text, they would be one."""

    def __init__(self) -> None:
        self._seen: dict[tuple[str, bool], set[str]] = {}

    def __call__(self, kind: str, ids: list) -> pa.Array:
        text = list(map(str, ids))
        for is_text in (False, True):
            some = {word for word, one in zip(text, ids, strict=True) if (type(one) is str) == is_text}
            self._seen.setdefault((kind, is_text), set()).update(some)
            if both := some & self._seen.get((kind, not is_text), set()):
                raise HyperbenchError(
                    f'The file has both {min(both)} and "{min(both)}" as {kind} ids. Write it one way if '
                    f"they are the same {kind}, or rename one."
                )
        return pa.array(text, pa.string())


def json_items(
    file: OwnFile, attribute: str | None = None, first_label: bool = False, layout: str = "auto"
) -> Items:
    """With `attribute`, the nodes' labels too."""

    def refusal(kind: str, error: Exception) -> HyperbenchError:
        cause = "it is nested too deeply" if isinstance(error, RecursionError) else error
        if attribute is None and kind != "HIF":
            return unsupported(file.origin, f"is not valid {kind}: {cause}")
        return HyperbenchError(f"{file.origin} is not valid {kind}: {cause}. Mend or export it again.")

    def checked(kind: str, parts: Iterator[pa.Table]) -> Iterator[pa.Table]:
        try:
            yield from parts
        except ValueError as error:
            raise refusal(kind, error) from None

    try:
        content = json.loads(file.whole(MAX_BYTES).decode(), object_pairs_hook=_without_repeats)
    except (ValueError, RecursionError) as error:
        raise refusal("HIF" if attribute else "JSON", error) from None
    labels = _Labels(attribute, first_label)
    if isinstance(content, dict) and "edge-dict" in content:
        return Items("XGI's older JSON", checked("XGI JSON", _xgi(content, labels)))
    if attribute or (isinstance(content, dict) and {"incidences", "network-type"} & set(content)):
        return Items("HIF", checked("HIF", _hif(content, labels)))
    return _plain_lists(file, content, layout)


def pickle_items(file: OwnFile, layout: str) -> Items:
    try:
        content = unpickle(io.BytesIO(file.whole(MAX_BYTES)), file.origin)
    except HyperbenchError as error:
        raise unsupported(str(error).removesuffix(". Get the original file again."), "") from None
    return _plain_lists(file, content, layout)


def _plain_lists(file: OwnFile, content: Any, layout: str) -> Items:
    """A list of hyperedges, which are numbered from 0 as the list is, or a dictionary of them."""
    named = isinstance(content, dict)
    try:
        if isinstance(content, list | tuple):
            content = dict(enumerate(content))
        elif isinstance(content, dict) and {"nodes", "edges", "hyperedges"} & set(content):
            raise ValueError("it has parts, and is no dictionary of hyperedges")
        names, nodes, sizes = _lists(content)
    except ValueError:
        raise unsupported(file.origin) from None
    if layout != "lines" and (doubt := other_table(nodes, sizes, named)):
        raise HyperbenchError(
            f"The lists in {file.origin} {doubt} Give incidences as a table or a data frame, a matrix or a "
            "hyperedge_index as an array, and hyperedges without padding. If each list is a hyperedge and "
            "all in it are nodes, pass --layout lines."
        )
    return Items("lists of nodes", _list_rows(names, nodes, sizes))


def _lists(hyperedges: Any) -> tuple[pa.Array, pa.Array, np.ndarray]:
    """Their names, their nodes end to end, and their sizes."""
    kinds, text = list | tuple | set | frozenset | np.ndarray, _Ids()
    if not isinstance(hyperedges, dict) or not all(isinstance(nodes, kinds) for nodes in hyperedges.values()):
        raise ValueError("a hyperedge must be a list of nodes")
    names = text("edge", _checked_ids(hyperedges))
    nodes = text("node", _checked_ids(list(chain.from_iterable(hyperedges.values()))))
    return names, nodes, np.fromiter(map(len, hyperedges.values()), np.int64)


def _list_rows(names: pa.Array, nodes: pa.Array, sizes: np.ndarray) -> Iterator[pa.Table]:
    yield from rows(hyperedge=names.filter(sizes == 0))
    yield from rows(node=nodes, hyperedge=names.take(np.repeat(np.arange(len(sizes)), sizes)))


def _checked_ids(ids: Collection) -> list:
    try:
        return _IDS.validate_python([one.item() if isinstance(one, np.generic) else one for one in ids])
    except ValidationError:
        raise ValueError("an id must be a string or an integer") from None


class _Labels:
    def __init__(self, attribute: str | None, first: bool) -> None:
        self.attribute, self.first = attribute, first

    def __call__(self, nodes: Collection[tuple[Any, dict]]) -> pa.Array:
        """From each node's id and attributes."""
        return pa.array([self._one(*node) for node in nodes], pa.string())

    def _one(self, node: Any, attributes: dict) -> str | None:
        label = attributes.get(self.attribute)
        if self.first and isinstance(label, list):
            label = next(iter(label), None)
        if isinstance(label, list | dict):
            raise HyperbenchError(
                f"The {self.attribute!r} of node {node!r} is not one value. Pass --first-label to keep the "
                "first of a list, or choose another --label-attribute."
            )
        if isinstance(label, float) and label.is_integer():
            label = int(label)
        return None if label is None else str(label)


def _xgi(content: dict, labels: _Labels) -> Iterator[pa.Table]:
    """Its keys are always text, so a member 7 is the node "7"."""
    nodes = content.get("node-data", {})
    if not isinstance(nodes, dict) or not all(isinstance(attributes, dict) for attributes in nodes.values()):
        raise ValueError("node-data must give each node's attributes")
    yield from rows(node=pa.array(list(nodes), pa.string()), label=labels(nodes.items()))
    yield from _list_rows(*_lists(content["edge-dict"]))


def _hif(content: Any, labels: _Labels) -> Iterator[pa.Table]:
    content, text = _checked(_FILE, content), _Ids()
    for key, schema in _ARRAYS.items():
        for part in chunks(len(content.get(key, ())), 1 << 16):
            items, columns = _checked(schema, content[key][part], key, part.start), {}
            if key != "edges":
                columns["node"] = text("node", [item["node"] for item in items])
            if key != "nodes":
                columns["hyperedge"] = text("edge", [item["edge"] for item in items])
            else:
                columns["label"] = labels([(item["node"], item.get("attrs", {})) for item in items])
            yield from rows(**columns)


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict:
    """Of two arrays under one name, `json` would drop the first in silence."""
    content = dict(pairs)
    if len(content) < len(pairs) and (
        "incidences" in content or all(isinstance(value, list) for _, value in pairs)
    ):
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
