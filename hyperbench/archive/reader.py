"""Reading an archive. Opening reads only the manifest, and arrays are mapped.

A file is hashed when it is first read, and its ids are checked against their bounds.
"""

import json
import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from tokenize import TokenError
from typing import NoReturn

import numpy as np
from pydantic import ValidationError

from hyperbench.archive import layout
from hyperbench.archive.manifest import FORMAT_VERSION, Manifest
from hyperbench.archive.text import Text
from hyperbench.errors import HyperbenchError
from hyperbench.hypergraph import Features, Hypergraph, Rows
from hyperbench.support.files import sha256
from hyperbench.support.settings import describe

ALWAYS_HASHED = 16 << 20
"""Bytes of dense features that take no noticeable time to hash."""
_LENGTH = "its shape or type does not fit the other files"


@dataclass(frozen=True, eq=False)
class Pairs:
    """Ids of nodes (clustering) or hyperedges (disambiguation), and 1 for a positive pair."""

    left: np.ndarray
    right: np.ndarray
    label: np.ndarray | None

    def __len__(self) -> int:
        return len(self.left)


@dataclass(frozen=True, eq=False)
class View:
    """The cut hypergraph with each hyperedge's origin, or the source one with each node's class, if any."""

    hypergraph: Hypergraph
    answers: np.ndarray | None


