"""Reading an archive. Opening reads only the manifest, and arrays are mapped."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from pydantic import ValidationError

from hyperbench.archive import layout
from hyperbench.archive.manifest import FORMAT_VERSION, Manifest
from hyperbench.archive.text import Text
from hyperbench.errors import HyperbenchError
from hyperbench.hypergraph import Features, Hypergraph, Rows
from hyperbench.support.settings import describe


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

    @classmethod
    def open(cls, path: Path) -> "Archive":
        file = path / layout.MANIFEST
        if not file.is_file():
            raise HyperbenchError(f"{path} is not an archive: it has no {layout.MANIFEST}.")
        try:
            content = json.loads(file.read_bytes())
            if isinstance(content, dict) and content.get("format_version", FORMAT_VERSION) != FORMAT_VERSION:
                raise HyperbenchError(
                    f"{path} has archive format {content['format_version']}, and this release reads format "
                    f"{FORMAT_VERSION}. Upgrade hyperbench."
                )
            return cls(path.resolve(), Manifest.model_validate(content))
        except ValueError as error:
            cause = describe(error) if isinstance(error, ValidationError) else error
            raise HyperbenchError(f"{file} is damaged ({cause}). Download or build it again.") from None

    def file(self, name: str) -> Path:
        """The path of a listed file, after the one check that costs nothing: its size."""
        path, record = self.path / name, self.manifest.files.get(name)
        if record is None or not path.is_file() or path.stat().st_size != record.size:
            raise HyperbenchError(f"{path} is missing or has the wrong size. Download or build it again.")
        return path

    def array(self, name: str) -> np.ndarray:
        return np.asarray(np.load(self.file(name), mmap_mode="r"))

    def hypergraph(self, view: str) -> Hypergraph:
        members = [self.array(name) for name in layout.rows(view, "members")]
        memberships = [self.array(name) for name in layout.rows(view, "memberships")]
        return Hypergraph(
            Rows(members[0], members[1], len(memberships[0]) - 1),
            Rows(memberships[0], memberships[1], len(members[0]) - 1),
        )

    def view(self, name: str) -> View:
        answers = layout.VIEWS[name]
        return View(self.hypergraph(name), self.array(answers) if answers in self.manifest.files else None)

    def features(self) -> Features | None:
        record = self.manifest.features
        if record is None:
            return None
        if record.layout == "dense":
            return self.array(layout.DENSE_FEATURES)
        import scipy.sparse as sp

        arrays = tuple(self.array(name) for name in layout.SPARSE_FEATURES)
        return sp.csr_array(arrays, shape=(self.manifest.counts.num_nodes, record.width))

    def text(self) -> Text | None:
        if layout.TEXT[0] in self.manifest.files:
            return Text(*map(self.array, layout.TEXT))
        import pyarrow.parquet as pq

        nodes = self.file(layout.NODES)
        return Text.from_parquet(nodes, "title") if "title" in pq.read_schema(nodes).names else None

    def labels(self) -> np.ndarray | None:
        return self.array(layout.LABELS) if layout.LABELS in self.manifest.files else None

    def pairs(self, task: str, protocol: str, fold: int, split: str) -> Pairs:
        import pyarrow.parquet as pq  # A fifth of a second that `load` should not pay.

        table = pq.ParquetFile(self.file(layout.pairs(task, protocol, fold, split))).read()
        # Not `to_numpy`, which imports pandas.
        return Pairs(
            *(np.from_dlpack(table[column].combine_chunks()) for column in ("left", "right", "label"))
        )
