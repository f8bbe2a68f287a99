"""The call into Mt-KaHyPar."""

from functools import cache
from itertools import pairwise

import mtkahypar
import numpy as np

from hyperbench.hypergraph import Rows
from hyperbench.partition.balance import IMBALANCE
from hyperbench.support.hardware import thread_count


@cache
def _library() -> mtkahypar.Initializer:
    return mtkahypar.initialize(thread_count(), False)


def mt_kahypar(
    members: Rows, count: int, weights: tuple[np.ndarray, np.ndarray] | None = None, most: int | None = None
) -> np.ndarray:
    """int32 partition of each node by the deterministic preset.

    `weights` are those of the nodes and of the hyperedges, and `most` caps a partition's weight.
    """
    context = _library().context_from_preset(mtkahypar.PresetType.DETERMINISTIC)
    context.set_partitioning_parameters(count, IMBALANCE, mtkahypar.Objective.KM1)
    context.logging = False
    if most is not None:
        context.set_individual_target_block_weights([most] * count)
    mtkahypar.set_seed(0)
    nodes = members.indices.tolist()
    hyperedges = [nodes[start:end] for start, end in pairwise(members.indptr.tolist())]
    lists = [array.tolist() for array in weights or ()]
    hypergraph = _library().create_hypergraph(context, members.width, len(members), hyperedges, *lists)
    del nodes, hyperedges
    return np.array(hypergraph.partition(context).get_partition(), np.int32)
