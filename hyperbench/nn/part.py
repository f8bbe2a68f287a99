"""What an encoder is given: one partition, or a thinned view of it."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor

from hyperbench.hypergraph import Hypergraph
from hyperbench.nn.layers import Inputs
from hyperbench.nn.views import clique_expansion, drop_edges, drop_incidences, with_singletons

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class Part:
    """A partition in local ids: node i is `nodes[i]`, and hyperedge j is part of `hyperedges[j]`."""

    nodes: np.ndarray
    hyperedges: np.ndarray
    num_own: int
    """The first `num_own` nodes are at home here; any others were lent by other partitions."""
    hypergraph: Hypergraph
    inputs: Inputs
    device: torch.device
    _derived: dict[Any, Any] = field(default_factory=dict, repr=False)

    @property
    def x(self) -> Tensor:
        """Dense float32 features, nodes x width."""
        return self.inputs.dense().to(self.device)

    @property
    def hyperedge_index(self) -> Tensor:
        """2 x incidences, as PyG has it, with a singleton hyperedge for each node after the real ones."""
        return torch.from_numpy(with_singletons(self.hypergraph).hyperedge_index()).to(self.device)

    def to_pyg(self) -> Any:
        """PyG data: `x`, `edge_index`, the global ids `n_id` and `e_id`, and `own_mask`."""
        from hyperbench.nn.pyg import part_to_pyg

        return part_to_pyg(self.x, self.hyperedge_index, self.nodes, self.hyperedges, self.num_own)

    def derived(self, make: Callable[[Any], T], *, of_graph: bool = False) -> T:
        """`make` of the hypergraph, or of its clique expansion, computed once."""
        if make not in self._derived:
            self._derived[make] = make(self.derived(clique_expansion) if of_graph else self.hypergraph)
        return self._derived[make]

    def with_inputs(self, inputs: Inputs) -> "Part":
        return replace(self, inputs=inputs)

    def with_hypergraph(self, hypergraph: Hypergraph) -> "Part":
        return replace(self, hypergraph=hypergraph, _derived={})

    def view(self, drop_features: float, drop: float) -> "Part":
        """With whole feature columns zeroed and incidences dropped, at these rates."""
        masked = self.with_inputs(self.inputs.mask_columns(drop_features))
        return masked.with_hypergraph(drop_incidences(self.hypergraph, drop))

    def graph_view(self, drop_features: float, drop: float) -> "Part":
        """With whole feature columns zeroed and edges of the clique expansion dropped."""
        thinned = {clique_expansion: drop_edges(self.derived(clique_expansion), drop)}
        return replace(self, inputs=self.inputs.mask_columns(drop_features), _derived=thinned)
