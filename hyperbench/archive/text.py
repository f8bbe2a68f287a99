"""The nodes' text, as a sequence of strings that are decoded only when asked for."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, overload

import numpy as np

from hyperbench.hypergraph import chunks
from hyperbench.support import scratch

if TYPE_CHECKING:  # A fifth of a second that `load` should not pay.
    import pyarrow as pa

_BATCH = 1 << 14


@dataclass(frozen=True, eq=False, repr=False)
class Text(Sequence[str]):
    """String i is the UTF-8 in `data[offsets[i]:offsets[i + 1]]`. A slice or an array of ids gives a list."""

    offsets: np.ndarray
    """int64."""
    data: np.ndarray
    """uint8."""

    @classmethod
    def from_parquet(cls, path: Path, column: str) -> "Text":
        """A copy of the column, which is mapped if it is large."""
        import pyarrow.parquet as pq

        with pq.ParquetFile(path) as file:

            def parts() -> Iterator[Text]:
                return (cls.from_arrow(batch[0]) for batch in file.iter_batches(_BATCH, columns=[column]))

            offsets = np.concatenate([[0], *(np.diff(part.offsets) for part in parts())]).cumsum()
            data, start = scratch.allocate((int(offsets[-1]),), np.uint8), 0
            for part in parts():
                data[start : start + len(part.data)] = part.data
                start += len(part.data)
        return cls(offsets, data)

    @classmethod
    def from_arrow(cls, strings: "pa.Array") -> "Text":
        """A null becomes the empty string."""
        strings = strings.cast("large_string").fill_null("")
        _, places, data = strings.buffers()
        offsets = np.frombuffer(places, np.int64)[strings.offset :][: len(strings) + 1]
        return cls(offsets - offsets[0], np.frombuffer(data, np.uint8)[offsets[0] : offsets[-1]])

    def to_arrow(self) -> "pa.LargeStringArray":
        """The same strings, without a copy."""
        import pyarrow as pa

        return pa.LargeStringArray.from_buffers(len(self), *map(pa.py_buffer, (self.offsets, self.data)))

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @overload
    def __getitem__(self, nodes: int) -> str: ...
    @overload
    def __getitem__(self, nodes: slice | Sequence[int] | np.ndarray) -> list[str]: ...
    def __getitem__(self, nodes: int | slice | Sequence[int] | np.ndarray) -> str | list[str]:
        starts, stops, data = self.offsets[:-1][nodes], self.offsets[1:][nodes], self.data.data
        if not np.ndim(starts):
            return str(data[int(starts) : int(stops)], "utf-8")
        return [str(data[a:b], "utf-8") for a, b in zip(starts.tolist(), stops.tolist(), strict=True)]

    def __iter__(self) -> Iterator[str]:
        for part in chunks(len(self), _BATCH):
            yield from self[part]

    def __repr__(self) -> str:
        return f"Text({len(self):,} strings, {len(self.data):,} bytes)"
