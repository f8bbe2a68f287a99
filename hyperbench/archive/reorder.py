"""Putting the rows of a table larger than memory in another order, with sequential reads and writes."""

import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa

from hyperbench.hypergraph import chunks

_CHUNK_BYTES = 1 << 26


def reordered(batches: Iterable[pa.RecordBatch], order: np.ndarray, folder: Path) -> Iterator[pa.Table]:
    """Rows `order[0]`, `order[1]`, ... of the batches, which are used up before this returns.

    Each batch is sorted into a nameless file in `folder`, so a chunk of the result is one slice of each.
    """
    places = np.empty_like(order)
    places[order] = np.arange(len(order), dtype=order.dtype)
    runs: list[np.ndarray] = []
    start = 0
    with tempfile.TemporaryFile(dir=folder) as file:
        for batch in filter(len, batches):
            run = places[start : (start := start + len(batch))]
            rank = np.argsort(run)
            run[:] = run[rank]
            if not runs:
                file.write(batch.schema.serialize())
            file.write(batch.take(rank).serialize())
            runs.append(run)
        file.flush()
        stored = np.memmap(file, np.uint8, "r")
    ordered = list(pa.ipc.open_stream(pa.py_buffer(stored)))

    def chunk(part: slice) -> pa.Table:
        bounds = np.array([part.start, part.stop], places.dtype)
        spans = [slice(*run.searchsorted(bounds)) for run in runs]
        rows = pa.Table.from_batches(batch[span] for batch, span in zip(ordered, spans, strict=True))
        return rows.take(np.argsort(np.concatenate([run[at] for run, at in zip(runs, spans, strict=True)])))

    return map(chunk, chunks(len(order), max(1, len(order) * _CHUNK_BYTES // len(stored))))
