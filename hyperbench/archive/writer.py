"""Writing an archive's files. Whatever can exceed memory is reordered in chunks."""

import hashlib
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import scipy.sparse as sp

from hyperbench.archive import layout
from hyperbench.archive.columns import TEXT_COLUMNS, batches_of, texts_of
from hyperbench.archive.manifest import FeatureRecord, FileRecord, Manifest
from hyperbench.archive.reader import Pairs, View
from hyperbench.archive.reorder import reordered
from hyperbench.archive.text import Text
from hyperbench.errors import HyperbenchError
from hyperbench.hypergraph import Features, Rows, chunks
from hyperbench.support.files import sha256, write_text

_CHUNK_BYTES = 1 << 28
_TABLE_ROWS = 1 << 16


@dataclass(frozen=True)
class Writer:
    """Fills `folder`. An `order` lists, for each row to write, the row of the input that it is."""

    folder: Path

    def path(self, name: str) -> Path:
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        return path

    def array(self, name: str, values: np.ndarray) -> None:
        self._blocks(name, values.shape, values.dtype, iter([values]))

    def _blocks(self, name: str, shape: tuple, dtype: np.dtype, blocks: Iterator[np.ndarray]) -> None:
        # A plain write reports a full disk as such; `np.save` loses the cause, and a mapped file crashes.
        with self.path(name).open("wb") as file:
            header = {"descr": dtype.str, "fortran_order": False, "shape": shape}
            np.lib.format.write_array_header_1_0(file, header)
            for block in blocks:
                file.write(np.ascontiguousarray(block).data)

    def view(self, name: str, view: View) -> None:
        for direction in ("members", "memberships"):
            rows = getattr(view.hypergraph, direction)
            for file, values in zip(layout.rows(name, direction), (rows.indptr, rows.indices), strict=True):
                self.array(file, values)
        if view.answers is not None:
            self.array(layout.VIEWS[name], view.answers)

    def pairs(self, name: str, pairs: Pairs) -> None:
        table = pa.table({"left": pairs.left, "right": pairs.right, "label": pairs.label})
        pq.write_table(table, self.path(name), use_dictionary=["label"])

    def features(self, features: Features, order: np.ndarray) -> FeatureRecord:
        """Dense float16 stays as it is; all else becomes float32."""
        checksum = hashlib.sha256(str(tuple(map(int, features.shape))).encode())
        if not isinstance(features, np.ndarray):
            matrix = sp.csr_array(features)[order].astype(np.float32)
            matrix.sum_duplicates()
            _require_finite(matrix.data)
            rows = Rows.of(matrix)
            arrays = (matrix.data, rows.indices, rows.indptr)
            for name, values, dtype in zip(
                layout.SPARSE_FEATURES, arrays, ("<f4", "<i8", "<i8"), strict=True
            ):
                self.array(name, values)
                checksum.update(values.astype(dtype).data)
            return FeatureRecord(
                width=rows.width, dtype="float32", layout="sparse", checksum=checksum.hexdigest()
            )

        width, stored = features.shape[1], np.dtype("<f2" if features.dtype == np.float16 else "<f4")

        def blocks() -> Iterator[np.ndarray]:
            for part in chunks(len(order), max(1, _CHUNK_BYTES // (width * features.itemsize))):
                # Reading rows in file order keeps a mapped file larger than memory from thrashing.
                places = np.argsort(order[part])
                block = np.empty((len(places), width), stored)
                with np.errstate(over="ignore"):
                    block[places] = features[order[part][places]]
                _require_finite(block)
                checksum.update(block.data)
                yield block

        self._blocks(layout.DENSE_FEATURES, (len(order), width), stored, blocks())
        return FeatureRecord(width=width, dtype=stored.name, layout="dense", checksum=checksum.hexdigest())

    def text(self, table: pa.Table | Path, order: np.ndarray) -> None:
        lengths = []

        def batches() -> Iterator[pa.RecordBatch]:
            for texts in texts_of(table, TEXT_COLUMNS, _TABLE_ROWS):
                lengths.append(np.diff(Text.from_arrow(texts).offsets))
                yield pa.record_batch({"text": texts})

        parts = reordered(batches(), order, self.folder)
        offsets = np.zeros(len(order) + 1, np.int64)
        np.cumsum(np.concatenate(lengths)[order], out=offsets[1:])
        blocks = (Text.from_arrow(texts).data for part in parts for texts in part["text"].chunks)
        self.array(layout.TEXT[0], offsets)
        self._blocks(layout.TEXT[1], (int(offsets[-1]),), np.dtype(np.uint8), blocks)

    def source_ids(self, name: str, key: str, table: pa.Table | Path | None, order: np.ndarray) -> None:
        """The new id under `key`, beside the source's `source_id` and `title`."""
        if table is None:
            parts = iter([pa.table({"source_id": order})])
        else:
            parts = reordered(batches_of(table, ["source_id", "title"], _TABLE_ROWS), order, self.folder)
        first, start = next(parts), 0
        columns = ((column, pa.string()) for column in first.column_names)
        schema = pa.schema([(key, pa.from_numpy_dtype(order.dtype)), *columns])
        with pq.ParquetWriter(self.path(name), schema, use_dictionary=False) as file:
            for rows in chain([first], parts):
                ids = np.arange(start, start := start + len(rows))
                file.write_table(rows.add_column(0, key, [ids]).cast(schema))

    def classes(self, names: list[str]) -> None:
        table = pa.table(
            {"label": np.arange(len(names), dtype=np.int32), "name": pa.array(names, pa.string())}
        )
        pq.write_table(table, self.path(layout.CLASSES))

    def records(self) -> dict[str, FileRecord]:
        """The size and hash of everything written so far."""
        paths = sorted(path for path in self.folder.rglob("*") if path.is_file())
        with ThreadPoolExecutor(4) as pool:
            return {
                path.relative_to(self.folder).as_posix(): FileRecord(size=path.stat().st_size, sha256=digest)
                for path, digest in zip(paths, pool.map(sha256, paths), strict=True)
            }

    def manifest(self, manifest: Manifest) -> None:
        write_text(self.folder / layout.MANIFEST, manifest.model_dump_json(indent=2) + "\n")


def _require_finite(values: np.ndarray) -> None:
    if not np.isfinite(values).all():
        raise HyperbenchError(
            "The features hold NaN, infinity or a value too large for float32. Replace those and build again."
        )