@dataclass(frozen=True, eq=False)
class Archive:
    """Everything in a dataset, the answers included. Models get a task instead."""

    path: Path
    manifest: Manifest
    _opened: bytes | None = field(default=None, repr=False)
    """`manifest.json` as it was read."""
    intact: set[str] = field(default_factory=set, repr=False)
    """The files that are known to have the manifest's hash."""

    @classmethod
    def open(cls, path: Path) -> "Archive":
        file = path / layout.MANIFEST
        if not file.is_file():
            raise HyperbenchError(f"{path} is not an archive: it has no {layout.MANIFEST}.")
        try:
            content = json.loads(stored := file.read_bytes())
            if isinstance(content, dict) and content.get("format_version", FORMAT_VERSION) != FORMAT_VERSION:
                raise HyperbenchError(
                    f"{path} has archive format {content['format_version']}, and this release reads format "
                    f"{FORMAT_VERSION}. Upgrade hyperbench."
                )
            return cls(path.resolve(), Manifest.model_validate(content), stored)
        except ValueError as error:
            cause = describe(error) if isinstance(error, ValidationError) else error
            raise HyperbenchError(f"{file} is damaged ({cause}). Download or build it again.") from None

    def has(self, name: str) -> bool:
        """For the files that not every archive has."""
        listed = name in self.manifest.files
        self.require(name, listed or not (self.path / name).exists(), "the manifest does not list it")
        return listed

    def file(self, name: str, *, hashed: bool = True) -> Path:
        """The path of a listed file that has its size and, unless told otherwise, its hash."""
        path, record = self.path / name, self.manifest.files.get(name)
        if record is None or not path.is_file() or path.stat().st_size != record.size:
            self._refuse(name, "it is missing or has the wrong size")
        if hashed and name not in self.intact:
            self.require(name, sha256(path) == record.sha256, "its content has changed")
            self.intact.add(name)
        self._require_unreplaced(name)
        return path

    def array(self, name: str, *, hashed: bool = True) -> np.ndarray:
        path = self.file(name, hashed=hashed)
        try:
            values = np.load(path, mmap_mode="r")
            whole = values.offset + values.nbytes == self.manifest.files[name].size
        except (ValueError, SyntaxError, TokenError, TypeError, EOFError, FileNotFoundError):
            whole = False
        self.require(name, whole, "its header does not fit it")
        self._require_unreplaced(name)  # Again, now that the map holds on to the file.
        return np.asarray(values)

    def require(self, name: str, holds: object, fault: str) -> None:
        if not holds:
            self._refuse(name, fault)

    def require_ids(self, name: str, ids: np.ndarray, stop: int, *, start: int = 0) -> None:
        """Compiled loops and SciPy use ids as addresses, unchecked."""
        sound = ids.ndim == 1 and ids.dtype.kind == "i"
        within = sound and (not len(ids) or (start <= ids.min() and ids.max() < stop))
        self.require(name, within, f"it has an id outside {start} to {stop - 1:,}")

    def rows(self, files: Sequence[str], count: int, width: int) -> Rows:
        """`count` rows of ids below `width`, from their `indptr` and `indices` files."""
        indptr, indices = map(self.array, files)
        self.require_ids(files[1], indices, width)
        self._require_offsets(files[0], indptr, count, len(indices))
        return Rows(indptr, indices, width)

    def hypergraph(self, view: str) -> Hypergraph:
        return _Stored(self, view)

    def view(self, name: str) -> View:
        hypergraph = self.hypergraph(name)
        if name == layout.SOURCE or not self.has(layout.ORIGINS):
            return View(hypergraph, self.labels() if name == layout.SOURCE else None)
        origins = self.array(layout.ORIGINS)
        self.require_ids(layout.ORIGINS, origins, self.manifest.counts.num_hyperedges)
        self.require(layout.ORIGINS, len(origins) == hypergraph.num_hyperedges, _LENGTH)
        return View(hypergraph, origins)

    def features(self) -> Features | None:
        """Large dense ones are mapped unread. Whoever will read them all calls `check_features`."""
        record = self.manifest.features
        if record is None:
            return None
        shape = self.manifest.counts.num_nodes, record.width
        if record.layout == "dense":
            values = self.array(layout.DENSE_FEATURES, hashed=4 * math.prod(shape) <= ALWAYS_HASHED)
            self.require(
                layout.DENSE_FEATURES, values.shape == shape and values.dtype.name == record.dtype, _LENGTH
            )
            return values
        import scipy.sparse as sp

        data, indices, indptr = layout.SPARSE_FEATURES
        values, rows = self.array(data), self.rows((indptr, indices), *shape)
        self.require(data, values.shape == rows.indices.shape, _LENGTH)
        return sp.csr_array((values, rows.indices, rows.indptr), shape=shape)

    def check_features(self) -> None:
        if layout.DENSE_FEATURES in self.manifest.files:
            self.file(layout.DENSE_FEATURES)

    def text(self) -> Text | None:
        if self.has(layout.TEXT[0]):
            offsets, data = map(self.array, layout.TEXT)
            self._require_offsets(layout.TEXT[0], offsets, self.manifest.counts.num_nodes, len(data))
            return Text(offsets, data)
        import pyarrow.parquet as pq

        nodes = self.file(layout.NODES)
        return Text.from_parquet(nodes, "title") if "title" in pq.read_schema(nodes).names else None

    def labels(self) -> np.ndarray | None:
        if not self.has(layout.LABELS):
            return None
        labels = self.array(layout.LABELS)
        self.require_ids(layout.LABELS, labels, 2**31 - 1, start=-1)
        self.require(layout.LABELS, len(labels) == self.manifest.counts.num_nodes, _LENGTH)
        return labels

    def pairs(self, task: str, protocol: str, fold: int, split: str) -> Pairs:
        """The task knows the bound of their ids, and checks it."""
        import pyarrow.parquet as pq  # A fifth of a second that `load` should not pay.

        name = layout.pairs(task, protocol, fold, split)
        table = pq.ParquetFile(self.file(name)).read()
        self._require_unreplaced(name)
        # Not `to_numpy`, which imports pandas.
        columns = [np.from_dlpack(table[column].combine_chunks()) for column in ("left", "right", "label")]
        self.require_ids(name, columns[2], 2)
        return Pairs(*columns)

    def _require_offsets(self, name: str, offsets: np.ndarray, count: int, total: int) -> None:
        self.require(name, offsets.shape == (count + 1,) and offsets.dtype.kind == "i", _LENGTH)
        rising = offsets[0] == 0 and offsets[-1] == total and (offsets[:-1] <= offsets[1:]).all()
        self.require(name, rising, f"its offsets do not rise from 0 to {total:,}")

    def _refuse(self, name: str, fault: str) -> NoReturn:
        self._require_unreplaced(name)
        raise HyperbenchError(f"{self.path / name} is damaged: {fault}. Download or build it with --force.")

    def _require_unreplaced(self, name: str) -> None:
        """Files are read when they are due, by which time `--force` may have put another dataset here."""
        with suppress(OSError, HyperbenchError):
            if self._opened is None or (self.path / layout.MANIFEST).read_bytes() == self._opened:
                return
            if Archive.open(self.path).manifest.files.get(name) == self.manifest.files.get(name):
                return
        raise HyperbenchError(f"{self.path} was replaced or removed after it was loaded. Load it again.")


class _Stored(Hypergraph):
    """Its counts come from the files' headers. Each direction is read and checked when it is first used."""

    def __init__(self, archive: Archive, view: str) -> None:
        files = [layout.rows(view, direction) for direction in ("members", "memberships")]
        (hyperedges, incidences), (nodes, mirrored) = (
            [archive.array(name, hashed=False).size for name in pair] for pair in files
        )
        archive.require(files[1][1], incidences == mirrored, _LENGTH)
        archive.require(files[1][0], nodes - 1 == archive.manifest.counts.num_nodes, _LENGTH)
        vars(self).update(_archive=archive, _files=files, _counts=(nodes - 1, hyperedges - 1, incidences))

    _archive: Archive
    _files: list[tuple[str, str]]
    _counts: tuple[int, int, int]

    @cached_property
    def members(self) -> Rows:
        return self._archive.rows(self._files[0], self.num_hyperedges, self.num_nodes)

    @cached_property
    def memberships(self) -> Rows:
        return self._archive.rows(self._files[1], self.num_nodes, self.num_hyperedges)

    @property
    def num_nodes(self) -> int:
        return self._counts[0]

    @property
    def num_hyperedges(self) -> int:
        return self._counts[1]

    @property
    def num_incidences(self) -> int:
        return self._counts[2]
