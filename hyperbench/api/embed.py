"""`hyperbench.embed`: a label-free method on a user's whole hypergraph, with the user's ids."""

from collections.abc import Callable, Mapping
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from hyperbench.api.own_data import OwnData, has_text_ids, read_own, reader_options
from hyperbench.errors import HyperbenchError, require_known
from hyperbench.evaluation.overwriting import EMBEDDED, size_of
from hyperbench.exchange.vectors import VectorFile, as_frame
from hyperbench.hypergraph import Hypergraph
from hyperbench.names import TASKS
from hyperbench.support.scratch import allocate
from hyperbench.tasks.observed import Observed

DEFAULT_METHOD = "pcl-plus"
"""The best on the validation queries of clustering; benchmarks/similar.py compares them."""


def embed(
    data: Any,
    out: str | PathLike[str] | None = None,
    *,
    method: Any = DEFAULT_METHOD,
    hyperedge: bool = False,
    task: str | None = None,
    seed: int = 0,
    device: str = "cpu",
    escape_ids: bool = False,
    **options: Any,
) -> pd.DataFrame:
    """A vector for each node, or with `hyperedge` for each hyperedge, indexed by your ids.

    `data` is a path, a data frame of incidences, a matrix of nodes x hyperedges, a `hyperedge_index`, or a
    list or dictionary of hyperedges. `options` are those of `build table`, such as `node_column` and
    `features`, and the method's settings. `task` picks the method's defaults: clustering's for nodes and
    disambiguation's for hyperedges, unless it is given. `out` also saves the vectors.
    """
    reading, settings = split_options(options)
    task = task or ("disambiguation" if hyperedge else "clustering")
    file = None if out is None else VectorFile(Path(out).expanduser(), escape_ids)
    inputs = (
        Path(each).expanduser()
        for each in (data, reading.get("features"))
        if isinstance(each, str | PathLike)
    )
    if file and any(path.resolve() == file.path.resolve() for path in inputs):
        raise HyperbenchError(f"{out} is one of the inputs. Choose another name.")
    compute = embedder(method, task, settings, seed, device)
    own = read_own(data, task, reading)
    ids = own.hyperedge_ids if hyperedge else own.node_ids
    if file:
        file.spelt(ids)
    vectors = hyperedge_vectors(own.hypergraph, compute(own)) if hyperedge else compute(own)
    notes = {EMBEDDED: size_of(own.hypergraph)}
    if file:
        file.write(ids, vectors, notes)
    frame = as_frame(ids, vectors, text=keeps_text(data, reading, hyperedge))
    frame.attrs.update(notes.items())
    return frame


def split_options(options: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """The reader's, and the method's."""
    known = reader_options()
    reading = {key: value for key, value in options.items() if key in known}
    return reading, {key: value for key, value in options.items() if key not in known}


def keeps_text(data: Any, reading: Mapping[str, Any], hyperedge: bool) -> bool:
    kind = "hyperedge" if hyperedge else "node"
    return has_text_ids(data, reading.get(f"{kind}_column", kind))


def embedder(
    method: Any, task: str, settings: Mapping[str, Any], seed: int, device: str
) -> Callable[[OwnData], np.ndarray]:
    """Checks its arguments at once, so that a typo costs no reading."""
    from hyperbench.api.own_method import find_method
    from hyperbench.api.train import require_supported
    from hyperbench.methods.registry import get_method, method_names
    from hyperbench.training.distributed import World, find_device
    from hyperbench.training.method import Run

    require_known("task", task, TASKS)
    found = find_method(method)
    if found.track != "label-free" or not found.embeds:
        able = (
            each for each in map(get_method, method_names()) if each.track == "label-free" and each.embeds
        )
        raise HyperbenchError(
            f"{found.name} {'makes no embeddings' if found.track == 'label-free' else 'needs labels'}. "
            f"Choose from: {', '.join(each.name for each in able)}."
        )
    config, where = found.configure(task, settings), find_device(device)

    def compute(own: OwnData) -> np.ndarray:
        require_supported(found, [own])
        run: Run[Observed] = Run(
            task=own,
            config=config,
            seed=seed,
            device=where,
            output=lambda width: allocate((own.hypergraph.num_nodes, width)),
            search={},
            checkpoints=None,
            world=World(),
        )
        return np.asarray(found.perform(run))

    return compute


def hyperedge_vectors(hypergraph: Hypergraph, embeddings: np.ndarray) -> np.ndarray:
    """The sum of each one's nodes, as the benchmark has it."""
    return hypergraph.members.matrix() @ np.asarray(embeddings, np.float32)
