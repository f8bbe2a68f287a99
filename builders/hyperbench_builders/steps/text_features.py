"""Text to dense features: TF-IDF and a truncated SVD, fitted on a sample and applied as a stream."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import scipy.sparse as sp

from hyperbench.archive.columns import TEXT_COLUMNS, column_names, texts_of
from hyperbench.support import draws
from hyperbench.support.files import require_space
from hyperbench.support.progress import note, progress
from hyperbench_builders.steps.workspace import Staging, in_order

SAMPLE = 200_000
"""Texts that the model is fitted on."""
VOCABULARY = 1 << 16
_BATCH = 1 << 16
_ASCII_WORDS = np.frombuffer(
    bytes(byte if byte > 127 or chr(byte).isalnum() else 32 for byte in range(256)).lower(), np.uint8
)


def text_features(staging: Staging, table: Path, width: int, *, abstracts: bool = True) -> np.ndarray | None:
    """Mapped float16 rows of unit length (zero where no word is known) for the rows of a Parquet file."""
    count = pq.read_metadata(table).num_rows
    if width == 0:
        return None
    columns = [
        name for name in column_names(table) if name in TEXT_COLUMNS and (abstracts or name != "abstract")
    ]
    batches = partial(texts_of, table, columns, _BATCH if columns == ["title"] else max(1, _BATCH // 8))

    def work(folder: Path) -> bool:
        require_space(folder, 2 * count * width, "the text features")
        with progress("Fitting text features", None):
            model = TextModel.fit(_sample(batches(), count), width)
        if model is None:
            return False
        with progress("Making text features", count) as advance, (folder / "features").open("wb") as file:
            for rows in in_order((partial(model.transform, texts) for texts in batches()), staging.threads):
                file.write(rows.data)
                advance(len(rows))
        return True

    if not staging.stage("text", work):
        note("No word occurs in two texts, so the dataset has no features.")
        return None
    return np.memmap(staging.folder("text") / "features", np.float16, "r", shape=(count, width))


@dataclass(frozen=True)
class TextModel:
    vocabulary: pa.Array
    projection: np.ndarray
    """float32, words x width: the right singular vectors, each word's row scaled by its IDF."""

    @classmethod
    def fit(cls, texts: pa.Array, width: int) -> "TextModel | None":
        """None if no word is in two texts. Columns beyond the rank of a small corpus are zero."""
        from sklearn.preprocessing import normalize
        from sklearn.utils.extmath import randomized_svd
        from threadpoolctl import threadpool_limits

        words = tokenize(texts)
        seen = pc.unique(words.values)
        seen = seen.filter(pc.greater(pc.binary_length(seen), 1)).sort()
        counts = _frequencies(words, seen)
        documents = np.bincount(counts.indices, minlength=len(seen))
        kept = np.argsort(-documents, kind="stable")[:VOCABULARY]
        kept = kept[documents[kept] > 1]
        if not len(kept):
            return None
        idf = (np.log((1 + len(texts)) / (1 + documents[kept])) + 1).astype(np.float32)
        weights = normalize(counts[:, kept] @ sp.diags_array(idf))
        with threadpool_limits(1):  # The order of BLAS's sums depends on its thread count.
            _, values, vectors = randomized_svd(weights, min(width, *weights.shape), n_iter=4, random_state=0)
        vectors = vectors[values > 1e-4 * values[0]]
        projection = np.zeros((len(kept), width), np.float32)
        projection[:, : len(vectors)] = vectors.T * idf[:, None]
        return cls(seen.take(kept), projection)

    def transform(self, texts: pa.Array) -> np.ndarray:
        rows = _frequencies(tokenize(texts), self.vocabulary) @ self.projection
        rows /= np.maximum(np.sqrt(np.einsum("ij,ij->i", rows, rows)), 1e-12)[:, None]
        return rows.astype(np.float16)


def tokenize(texts: pa.Array) -> pa.ListArray:
    """Lower-case runs of letters and digits; a Han character is a word. Empty strings may be among them."""
    texts = texts.fill_null("").cast(pa.large_string())
    foreign = pc.invert(pc.string_is_ascii(texts))
    if foreign.true_count:
        spaced = pc.utf8_lower(texts.filter(foreign))
        spaced = pc.replace_substring_regex(spaced, r"[^\x00-\x7f\pL\pN\pM]+|(\p{Han})", r" \1 ")
        texts = pc.replace_with_mask(texts, foreign, spaced)
    _, offsets, data = texts.buffers()
    plain = pa.py_buffer(_ASCII_WORDS.take(np.frombuffer(data, np.uint8)))
    return pc.ascii_split_whitespace(
        pa.LargeStringArray.from_buffers(len(texts), offsets, plain, offset=texts.offset)
    )


def _frequencies(words: pa.ListArray, vocabulary: pa.Array) -> sp.csr_array:
    """1 + log(count) of each known word, texts x vocabulary."""
    ids = pc.index_in(words.values, vocabulary).fill_null(-1).to_numpy()
    known = ids >= 0
    indptr = np.concatenate([[0], np.cumsum(known)])[words.offsets.to_numpy()].astype(np.int32)
    counts = sp.csr_array(
        (np.ones(indptr[-1], np.float32), ids[known], indptr), (len(words), len(vocabulary))
    )
    counts.sum_duplicates()
    counts.data = 1 + np.log(counts.data)
    return counts


def _sample(batches: Iterator[pa.Array], count: int) -> pa.Array:
    """About `SAMPLE` texts, chosen by a hash of their row."""
    chosen, start = [], 0
    for texts in batches:
        chosen.append(
            texts.filter(draws.uniform(np.arange(start, start + len(texts)), "text") < SAMPLE / count)
        )
        start += len(texts)
    return pa.concat_arrays(chosen)
