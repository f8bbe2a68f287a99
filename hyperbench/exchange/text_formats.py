"""A task's hypergraph as HIF or hMETIS. Arrow turns the ids into text, a chunk at a time."""

import json
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hyperbench.errors import HyperbenchError
from hyperbench.exchange.incidences import CHUNK, incidence_chunks
from hyperbench.hypergraph import chunks
from hyperbench.tasks.data import TaskData


def is_export(path: Path, format: str) -> bool:
    """Whether the file is laid out as an export in that format. hMETIS has no room for a mark."""
    with path.open("rb") as file:
        first = file.readline(100)
        if format == "hif":
            return first.startswith(b'{"network-type"') and b'"digest"' in file.readline(2**16)
        counts = re.fullmatch(rb"(\d+) \d+\n", first)
        return bool(counts and sum(1 for _ in file) == int(counts[1]))


def write_hif(task: TaskData, path: Path) -> None:
    """Every node and hyperedge is listed, so isolated and empty ones survive."""
    hypergraph, manifest = task.hypergraph, task._archive.manifest
    metadata = {
        **manifest.model_dump(include={"name", "version", "digest", "synthetic"}),
        "task": task.name,
        **manifest.terms.model_dump(include={"licence", "credit"}),
    }
    arrays = {
        "nodes": (_join(',\n{"node":', ids, "}") for ids in _ranges(hypergraph.num_nodes)),
        "edges": (_join(',\n{"edge":', ids, "}") for ids in _ranges(hypergraph.num_hyperedges)),
        "incidences": (
            _join(',\n{"edge":', hyperedges, ',"node":', nodes, "}")
            for nodes, hyperedges in incidence_chunks(hypergraph)
        ),
    }
    with path.open("wb") as file:
        file.write(f'{{"network-type": "undirected",\n"metadata": {json.dumps(metadata)}'.encode())
        for key, blocks in arrays.items():
            _write_array(file, key, blocks)
        file.write(b"}\n")


def write_hmetis(task: TaskData, path: Path) -> None:
    """Line i + 2 holds hyperedge i, and node ids start at 1."""
    hypergraph = task.hypergraph
    if empty := np.count_nonzero(hypergraph.sizes() == 0):
        raise HyperbenchError(
            f"{task.dataset} has {empty:,} empty hyperedges, which hMETIS cannot hold. Choose hif or parquet."
        )
    with path.open("wb") as file:
        file.write(f"{hypergraph.num_hyperedges} {hypergraph.num_nodes}\n".encode())
        for nodes, hyperedges in incidence_chunks(hypergraph):
            last = np.diff(hyperedges, append=-1) != 0
            file.write(_join(nodes + 1, pc.if_else(last, "\n", " ")))


def _ranges(count: int) -> Iterator[np.ndarray]:
    return (np.arange(part.start, part.stop) for part in chunks(count, CHUNK))


def _join(*columns: str | np.ndarray | pa.Array) -> pa.Buffer:
    """Each row's values end to end, and the rows end to end."""
    texts = (column if isinstance(column, str) else pc.cast(column, pa.string()) for column in columns)
    rows = pc.binary_join_element_wise(*texts, "")
    _, offsets, data = rows.buffers()
    return data[: np.frombuffer(offsets, np.int32)[len(rows)]]


def _write_array(file: IO[bytes], key: str, blocks: Iterable[pa.Buffer]) -> None:
    """Each item of `blocks` comes after a comma, which the first must lose."""
    file.write(f',\n"{key}": ['.encode())
    for number, block in enumerate(blocks):
        file.write(block if number else block[1:])
    file.write(b"\n]")
