"""Linear maps to fewer columns, fitted on a sample. Ids are shuffled, so the first rows are a random one."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from hyperbench.hypergraph import Features, Hypergraph, Rows, chunks
from hyperbench.nn.layers import linear
from hyperbench.nn.sparse import Operator
from hyperbench.training.blockwise import tensor

SAMPLE = 200_000
"""Rows that a map is fitted on."""
_WIDEST = 2048
"""Columns whose covariance is decomposed exactly. Wider features go through a randomised SVD first."""
_RIDGE = 0.3


@dataclass(frozen=True, eq=False)
class Projection:
    """x W + b; sparse rows are weighted by `idf` and scaled to unit length first, if that is given."""

    weight: Tensor
    bias: Tensor
    idf: np.ndarray | None = None

    def __call__(self, rows: Features) -> Tensor:
        if isinstance(rows, np.ndarray):
            return linear(tensor(rows), self.weight.T, self.bias)
        return (Operator.of(_weighted(rows, self.idf)) @ self.weight).add_(self.bias)

    def then(self, matrix: Tensor) -> "Projection":
        return Projection(self.weight @ matrix, self.bias @ matrix, self.idf)


def _weighted(rows: sp.csr_array, idf: np.ndarray | None) -> sp.csr_array:
    if idf is None:
        return rows
    rows = sp.csr_array((rows.data * idf[rows.indices], rows.indices, rows.indptr), rows.shape, np.float32)
    rows.data /= np.repeat(np.sqrt(rows.power(2).sum(1)).clip(1e-12), np.diff(rows.indptr))
    return rows


def _eigen(matrix: Tensor) -> tuple[Tensor, Tensor]:
    """Of a symmetric matrix, largest first."""
    values, vectors = torch.linalg.eigh(matrix)
    return values.flip(0).clamp_min(0), vectors.flip(1)


def principal(features: Features, width: int, *, reweight: bool = False) -> tuple[Projection, Tensor]:
    """The top principal components, centred, and their variances. `reweight` makes sparse features TF-IDF."""
    sample, idf = features[: min(SAMPLE, features.shape[0])], None
    count, columns = sample.shape
    if not isinstance(sample, np.ndarray):
        if reweight:
            idf = np.log((1 + count) / (1 + np.bincount(sample.indices, minlength=columns))).astype("f") + 1
        sample = _weighted(sample, idf)
    mean = torch.from_numpy(np.asarray(sample.mean(0, dtype=np.float64), np.float32))
    if columns > _WIDEST:
        from sklearn.decomposition import TruncatedSVD

        basis = (
            torch.from_numpy(
                TruncatedSVD(min(2 * width, count, columns), random_state=0).fit(sample).components_
            )
            .float()
            .T
        )
        values, vectors = _eigen(Projection(basis, -mean @ basis)(sample).T.cov().reshape(basis.shape[1], -1))
        vectors = basis @ vectors
    elif isinstance(sample, np.ndarray):
        centred = (tensor(sample[rows]) - mean for rows in chunks(count, 2**14))
        values, vectors = _eigen(torch.stack([x.T @ x for x in centred]).sum(0) / count)
    else:
        values, vectors = _eigen(tensor(sample.T @ sample) / count - mean.outer(mean))
    vectors = vectors[:, :width].contiguous()
    return Projection(vectors, -mean @ vectors, idf), values[:width]


def shared(features: Features, hypergraph: Hypergraph, width: int) -> tuple[Projection, Tensor]:
    """The directions in which members of one hyperedge agree most, and how much they agree in each.

    This is canonical correlation between a node and its fellow members: whiten the features (with a ridge),
    then decompose their covariance across pairs of members, each incidence counting equally.
    """
    projection, variances = principal(features, 4 * width, reweight=True)
    projection = projection.then((variances + _RIDGE * variances.mean()).clamp_min(1e-30).rsqrt().diag())
    sizes = hypergraph.members.lengths(np.arange(min(hypergraph.num_hyperedges, SAMPLE)))
    usable = np.flatnonzero((sizes > 1) & (sizes <= SAMPLE // 10))
    members = hypergraph.members.take(usable[np.cumsum(sizes[usable]) <= SAMPLE])
    if not len(members):
        return projection.then(torch.eye(len(variances))[:, :width]), torch.ones(len(variances))[:width]
    nodes, local = np.unique(members.indices, return_inverse=True)
    members = Rows(members.indptr, local.astype(members.indptr.dtype), len(nodes))
    pairing = Operator.scaled(members, members.transpose(), (members.lengths() - 1.0) ** -0.5)
    x = projection(features[nodes])
    sums, own = pairing @ x, x * torch.from_numpy(pairing.matrix().power(2).sum(0)).sqrt()[:, None]
    agreement, directions = _eigen((sums.T @ sums - own.T @ own) / len(local))
    return projection.then(directions[:, :width]), agreement[:width]
