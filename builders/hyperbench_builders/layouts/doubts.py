"""Signs that lists which look like hyperedges hold something other than nodes. Each comes as a sentence."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hyperbench_builders.layouts.hmetis import SURE

_NUMBER = r"^[-+]?\d+(\.\d+)?([eE][-+]?\d+)?$"
_WHOLE = r"^\d{1,18}$"
_NAMED = "If so, pass --layout named."


def other_column(lists: pa.ListArray) -> str | None:
    """For lines of text that all start or end with a name, a size or a weight."""
    items, offsets = lists.flatten(), lists.offsets.to_numpy()
    sizes, starts = np.diff(offsets), offsets[:-1]
    if len(lists) < SURE or not sizes.all() or sizes.max() < 2:
        return None
    first = items.take(starts)
    if not pc.match_substring_regex(first, _WHOLE).false_count:
        numbers = first.cast(pa.int64()).to_numpy()
        if sizes.min() < sizes.max() and (numbers == sizes - 1).all():
            return "may start with the number of its nodes. If so, remove those numbers."
        if numbers[0] <= 1 and (np.diff(numbers) == 1).all():
            return f"starts with its own number, which may be no node. {_NAMED}"
    if pc.count_distinct(first).as_py() == len(first):
        codes = items.dictionary_encode().indices.to_numpy()
        recur = np.bincount(codes)[codes] > 1
        if not recur[starts].any() and 2 * recur.sum() > len(codes) - len(starts):
            return f"starts with an id that no other has, which may be its name. {_NAMED}"
    for end, cells in (("starts", first), ("ends", items.take(offsets[1:] - 1))):
        if not pc.match_substring_regex(cells[:SURE], _NUMBER).false_count and _only_numbers(cells, items):
            return f"{end} with a number among words, which may be a weight or a class. If so, remove those."
    return None


def _only_numbers(cells: pa.Array, items: pa.Array) -> bool:
    """Whether `cells` are all numbers, and the rest of `items` mostly words."""
    some = items[:10_000]
    words = pc.match_substring_regex(some, _NUMBER).false_count / len(some)
    rest = 1 - len(cells) / len(items)
    return words > rest / 2 and not pc.match_substring_regex(cells, _NUMBER).false_count


def other_table(items: pa.Array, sizes: np.ndarray, named: bool) -> str | None:
    """For a program's equally long lists that are a table's columns or rows, a matrix, or padded."""
    if len(sizes) < 2 or sizes.min() < sizes.max() or sizes[0] < 2:
        return None
    codes = np.sort(items.dictionary_encode().indices.to_numpy().reshape(len(sizes), -1), axis=1)
    if sizes[0] == 2:
        pairs = not named and len(sizes) >= SURE and (codes != codes[0]).any()
        return "are all pairs, so each may be a node and its hyperedge." if pairs else None
    if pc.equal(items[sizes[0] - 1 :: sizes[0]], "-1").true_count > 1:
        return "are equally long and end in -1, which may be padding."
    if 10 * np.count_nonzero(codes[:, 1:] == codes[:, :-1]) > codes.size:
        return "are equally long and repeat their ids, so they may be columns, a matrix, or padded."
    return None
