"""Matching negatives to positives one to one, so that no shortcut tells them apart.

Candidates fall into the cells of a coarse grid, and a cell keeps as many positives as negatives. Which ones
it keeps is settled by prices on the quantile bins of every shortcut: a bin with too many positives makes its
positives dear and its negatives cheap, until the two histograms agree. Giving each positive its nearest
negative would not do, since that negative is nearly always the weaker of the two.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import scipy.sparse as sp

from hyperbench.hypergraph import Hypergraph, Rows, chunks
from hyperbench.support import draws
from hyperbench.tasks.pair_keys import distinct, subset
from hyperbench.tasks.shortcuts.neighbours import SAMPLING_BUDGET, surroundings
from hyperbench.tasks.shortcuts.scores import id_scores, structure_scores
from hyperbench.tasks.spec import TaskSpec

_BINS = 12
_PRICED = 30_000
"""Prices are fitted on at most this many candidates."""
_SPARE = 32
"""A cell offers about this many candidates, at most, for each one that it can keep."""
_NOISE = 4096
"""A candidate's cost starts as a random number below this."""
_DEAREST = 6 * _NOISE
"""A couple that costs more is dropped."""
_ROUNDS = 40
_FIRST_GAIN, _TOP_GAIN, _DAMPING = 100, 2400, 100
"""Each round moves a bin's price by gain x (positives - negatives) / (positives + negatives + damping)."""


