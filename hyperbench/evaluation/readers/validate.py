"""Refusing a submission that does not fit its task."""

import sys
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import scipy.sparse as sp

from hyperbench.archive.reader import Archive
from hyperbench.datasets.cache import slots
from hyperbench.errors import HyperbenchError
from hyperbench.evaluation.overwriting import size_of
from hyperbench.evaluation.submission import PairScores, Provenance, require_in_order
from hyperbench.evaluation.vectors import as_float32
from hyperbench.hypergraph import chunks
from hyperbench.tasks.data import TaskData
from hyperbench.tasks.search import Search

MAX_DIMENSIONS = 16_384
MAGNITUDES = (1e-20, 1e12)
"""Bounds on the largest value, inside which float32 products of summed vectors stay meaningful."""


def require_same_task(provenance: Provenance | None, task: TaskData, *, per_node: bool = False) -> None:
    """A row `per_node` that was made without labels serves every task, since they share one hypergraph."""
    if provenance is None:
        return
    fix = f"Train it again on {task.dataset}, with --task {task.name}."
    if provenance.digest != task.digest:
        raise _other_dataset(provenance, task, fix)
    if provenance.uncut and task.needs_cut:
        raise HyperbenchError(
            f"This was trained on the uncut hypergraph, which holds the answers to {task.name}. {fix}"
        )
    if provenance.task != task.name and not (per_node and provenance.track == "label-free"):
        raise HyperbenchError(
            f"This submission was trained for {provenance.task}, not {task.name}, and only embeddings made "
            f"without labels serve both. {fix}"
        )


def require_cut(embedded: object, task: TaskData) -> None:
    """`embedded` is what `embed` recorded, if anything. Vectors of another hypergraph leak nothing."""
    if str(embedded) == size_of(task._archive.manifest.counts) and task.has_cut and not task.uncut:
        way = f"holds the answers to {task.name}" if task.needs_cut else "is scored only with --uncut"
        raise HyperbenchError(
            f"`embed` made these from the uncut hypergraph of {task.dataset}, which {way}. To embed the "
            f"task's own hypergraph, use `hyperbench train {task.dataset} --task {task.name}`."
        )


def _other_dataset(provenance: Provenance, task: TaskData, fix: str) -> HyperbenchError:
    theirs = f"another version or build of {task.dataset}" if provenance.dataset == task.dataset else None
    for slot in slots():
        with suppress(HyperbenchError):
            if (
                slot.name == provenance.dataset
                and Archive.open(slot.path).manifest.digest == provenance.digest
            ):
                theirs, fix = str(slot), f"{fix.removesuffix('.')}, or use it with {slot}."
                break
    return HyperbenchError(
        f"This submission was trained on {theirs or provenance.dataset} (digest {provenance.digest[:12]}), "
        f"not on {task.dataset}@{task._archive.manifest.version} (digest {task.digest[:12]}), so its ids "
        f"mean something else. {fix}"
    )


def require_understood(origin: str, strays: Iterable[object], wanted: str) -> None:
    """Refuse the columns or arrays in `strays`. Ignoring them could misplace every row."""
    if names := [repr(name) if name != "" else "one with no name" for name in strays]:
        raise HyperbenchError(
            f"{origin} has {', '.join(names[:8])}{', ...' * (len(names) > 8)}, which would be ignored. "
            f"{wanted} Rename or remove the rest."
        )


def require_not_labelled(names: Sequence[object], search: Search) -> None:
    """A table with a column for each candidate would be read as embeddings, or as lacking `query`."""
    if len(names) >= len(search.candidates) > 1 and set(map(str, names)) >= set(map(str, search.candidates)):
        raise HyperbenchError(
            "The table has a column for each candidate. Give rankings as a table of query, candidate and "
            "score, or as the array frame.loc[search.queries, search.candidates].to_numpy()."
        )


def as_numbers(value: Any, what: str) -> np.ndarray:
    """A NumPy view, where one is possible, of an array, tensor or nested list of real numbers."""
    torch = sys.modules.get("torch")  # Whoever holds a tensor has imported it.
    if torch and isinstance(value, torch.Tensor):
        value = value.detach().to_dense()
        if value.is_floating_point() and value.dtype not in (torch.float16, torch.float32, torch.float64):
            value = value.float()
        value = value.numpy(force=True)
    elif sp.issparse(value):
        value = value.toarray()
    elif np.ma.is_masked(value):
        raise HyperbenchError(f"{what} have masked values. Give a number for every one.")
    try:
        array = np.asarray(value)
    except (ValueError, RuntimeError):
        array = np.asarray(None)
    if array.dtype.kind not in "fiub":
        kind = array.dtype if isinstance(value, np.ndarray) else type(value).__name__
        raise HyperbenchError(f"{what} must be a NumPy array or torch tensor of real numbers, not {kind}.")
    return array


