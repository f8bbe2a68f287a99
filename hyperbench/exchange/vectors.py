"""Vectors under a user's ids, as a file or a data frame: `source_id`, then numbers."""

import zipfile
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq

from hyperbench.errors import HyperbenchError
from hyperbench.hypergraph import chunks
from hyperbench.support.files import atomic, make_room, require_space

SOURCE_ID = "source_id"
_SEPARATORS = {".csv": ",", ".tsv": "\t"}
_MARK = b"hyperbench-vectors"
_FORMULA = r"^'*[-=+@\t\r]"
"""A spreadsheet runs such a cell, quoted or not. Escaping apostrophes too lets a program undo it."""
_NUMBER = r"^-?\d+(\.\d+)?$"


def as_integers(ids: pa.Array) -> pa.Array | None:
    """The ids as numbers, if that loses nothing."""
    plain = pc.all(pc.match_substring_regex(ids, r"^(0|-?[1-9]\d{0,17})$"), min_count=0).as_py()
    return ids.cast(pa.int64()) if plain else None


def id_order(ids: pa.Array) -> np.ndarray:
    """By value if all are whole numbers, so that a matrix's rows keep their places; else as text."""
    numbers = as_integers(ids)
    return pc.sort_indices(ids if numbers is None else numbers).to_numpy()


def as_index(ids: pa.Array, *, text: bool) -> pd.Index:
    """Whole numbers are integers, unless `text` is set."""
    numbers = None if text else as_integers(ids)
    return pd.Index((ids if numbers is None else numbers).to_pandas(), name=SOURCE_ID)


def as_frame(ids: pa.Array, vectors: np.ndarray, *, text: bool = False) -> pd.DataFrame:
    order = id_order(ids)
    return pd.DataFrame(vectors[order], as_index(ids.take(order), text=text), _names(vectors), copy=False)


@dataclass(frozen=True)
class VectorFile:
    """Make it before training, so that a bad name costs nothing and no other kind of file is lost."""

    path: Path
    escape_ids: bool = False

    def __post_init__(self) -> None:
        if self._suffix not in (".parquet", ".npz", *_SEPARATORS) or self.path.is_dir():
            raise HyperbenchError(
                f"Cannot save ids and vectors as {self.path}. Name a .parquet, .csv, .tsv or .npz file."
            )
        if self.path.exists() and not self._is_replaceable():
            raise HyperbenchError(
                f"{self.path} exists, and does not hold vectors that hyperbench wrote under your ids. Choose "
                "another name, or remove the file first."
            )
        make_room(self.path)

    @property
    def _suffix(self) -> str:
        return self.path.suffix.lower()

    def _is_replaceable(self) -> bool:
        if not self.path.is_file() or not self.path.stat().st_size:
            return self.path.is_file()
        with suppress(pa.ArrowException, zipfile.BadZipFile, OSError), self.path.open("rb") as file:
            if self._suffix == ".parquet":
                schema = pq.read_schema(file)
                return _MARK in (schema.metadata or {}) and schema.names == _header(len(schema) - 1)
            if self._suffix == ".npz":
                return zipfile.ZipFile(file).comment == _MARK
            cells = file.readline(1 << 20).rstrip().split(_SEPARATORS[self._suffix].encode())
            return len(cells) > 1 and cells == [f'"{name}"'.encode() for name in _header(len(cells) - 1)]
        return False

    def spelt(self, ids: pa.Array) -> pa.Array:
        """The ids as the file will have them. Text cannot hold a formula both safely and unchanged."""
        if self._suffix not in _SEPARATORS:
            return ids
        risky = pc.and_not(pc.match_substring_regex(ids, _FORMULA), pc.match_substring_regex(ids, _NUMBER))
        if self.escape_ids:
            return pc.if_else(risky, pc.utf8_replace_slice(ids, 0, 0, "'"), ids)
        if len(formulas := ids.filter(pc.and_not(risky, pc.starts_with(ids, "'")))):
            raise HyperbenchError(
                f"A spreadsheet would run the id {formulas[0].as_py()[:40]!r} in {self.path} as a formula. "
                "Name a .parquet or .npz file, which keeps ids exactly, or pass --escape-ids to put an "
                "apostrophe before such ids."
            )
        return ids

    def write(self, ids: pa.Array, vectors: np.ndarray, notes: Mapping[str, str] | None = None) -> None:
        """In the order of the ids. `notes` go into the formats that have room for them."""
        order, ids, notes = id_order(ids), self.spelt(ids).cast(pa.large_string()), dict(notes or {})
        with atomic(self.path) as temporary:
            require_space(
                temporary.parent, vectors.nbytes * (3 if self._suffix in _SEPARATORS else 1), "the vectors"
            )
            if self._suffix == ".npz":
                with temporary.open("wb") as file:
                    names = ids.take(order).to_numpy(zero_copy_only=False).astype(str)
                    np.savez(file, source_id=names, embeddings=vectors[order], **notes)  # type: ignore[arg-type]
                with zipfile.ZipFile(temporary, "a") as archive:
                    archive.comment = _MARK
                return
            tables = _tables(ids, vectors, order)
            first = next(tables)
            with self._writer(
                temporary, first.schema.with_metadata({_MARK.decode(): "1", **notes})
            ) as writer:
                writer.write_table(first)
                for table in tables:
                    writer.write_table(table)

    def _writer(self, path: Path, schema: pa.Schema) -> pq.ParquetWriter | pyarrow.csv.CSVWriter:
        if self._suffix == ".parquet":
            return pq.ParquetWriter(path, schema, use_dictionary=False, compression="none")
        options = pyarrow.csv.WriteOptions(delimiter=_SEPARATORS[self._suffix])
        return pyarrow.csv.CSVWriter(path, schema, write_options=options)


def _header(width: int) -> list[str]:
    return [SOURCE_ID, *(f"dim_{at}" for at in range(width))]


def _names(vectors: np.ndarray) -> list[str]:
    return _header(vectors.shape[1])[1:]


def _tables(ids: pa.Array, vectors: np.ndarray, order: np.ndarray) -> Iterator[pa.Table]:
    for part in chunks(len(order), max(1, 2**24 // vectors.shape[1])):
        columns = np.ascontiguousarray(np.asarray(vectors)[order[part]].T, np.float32)
        yield pa.table([ids.take(order[part]), *columns], _header(len(columns)))
