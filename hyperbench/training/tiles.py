"""A wide array that is read and written by rows or by columns, in time linear in its size either way."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from hyperbench.hypergraph import Hypergraph, chunks
from hyperbench.training import blockwise

BLOCK_BYTES = 2**31
"""Of one block of columns; propagating it takes about four such blocks."""
_NARROWEST, _WIDEST = 16, 128
"""Columns of a block: a cache line, and what the sparse product sums at a time."""


class Tiles:
    """Lends another layout to `memory`, a C-ordered array with a row per node, until `finish`.

    A block of columns of a mapped array lies on every page of its file. Here each chunk of rows keeps its
    own memory, but holds its blocks one after another. No block crosses from one of `widths` to the next.
    """

    def __init__(self, memory: np.ndarray, hypergraph: Hypergraph, *widths: int) -> None:
        fitting = BLOCK_BYTES // (4 * max(hypergraph.num_nodes, hypergraph.num_hyperedges))
        size = int(np.clip(fitting // _NARROWEST * _NARROWEST, _NARROWEST, _WIDEST))
        widths = widths or memory.shape[1:]
        self.sections = [
            [slice(start + block.start, start + block.stop) for block in chunks(width, size)]
            for start, width in zip(np.cumsum([0, *widths]).tolist(), widths, strict=False)
        ]
        """For each of `widths`, its blocks."""
        self.blocks = [block for section in self.sections for block in section]
        self.chunks = list(chunks(len(memory), blockwise.ROWS_AT_ONCE))
        self._memory = memory

    def _tile(self, rows: slice, block: slice) -> Tensor:
        count = rows.stop - rows.start
        flat = torch.from_numpy(self._memory[rows]).view(-1)
        return flat[count * block.start : count * block.stop].view(count, -1)

    def columns(self, block: slice) -> Tensor:
        return torch.cat([self._tile(rows, block) for rows in self.chunks]).float()

    def set_columns(self, block: slice, values: Tensor) -> None:
        for rows in self.chunks:
            self._tile(rows, block).copy_(values[rows])

    def map_columns(self, change: Callable[[Tensor], Tensor], blocks: list[slice] | None = None) -> None:
        """Apply a `change` that treats each column alone."""
        for block in blocks or self.blocks:
            self.set_columns(block, change(self.columns(block)))

    def rows(self, rows: slice, blocks: list[slice] | None = None) -> Tensor:
        """One of `chunks`."""
        return torch.cat([self._tile(rows, block) for block in blocks or self.blocks], 1).float()

    def set_rows(self, make: Callable[[slice], Tensor], blocks: list[slice] | None = None) -> None:
        """Set each chunk to `make(rows)`."""
        blocks = blocks or self.blocks
        for rows in self.chunks:
            pieces = make(rows).split([block.stop - block.start for block in blocks], 1)
            for block, piece in zip(blocks, pieces, strict=True):
                self._tile(rows, block).copy_(piece)

    def finish(self, change: Callable[[Tensor], Tensor] = lambda rows: rows) -> np.ndarray:
        """`memory` as a plain array again, after a `change` that treats each row alone."""
        return blockwise.fill(self._memory, lambda rows: change(self.rows(rows)))