@dataclass(frozen=True, eq=False)
class Candidates:
    """Positive and negative keys, with all that matching needs to know of them."""

    keys: np.ndarray
    positive: np.ndarray
    cells: np.ndarray
    """int32 cell: the octaves of the overlap, the common neighbours and both ends' links."""
    bins: np.ndarray
    """uint8, candidates x shortcuts."""
    shortcuts: list[str]

    @classmethod
    def describe(
        cls, spec: TaskSpec, hypergraph: Hypergraph, positives: np.ndarray, negatives: np.ndarray, width: int
    ) -> "Candidates":
        keys = np.concatenate([positives, negatives])
        left, right = np.divmod(keys, width)
        found = surroundings(spec, hypergraph, left, right, SAMPLING_BUDGET)
        grid = np.zeros(len(keys), np.int64)
        for values in (found.overlap, found.common, *found.links):
            grid = grid * 64 + np.frexp(values)[1]  # The exponent is exact, which a logarithm is not.
        cells = np.searchsorted(distinct(grid), grid).astype(np.int32)

        def scores(rows: np.ndarray | slice) -> list[tuple[str, np.ndarray]]:
            named = id_scores(left[rows], right[rows]) | structure_scores(spec, found.take(rows))
            return [(name, score) for name, variants in named.items() for score in variants]

        sample = scores(subset(np.arange(len(positives)), _PRICED, spec.name, "quantiles"))
        edges = [np.sort(score)[np.arange(1, _BINS) * len(score) // _BINS] for _, score in sample]
        bins = np.empty((len(keys), len(edges)), np.uint8)
        for part in chunks(len(keys), 1 << 15):
            for column, (_, score) in enumerate(scores(part)):
                bins[part, column] = (score > edges[column][:, None]).sum(axis=0, dtype=np.uint8)
        return cls(keys, np.arange(len(keys)) < len(positives), cells, bins, [name for name, _ in sample])

    def in_pools(self, rows: np.ndarray, pools: np.ndarray) -> "Candidates":
        """Those at `rows`, to be matched each within its own pool, and all at the same prices."""
        cells = self.cells[rows] * (pools.max(initial=0) + np.int32(1)) + pools
        return replace(
            self, keys=self.keys[rows], positive=self.positive[rows], cells=cells, bins=self.bins[rows]
        )

    def match(
        self, rows: np.ndarray, *name: object, ceilings: Mapping[str, int] | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Among the candidates at `rows`, the keys of the positives that find a negative, and of those.

        `ceilings` has the most that a bin of some shortcuts may cost. Those are then balanced only in part,
        and more positives stay.
        """
        market = _Market(self, rows, *name)
        sample = (
            market
            if len(market.rows) <= _PRICED
            else _Market(self, subset(market.rows, _PRICED, *name), *name)
        )
        limits = [(ceilings or {}).get(shortcut, _ROUNDS * _TOP_GAIN) for shortcut in self.shortcuts]
        positives, negatives = market.couples(market.premiums(sample.fit_prices(np.repeat(limits, _BINS))))
        return self.keys[market.rows[positives]], self.keys[market.rows[negatives]]


class _Market:
    """Candidates in groups: a cell's negatives, then its positives. A group's cheapest are coupled first."""

    def __init__(self, candidates: Candidates, rows: np.ndarray, *name: object) -> None:
        groups = candidates.cells[rows].astype(np.int64) * 2 + candidates.positive[rows]
        sizes = np.bincount(groups, minlength=2 * (int(groups.max(initial=0)) // 2 + 1))
        quotas = np.repeat(np.minimum(sizes[::2], sizes[1::2]), 2)
        offered = draws.below(sizes[groups], rows, *name, "offer") < _SPARE * quotas[groups]
        self.rows, self.groups, self.bins = rows[offered], groups[offered], candidates.bins
        self.signs = (self.groups & 1) * 2 - 1
        self.noise = draws.below(_NOISE, self.rows, *name, "noise", len(rows))

        sizes = np.bincount(self.groups, minlength=len(sizes))
        starts, quotas = np.cumsum(sizes) - sizes, np.minimum(sizes[::2], sizes[1::2])
        ranks = np.arange(quotas.sum()) - np.repeat(np.cumsum(quotas) - quotas, quotas)
        self.places = np.stack([np.repeat(starts[side::2], quotas) + ranks for side in (1, 0)])

    def couples(self, premiums: np.ndarray) -> np.ndarray:
        """2 x couples: positions of a positive and its negative. A couple that costs too much is dropped."""
        costs = self.noise + self.signs * premiums
        couples = np.argsort((self.groups << 32) + costs, kind="stable")[self.places]
        return couples[:, costs[couples].sum(axis=0) < _DEAREST]

    def premiums(self, prices: np.ndarray) -> np.ndarray:
        return np.concatenate(
            [self._indicators(part) @ prices for part in chunks(max(len(self.rows), 1), 1 << 16)]
        )

    def fit_prices(self, ceilings: np.ndarray) -> np.ndarray:
        """The best prices of all rounds. Shortcuts are correlated, so a bin that overshoots loses gain."""
        indicators = self._indicators(slice(None))
        prices = best = last = np.zeros(indicators.shape[1], np.int64)
        gains, least = np.full_like(prices, _FIRST_GAIN), None
        for _ in range(_ROUNDS):
            positives, negatives = (
                np.bincount(indicators[side].indices, minlength=len(prices))
                for side in self.couples(indicators @ prices)
            )
            excess, totals = positives - negatives, positives + negatives
            # The worst shortcut's chi-squared, in percent of what chance alone would give.
            imbalance = (100 * excess**2 // (totals + _BINS)).reshape(-1, _BINS).sum(axis=1).max() // _BINS
            if least is None or imbalance < least:
                best, least = prices, imbalance
            if imbalance < 50:
                break
            gains = np.where(excess * last < 0, gains // 2 + 1, np.minimum(gains * 3 // 2 + 1, _TOP_GAIN))
            prices, last = prices + np.sign(excess) * (gains * np.abs(excess) // (totals + _DAMPING)), excess
            prices = prices.clip(-ceilings, ceilings)
        return best

    def _indicators(self, part: slice) -> sp.csr_array:
        """Candidates x the bins of all shortcuts: 1 where a candidate lies."""
        bins = self.bins[self.rows[part]]
        count, width = bins.shape
        columns = bins + np.arange(width, dtype=np.int32) * _BINS
        return Rows(np.arange(count + 1, dtype=np.int32) * width, columns.ravel(), width * _BINS).matrix(
            np.int64
        )
