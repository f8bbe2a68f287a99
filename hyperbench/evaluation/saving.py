"""Writing submissions. Provenance goes inside the file, so that it survives a copy or a new name."""

import io
import json
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import DTypeLike

from hyperbench.errors import HyperbenchError
from hyperbench.evaluation.overwriting import PROVENANCE, TRAILER, UNTRAINED, array_end, require_replaceable
from hyperbench.evaluation.submission import PairScores, Provenance, Rankings, require_in_order
from hyperbench.support.files import atomic, make_room, require_space

EMBEDDINGS = "embeddings"
RANKING_PREFIXES = ("test-", "valid-")
SUFFIXES = (".npy", ".npz", ".pt", ".safetensors", ".parquet")


def scores_key(protocol: str, fold: int) -> str:
    return f"{protocol}-{fold}"


def create_embeddings(path: Path, shape: tuple[int, ...], dtype: DTypeLike) -> np.memmap:
    """A new .npy of zeros, mapped, to fill."""
    shape = tuple(map(int, shape))
    # The file is sparse until written, and a full disk would then kill the process with SIGBUS.
    require_space(path.resolve().parent, int(np.prod(shape)) * np.dtype(dtype).itemsize, "the embeddings")
    return np.lib.format.open_memmap(path, mode="w+", dtype=dtype, shape=shape)


def stamp(path: Path, provenance: Provenance | None) -> None:
    """Record `provenance` in an .npy, in place of any it had."""
    with path.open("r+b") as file:
        file.seek(array_end(path))
        file.write(TRAILER + (provenance.model_dump_json() if provenance else UNTRAINED).encode())
        if file.read(1):  # Windows cannot shorten a mapped file, so a longer old record is blanked.
            start = file.tell() - 1
            rest = file.seek(0, io.SEEK_END) - start
            file.seek(start)
            file.write(b" " * rest)


def require_savable(path: Path, *, one_table: bool = True, trained: bool = True) -> None:
    """Call before training, so that a bad name costs nothing, and no other kind of file is lost."""
    if path.suffix.lower() == ".parquet" and not one_table:
        raise HyperbenchError(
            f"Cannot save these scores as {path}, which holds one table. Name an .npz file."
        )
    if path.suffix.lower() not in SUFFIXES or path.is_dir():
        raise HyperbenchError(f"Cannot save a submission as {path}. Name a {', '.join(SUFFIXES)} file.")
    require_replaceable(path, trained=trained)
    make_room(path)


def save_submission(submission: np.ndarray | Rankings | PairScores, path: str | PathLike[str]) -> None:
    """Write embeddings, rankings or pair scores in the format that the suffix names: any of `SUFFIXES`.

    It replaces an earlier submission that it or `train` wrote, and no other file.
    """
    path, arrays = Path(path), _named(submission)
    columns = {key.removeprefix(RANKING_PREFIXES[0]): values for key, values in arrays.items()}
    is_table = set(columns) == {"query", "candidate", "score"}
    alone = not isinstance(submission, Rankings) and getattr(submission, "search", None) is None
    require_savable(path, one_table=is_table or alone, trained=False)
    provenance = getattr(submission, "provenance", None)
    notes = {PROVENANCE: json.dumps(provenance.model_dump(mode="json")) if provenance else UNTRAINED}
    suffix = path.suffix.lower()
    with atomic(path) as temporary:
        require_space(path.parent, sum(array.nbytes for array in arrays.values()), "the submission")
        if suffix == ".npy":
            with temporary.open("wb") as file:
                np.save(file, arrays[EMBEDDINGS] if list(arrays) == [EMBEDDINGS] else _records(arrays))
            stamp(temporary, provenance)
        elif suffix == ".parquet":
            _save_parquet(columns if is_table else submission, notes, temporary)
        else:
            _save_named(arrays, notes, temporary, suffix)


def _named(submission: np.ndarray | Rankings | PairScores) -> dict[str, np.ndarray]:
    arrays: dict[str, Any] = {EMBEDDINGS: submission}
    if isinstance(submission, PairScores):
        arrays = {scores_key(*key): scores for key, scores in submission.scores.items()}
        arrays |= {} if submission.search is None else _named(submission.search)
    elif isinstance(submission, Rankings):
        splits = zip(RANKING_PREFIXES, (submission.scores, submission.valid), strict=True)
        arrays = {prefix + key: part for prefix, scores in splits for key, part in _parts(scores).items()}
    for key, values in arrays.items():
        if not key.endswith(("query", "candidate", "-score")):  # Those rows carry their ids.
            require_in_order(values, f"The values of {key!r}")
    return {key: np.ascontiguousarray(values) for key, values in arrays.items()}


def _parts(scores: Any) -> dict[str, Any]:
    """The arrays of one split's rankings."""
    if sp.issparse(scores):
        rows = sp.csr_array(scores)
        return {"data": rows.data, "indices": rows.indices, "indptr": rows.indptr, "shape": rows.shape}
    if hasattr(scores, "keys") or hasattr(scores, "column_names"):
        return {str(key).lower(): scores[key] for key in getattr(scores, "column_names", scores)}
    return {} if scores is None else {"scores": scores}


def _records(arrays: dict[str, np.ndarray]) -> np.ndarray:
    """One record with a field for each array."""
    return np.array(
        [tuple(arrays.values())], [(key, value.dtype, value.shape) for key, value in arrays.items()]
    )


def _save_named(arrays: dict[str, np.ndarray], notes: dict[str, str], path: Path, suffix: str) -> None:
    if suffix == ".npz":
        with path.open("wb") as file:
            np.savez(file, **arrays, **notes)  # type: ignore[arg-type]
    elif suffix == ".safetensors":
        from safetensors.numpy import save_file

        save_file(arrays, path, metadata=notes)
    else:
        import torch

        tensors = {
            key: torch.from_numpy(np.require(value, requirements="W")) for key, value in arrays.items()
        }
        torch.save(tensors | notes, path)


def _save_parquet(submission: Any, notes: dict[str, str], path: Path) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    if isinstance(submission, dict):
        table = pa.table(submission)
    elif isinstance(submission, PairScores):
        table = pa.concat_tables(
            pa.table(
                {
                    "protocol": pa.repeat(protocol, len(scores)),
                    "fold": pa.repeat(fold, len(scores)),
                    "score": np.asarray(scores, np.float64),
                }
            )
            for (protocol, fold), scores in submission.scores.items()
        )
    else:
        vectors = pa.FixedSizeListArray.from_arrays(np.asarray(submission).reshape(-1), submission.shape[1])
        table = pa.table({"node": np.arange(len(submission)), "embedding": vectors})
    pq.write_table(table.replace_schema_metadata(notes), path, use_dictionary=["protocol"])
