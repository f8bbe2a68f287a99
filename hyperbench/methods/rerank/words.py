"""Each node's words as TF-IDF, from its text or its sparse features."""

import numpy as np
import scipy.sparse as sp

from hyperbench.archive.text import Text
from hyperbench.evaluation.vectors import in_threads
from hyperbench.hypergraph import chunks
from hyperbench.methods.shared.tally import compiled

BUCKETS = 2**20
"""Words are hashed into this many columns."""
_BYTES = 2**12
"""Of a node's text that are read."""


def count_words(text: Text) -> sp.csr_array:
    """Nodes x `BUCKETS`: 1 + log of each word's count. scikit-learn's tokeniser takes 20 times as long."""

    def block(rows: slice) -> sp.csr_array:
        starts, words = _hash_words(np.array(text.offsets[rows.start : rows.stop + 1]), np.asarray(text.data))
        counts = sp.csr_array((np.ones(len(words), np.float32), words, starts), (len(starts) - 1, BUCKETS))
        counts = counts.tocsc().tocsr()  # Sorts the rows faster than `sum_duplicates` would.
        counts.sum_duplicates()
        counts.data = 1 + np.log(counts.data)
        return counts

    return sp.vstack(list(in_threads(block, chunks(len(text), 2**15))), "csr")


@compiled
def _hash_words(offsets: np.ndarray, data: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A word is a run of ASCII letters, of either case, digits and bytes of other characters. FNV-1a."""
    starts = np.zeros(len(offsets), np.int32)
    words = np.empty(np.minimum(np.diff(offsets), _BYTES).sum() // 2 + len(offsets), np.int32)
    count = 0
    for node in range(len(offsets) - 1):
        stop, state = min(offsets[node + 1], offsets[node] + _BYTES), np.int64(-1)
        for at in range(offsets[node], stop + 1):
            byte = np.int64(data[at] if at < stop else 0)
            if 97 <= byte | 32 <= 122 or 48 <= byte <= 57 or byte >= 128:
                byte = byte | 32 if byte < 128 else byte
                state = (((0x811C9DC5 if state < 0 else state) ^ byte) * 0x01000193) & 0xFFFFFFFF
            elif state >= 0:
                words[count], count, state = (state ^ state >> 20) % BUCKETS, count + 1, np.int64(-1)
        starts[node + 1] = count
    return starts, words[:count]