def fit_embeddings(value: Any, task: TaskData) -> np.ndarray:
    """`value` as nodes x dimensions. Reads no values."""
    require_same_task(getattr(value, "provenance", None), task, per_node=True)
    array, num_nodes = as_numbers(value, "Embeddings"), task.hypergraph.num_nodes
    wanted = f"{task.dataset} needs one row for each of its {num_nodes:,} nodes"
    if array.ndim != 2 or not array.shape[1]:
        raise HyperbenchError(f"The embeddings have shape {array.shape}, not nodes x dimensions: {wanted}.")
    rows, width = array.shape
    if rows != num_nodes:
        if width == num_nodes:
            hint = "The matrix looks transposed: save its transpose."
        elif rows == task.hypergraph.num_hyperedges:
            hint = "That is the number of hyperedges: submit the nodes' vectors, which the evaluator adds up."
        else:
            hint = "Embed every node of task.hypergraph, isolated ones too."
        raise HyperbenchError(f"The embeddings are {rows:,} rows x {width:,} columns, but {wanted}. {hint}")
    if width > MAX_DIMENSIONS:
        raise HyperbenchError(f"The embeddings have {width:,} dimensions. Reduce them to {MAX_DIMENSIONS:,}.")
    return array


def require_finite(embeddings: np.ndarray) -> None:
    deque(checked_blocks(np.asarray(embeddings)), maxlen=0)


def checked_blocks(embeddings: np.ndarray) -> Iterator[np.ndarray]:
    """All rows as float32, in one streaming pass that refuses unusable values."""
    largest = 0.0
    for rows in chunks(len(embeddings), max(1, 2**18 // embeddings.shape[1])):
        raw = embeddings[rows]
        exact = raw if raw.dtype.itemsize > 4 else as_float32(raw)
        size = max(float(exact.max()), -float(exact.min()))
        if not size <= MAGNITUDES[1]:
            row, column = np.argwhere(~(np.abs(exact) <= MAGNITUDES[1]))[0]
            value = exact[row, column]
            cause = f"a value beyond {MAGNITUDES[1]:.0e}" if np.isfinite(value) else "NaN or infinity"
            raise HyperbenchError(
                f"The embeddings hold {cause}: {value} for node {rows.start + row}, dimension {column}. "
                "Look for diverged training, a division by zero, a float16 overflow or huge features."
            )
        largest = max(largest, size)
        yield np.ascontiguousarray(exact, "<f4")
    if 0 < largest < MAGNITUDES[0]:
        raise HyperbenchError(f"The embeddings' largest value is {largest:.1e}, too small. Scale them up.")


def fit_pair_scores(submission: PairScores, task: TaskData) -> PairScores:
    """Finite float64 scores for every fold of one protocol or both, in the task's order of protocols."""
    require_same_task(submission.provenance, task)
    known = [(protocol, fold) for protocol in task.protocols for fold in task.folds]
    strays = [key for key in submission.scores if key not in known]
    if strays or not submission.scores:
        raise HyperbenchError(
            f"The pair scores have {f'the unknown key {strays[0]!r}' if strays else 'no entries'}. Keys are "
            f"(protocol, fold), with protocols {', '.join(task.protocols)} and folds 0 to {task.folds[-1]}."
        )
    protocols = {protocol for protocol, _ in submission.scores}
    scores = {key: _fit_fold(submission, task, *key) for key in known if key[0] in protocols}
    return replace(submission, scores=scores)


def _fit_fold(submission: PairScores, task: TaskData, protocol: str, fold: int) -> np.ndarray:
    what = f"The scores for protocol {protocol}, fold {fold}"
    fix = f"Give one for each of task.pairs('test', protocol={protocol!r}, fold={fold})."
    if (protocol, fold) not in submission.scores:
        raise HyperbenchError(f"{what} are missing, and a result needs every fold. {fix}")
    require_in_order(submission.scores[protocol, fold], what)
    scores = as_numbers(submission.scores[protocol, fold], what)
    count = task._archive.manifest.tasks[task.name].protocols[protocol].pairs["test"][fold]
    if scores.shape not in ((count,), (count, 1)):
        raise HyperbenchError(
            f"{what} have shape {scores.shape}, but {task.dataset} has {count:,} test pairs there for "
            f"{task.name}. Are they of another task or dataset? {fix}"
        )
    scores = np.ascontiguousarray(scores.reshape(count), "<f8")
    if not np.isfinite(scores).all():
        row = np.flatnonzero(~np.isfinite(scores))[0]
        raise HyperbenchError(f"{what} hold NaN or infinity, first for pair {row}. Give finite scores.")
    return scores
