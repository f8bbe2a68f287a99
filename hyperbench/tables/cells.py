"""Cells that hold lists: telling them from ids that merely have a comma, and taking them apart."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

LIST_MARKS = (";", "|", " and ", ",", " ")
"""By precedence: the later ones also turn up inside items."""
_BRACKETED = r"^(\[.*\]|\{.*\}|\(.*\))$"


def unbracketed(cells: pa.Array) -> tuple[pa.Array, bool]:
    """If every cell is in brackets, as a program prints a list, what is inside them; and whether it was."""
    if pc.all(pc.match_substring_regex(cells, _BRACKETED)).as_py():
        return pc.utf8_slice_codeunits(cells, 1, -1), True
    return cells, False


def tidy_lists(lists: pa.ListArray, quoted: bool = False) -> pa.ListArray:
    """Items without the space around them, or the quotes if they are `quoted`. Empty ones go."""
    items = pc.utf8_trim_whitespace(lists.flatten())
    if quoted:
        items = pc.replace_substring_regex(items, r"""^(?:'(.*)'|"(.*)")$""", r"\1\2")
    kept = np.asarray(pc.not_equal(items, "").fill_null(False))
    ends = np.cumsum(np.append(0, pc.list_value_length(lists).fill_null(0)))
    return pa.ListArray.from_arrays(np.append(0, np.cumsum(kept))[ends].astype(np.int32), items.filter(kept))


def split(cells: pa.Array, mark: str) -> pa.ListArray:
    text, bracketed = unbracketed(cells)
    return tidy_lists(pc.split_pattern(text, mark), bracketed)


def list_mark(cells: pa.Array, keys: pa.Array) -> str | None:
    """What stands between the items, if `cells` seem to list them for the ids in `keys`.

    Read whole, such cells give a hypergraph in which nothing overlaps; or their items turn up alone too.
    """
    cells = cells.drop_null()
    distinct, row_each = pc.unique(cells), pc.count_distinct(keys).as_py() >= 0.9 * len(keys)
    for mark in LIST_MARKS:
        if not pc.match_substring(distinct, mark).true_count:
            continue
        lists = split(distinct, mark)
        counts = np.asarray(pc.list_value_length(lists))
        items = lists.filter(counts > 1).flatten()
        if not len(items) or (mark == " " and pc.match_substring_regex(items, r"\d").false_count):
            continue
        varied = np.bincount(counts).max() <= 0.9 * len(counts)
        shared = pc.count_distinct(items).as_py() <= 0.8 * len(items)
        alone = pc.is_in(items, lists.filter(counts == 1).flatten()).true_count >= 0.2 * len(items)
        if mark in ";|":
            found = row_each or (varied and shared)
        else:
            found = (row_each and (varied or 2 * len(distinct) > len(cells))) or (varied and alone)
        if found or unbracketed(distinct)[1]:
            return mark
    return None
