"""A user's hypergraph, whole and with no archive. The `table` builder reads it, whatever its layout."""

import hashlib
import json
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import scipy.sparse as sp

from hyperbench.archive import layout
from hyperbench.archive.text import Text
from hyperbench.building.shuffle import Shuffle
from hyperbench.building.source import Builder, Job, Source
from hyperbench.datasets.build import parse_memory
from hyperbench.errors import HyperbenchError
from hyperbench.hypergraph import Features, Hypergraph, chunks
from hyperbench.support.places import own
from hyperbench.support.plugins import load_plugin
from hyperbench.support.progress import note
from hyperbench.support.scratch import allocate
from hyperbench.tables.dialect import column_name

_OF_LABELS = ("label", "class")


@dataclass(frozen=True, eq=False)
class OwnData:
    """An `Observed`, and the user's id of each node and hyperedge."""

    hypergraph: Hypergraph
    features: Features | None
    text: Text | None
    node_ids: pa.Array
    hyperedge_ids: pa.Array
    name: str
    dataset: str
    view: str = layout.SOURCE

    @cached_property
    def digest(self) -> str:
        members = self.hypergraph.members
        digest = hashlib.sha256(f"{members.width} {len(members)}".encode())
        for array in (members.indptr, members.indices):
            digest.update(np.ascontiguousarray(array).data)
        return digest.hexdigest()


def reader_options() -> dict[str, Any]:
    """The fields of `build table` that have nothing to do with labels."""
    fields = load_plugin("builder", "table").options.model_fields
    return {name: field for name, field in fields.items() if not any(word in name for word in _OF_LABELS)}


def read_own(data: Any, task: str, options: Mapping[str, Any]) -> OwnData:
    """What is in memory goes through a file, so that one reader serves every input."""
    builder: Builder = load_plugin("builder", "table")
    with tempfile.TemporaryDirectory(prefix=".reading-", dir=own(""), ignore_cleanup_errors=True) as scratch:
        folder, options = Path(scratch), dict(options)
        path = _as_file(data, folder / "the data")
        if (features := options.get("features")) is not None:
            key = options.get("node_column", "node")
            options["features"] = _as_file(_with_ids(features, key), folder / "the features")
        job = Job(builder.complete((path,)), folder, parse_memory(None))
        source = builder.read(job, builder.options.parse(options))
        hypergraph, dataset = source.hypergraph, path.name
        if not hypergraph.num_incidences:
            raise HyperbenchError(f"There are no incidences in {dataset}. Check that it is the right one.")
        note(
            f"Read {hypergraph.num_nodes:,} nodes, {hypergraph.num_hyperedges:,} hyperedges and "
            f"{hypergraph.num_incidences:,} incidences."
        )
        return _shuffled(source, task, dataset)


def has_text_ids(data: Any, column: str) -> bool:
    """Whether `data` is a frame whose ids in this column are strings, whatever they spell."""
    columns = data.items() if isinstance(data, pd.DataFrame) else ()
    found = (cells for name, cells in columns if column_name(str(name)) == column_name(column))
    return any(isinstance(value, str) for cells in found for value in cells[:1].explode())


def _with_ids(features: Any, key: str) -> Any:
    """A frame with no column of ids has them in its index."""
    if not isinstance(features, pd.DataFrame | pd.Series):
        return features
    frame = pd.DataFrame(features)
    named = {column_name(key), "source_id"} & {column_name(str(name)) for name in frame.columns}
    return frame if named else frame.rename_axis(key)


def _as_file(data: Any, path: Path) -> Path:
    if isinstance(data, str | PathLike):
        return Path(data).expanduser()
    if isinstance(data, Hypergraph):
        data = data.incidence()
    elif isinstance(data, pd.Series):
        if not data.index.is_unique:
            raise HyperbenchError("The series repeats an index. Give a list of nodes for each, or a frame.")
        data = data.rename(str).to_dict()
    with path.open("wb") as file:
        if isinstance(data, pd.DataFrame | pa.Table):
            pq.write_table(data if isinstance(data, pa.Table) else _arrow(data), file)
        elif sp.issparse(data):
            sp.save_npz(file, sp.coo_array(data), compressed=False)
        elif isinstance(data, np.ndarray) and not data.dtype.hasobject:
            np.save(file, data)
        elif type(data).__module__ == "torch":
            import torch

            torch.save(data, file)
        elif isinstance(data, list | tuple | dict):
            file.write(json.dumps(data, default=_plain).encode())
        else:
            raise HyperbenchError(
                f"Cannot read a {type(data).__name__}. Give a path, a data frame, a sparse matrix, an "
                "array, or a list, series or dictionary of hyperedges."
            )
    return path


def _plain(value: Any) -> Any:
    if isinstance(value, set | frozenset | range | np.ndarray | np.generic):
        return value.tolist() if isinstance(value, np.ndarray | np.generic) else list(value)
    raise HyperbenchError(f"An id must be a string or an integer, not a {type(value).__name__}.")


def _arrow(frame: pd.DataFrame) -> pa.Table:
    def column(cells: pd.Series) -> pa.Array:
        try:
            return pa.array(cells, from_pandas=True)
        except pa.ArrowException:  # Of mixed types.
            return pa.array(cells.astype("string"))

    levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
    frame = frame.reset_index(levels) if levels else frame
    return pa.table([column(cells) for _, cells in frame.items()], list(map(str, frame.columns)))


def _shuffled(source: Source, task: str, dataset: str) -> OwnData:
    """Copied out of the builder's files, which are about to go."""
    ids = Shuffle(source.hypergraph)
    nodes, hyperedges = ids.node_order, ids.hyperedge_order

    def column(table: Any, name: str, order: np.ndarray) -> pa.Array:
        return pq.read_table(table, columns=[name])[name].cast(pa.large_string()).combine_chunks().take(order)

    return OwnData(
        ids.hypergraph(source.hypergraph),
        None if source.features is None else _rows(source.features, nodes),
        None if source.text is None else Text.from_arrow(column(source.text, "text", nodes)),
        column(source.nodes, "source_id", nodes),
        column(source.hyperedges, "source_id", hyperedges),
        task,
        dataset,
    )


def _rows(features: Features, order: np.ndarray) -> Features:
    if not isinstance(features, np.ndarray):
        return features[order]
    rows = allocate(features.shape, features.dtype)
    for part in chunks(len(order), 1 << 14):
        rows[part] = features[order[part]]
    return rows
