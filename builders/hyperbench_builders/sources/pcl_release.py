"""The datasets that the PCL paper's authors released, with their own cut for disambiguation."""

import io
import shutil
import zipfile
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from hyperbench.building.source import Builder, Cut, Job, Source
from hyperbench.errors import HyperbenchError
from hyperbench.hypergraph import Hypergraph, Rows
from hyperbench.support import draws
from hyperbench.support.progress import progress
from hyperbench.support.settings import Settings
from hyperbench_builders.readers.containers import Member
from hyperbench_builders.readers.pickles import unpickle
from hyperbench_builders.readers.roles import read_roles
from hyperbench_builders.steps.pickled_arrays import ids, source_of

_FILES = {"cut": "*_split_E.pickle", "features": "*_X_vec.pt", "labels": "*_Y.pt", "incidences": "*_E.pt"}
_MAX_EMPTY = 10**7
"""Hyperedge ids that may go unused."""


def read(job: Job, options: Settings) -> Source:
    files = read_roles(job, _FILES, partial(_on_disk, job.workspace), optional=("cut", "labels"))
    with progress("Reading tensors", None):
        features = _tensor(*files["features"])
        if features.ndim != 2 or features.dtype.kind != "f":
            raise HyperbenchError(f"{files['features'][1]} must hold a matrix of floats, a row per node.")
        labels = None
        if "labels" in files:
            labels = ids(_tensor(*files["labels"]).squeeze(), files["labels"][1], least=-1)
        index = _tensor(*files["incidences"])
        hypergraph = _hypergraph(index, files["incidences"][1], len(features))
        source = source_of(hypergraph, index.shape[1], labels, features)
        del index
        return replace(source, cut=_cut(*files["cut"], hypergraph)) if "cut" in files else source


def _on_disk(workspace: Path, role: str, member: Member) -> tuple[Path, str]:
    """A file that can be mapped, and its name for messages."""
    path = Path(member.path)
    if path.suffix.lower() == ".gz" or not path.is_file():
        path = workspace / role
        with path.open("wb") as file:
            shutil.copyfileobj(member.stream, file, 1 << 20)
    return path, member.path


def _tensor(path: Path, name: str) -> np.ndarray:
    import torch  # `build --help` loads every builder.

    try:
        tensor = torch.load(path, map_location="cpu", weights_only=True, mmap=zipfile.is_zipfile(path))
        return tensor.detach().numpy()
    except MemoryError:
        raise
    except Exception as error:  # Damaged or foreign content can raise anything.
        raise HyperbenchError(
            f"{name} is damaged, or is not one dense tensor ({type(error).__name__}). Download it again."
        ) from None


def _hypergraph(index: Any, name: str, num_nodes: int) -> Hypergraph:
    index = ids(index, name, ndim=2)
    if len(index) != 2:
        raise HyperbenchError(f"{name} must be 2 x incidences, with nodes in row 0, not {index.shape}.")
    nodes = ids(index[0], f"Row 0 of {name}", below=num_nodes)
    hyperedges = ids(index[1], f"Row 1 of {name}", below=len(nodes) + _MAX_EMPTY)
    return Hypergraph.from_incidences(nodes, hyperedges, num_nodes, int(hyperedges.max()) + 1)


def _unpickle_tensors(path: Path, name: str) -> Any:
    import torch

    constructors = {
        "torch._utils._rebuild_tensor_v2": torch._utils._rebuild_tensor_v2,
        # torch's own would unpickle the inner bytes with no restriction.
        "torch.storage._load_from_bytes": lambda data: torch.load(io.BytesIO(data), "cpu", weights_only=True),
    }
    with path.open("rb") as file:
        return unpickle(file, name, constructors)


def _cut(path: Path, name: str, source: Hypergraph) -> Cut:
    match _unpickle_tensors(path, name):
        case (index, _, first, second) | {"new_edge": index, "idx_1": first, "idx_2": second}:
            hypergraph = _hypergraph(index, name, source.num_nodes)
        case _:
            raise HyperbenchError(f"{name} must hold four items, or a dict with new_edge, idx_1 and idx_2.")
    first, second = (ids(half, name, below=hypergraph.num_hyperedges) for half in (first, second))
    if len(first) != len(second) or np.bincount(np.concatenate([first, second])).max() > 1:
        raise HyperbenchError(f"{name} does not pair its halves one to one. Give the published file.")

    # Origins are found by content, which holds however the halves are numbered and also proves the cut.
    whole = np.ones(hypergraph.num_hyperedges, bool)
    whole[second] = False
    groups = np.cumsum(whole, dtype=np.int32) - 1
    groups[second] = groups[first]
    members = hypergraph.members
    joined = Hypergraph.from_incidences(
        members.indices, groups[members.owners()], source.num_nodes, int(whole.sum())
    )
    ours, theirs = _fingerprints(joined.members), _fingerprints(source.members)
    our_order, their_order = np.argsort(ours, kind="stable"), np.argsort(theirs, kind="stable")
    if not np.array_equal(ours[our_order], theirs[their_order]):
        raise HyperbenchError(
            f"Joining the halves in {name} does not give the dataset's hyperedges. Give the files of one "
            "dataset, or leave this one out to have a new cut drawn."
        )
    origins = np.empty(len(ours), np.int32)
    origins[our_order] = their_order
    return Cut(hypergraph, origins[groups])


def _fingerprints(members: Rows) -> np.ndarray:
    """uint64, equal for equal sets of nodes."""
    sums = np.concatenate(
        [np.zeros(1, np.uint64), draws.bits(np.arange(members.width), "node")[members.indices]]
    )
    np.cumsum(sums, out=sums)
    return np.diff(sums[members.indptr])


BUILDER = Builder(
    summary="A dataset of the PCL paper's release: NAME_X_vec.pt, NAME_Y.pt, NAME_E.pt, NAME_split_E.pickle",
    read=read,
)
