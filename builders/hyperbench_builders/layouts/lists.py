"""A hyperedge a line; hMETIS, which adds a header; and Benson's pair of files, with a number a line.

Hyperedges are numbered from 1. Blank lines and comments do not count.
"""

from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hyperbench.errors import HyperbenchError
from hyperbench.support.progress import note
from hyperbench_builders.layouts.doubts import other_column
from hyperbench_builders.layouts.hmetis import SURE, as_rows, hmetis_members, is_hmetis
from hyperbench_builders.layouts.items import Items, numbered, rows
from hyperbench_builders.readers.lines import Lines

_TITLES = 5
_NAME = r"^(?P<name>[^\t,;|:]+|[^\s,;|]+):(?:[\s\pZ]+|$)"
"""With no space after it, a colon may be part of an id."""
_FORMS = (
    _NAME + "(?P<rest>.*)",
    r"^(?P<name>[^\t]+)\t(?P<rest>.*)",
    r"^(?P<name>[^\t,;|(]+)\((?P<rest>.*)\)[,.]?$",
    r"^(?P<name>[^,;|:]+):(?P<rest>[^:]*)$",
    r'^"?(?P<name>[^,;|"]+)"?[,;|](?P<rest>.*)',
)
"""How a line may be divided into a name and nodes. Failing these, the name is its first word."""
_AS_LINES = "If each line is a hyperedge and all on it are nodes, pass --layout lines."


def without_titles(lines: Lines) -> Lines:
    """Less a few lines of words above a file of numbers."""
    numeric = lines.are_numbers()
    start = int(numeric.argmax()) if len(lines) else 0
    if not 0 < start <= _TITLES or len(lines) - start < SURE or not numeric[start:].all():
        return lines
    note(f"Skipped the title of {lines.origin}: {lines.text[0].as_py()[:60]!r}.")
    return lines[start:]


def are_lists(lines: Lines, headerless: bool) -> bool:
    """Whether they cannot well be a table, even one with a title, a footer and a few faults."""
    if lines.match(_NAME).all():
        return True
    numeric = lines.are_numbers()
    if numeric[_TITLES:].all() and len(lines) > _TITLES + SURE:
        lines, numeric = lines[int(numeric.argmax()) :], numeric[int(numeric.argmax()) :]
    lists, widths = (found := lines.numbers(), np.diff(found.offsets)) if numeric.all() else lines.cells()
    if not headerless and len(lines) > 1 and len(pc.unique(lines.text)) == 1 and widths[0] > 2:
        return True
    usual = widths == widths.max() - np.bincount(widths)[::-1].argmax()
    if numeric.all():
        return usual.mean() < 0.95 or (
            bool(lines.match(r"^\d+ +\d+( +\d+)?$")[0])
            and not usual.all()
            and is_hmetis(lines, as_rows(lists))
        )
    rows = np.flatnonzero(usual)
    framed = len(rows) == rows[-1] - rows[0] + 1 > 1 and widths[rows[0]] == widths.max()
    if usual.mean() < 0.95 and not (framed and len(lines) - len(rows) <= _TITLES):
        return True
    return not headerless and (len(lines) < SURE or widths.max() > 2) and _words_move(lists)


def _words_move(lists: pa.ListArray) -> bool:
    """Whether the first line's words recur, unlike a header's, and words change columns."""
    owners = pc.list_parent_indices(lists).to_numpy()
    columns = np.arange(len(owners)) - lists.offsets.to_numpy()[owners]
    words = np.asarray(pc.match_substring_regex(lists.flatten(), r"\pL"))
    codes = lists.flatten().dictionary_encode().indices.to_numpy()[words]
    owners, columns = owners[words], columns[words]
    some = np.zeros(codes.max(initial=0) + 1, np.int64)
    some[codes] = columns
    moving = np.isin(codes, codes[some[codes] != columns])
    everywhere = len(np.unique(columns[moving])) == np.diff(lists.offsets).max() and moving.mean() > 0.5
    recurs = np.isin(codes[owners == 0], codes[owners > 0]).any()
    return bool(recurs and (moving.any() if len(lists) < SURE else everywhere))


def line_items(lines: Lines, layout: str) -> Items:
    """`layout` is `auto`, `lines`, `named` or `hmetis`."""
    lines = without_titles(lines)
    numeric, names = lines.are_numbers(), None
    if layout == "hmetis" and not numeric.all():
        raise lines.refusal(int(numeric.argmin()), "hMETIS has only whole numbers. Mend the line.")
    if layout == "named" or lines.match(_NAME).all():
        names, lists = _named(lines)
    elif numeric.all():
        lists = lines.numbers()
        if layout == "hmetis" or (layout == "auto" and is_hmetis(lines, as_rows(lists))):
            return _hmetis_items(lines.origin, lists)
    else:
        lists = lines.cells()[0]
    if layout == "auto" and names is None:
        _require_only_ids(lines, numeric)
        _require_no_numbering(lines, lists)
        if doubt := other_column(lists):
            raise HyperbenchError(f"Each line of {lines.origin} {doubt} {_AS_LINES}")
        if not numeric[0]:
            _require_no_title(lines, lists)
    require_unpadded(lines, lists)
    owners = pc.list_parent_indices(lists)
    if names is None:
        return Items("a hyperedge a line", rows(node=lists.flatten(), hyperedge=pc.add(owners, 1)))
    empty = rows(hyperedge=names.filter(np.diff(lists.offsets) == 0))
    members = rows(node=lists.flatten(), hyperedge=names.take(owners))
    return Items("a hyperedge a line, after its name", chain(empty, members))


def _named(lines: Lines) -> tuple[pa.Array, pa.ListArray]:
    """Each line's name and its nodes, by the first of `_FORMS` that most lines have."""
    form = next((form for form in _FORMS if lines.match(form).mean() > 0.5), r"^(?P<name>\S+)(?P<rest>.*)")
    if (odd := ~lines.match(form)).any():
        cause = "it does not start with a name and go on as the others do. Mend or remove it."
        raise lines.refusal(int(odd.argmax()), cause)
    parts = pc.extract_regex(lines.text, form)
    name, rest = (pc.utf8_trim_whitespace(parts.field(part)) for part in ("name", "rest"))
    return name, Lines(lines.origin, rest, lines.places).cells()[0]


def _require_no_numbering(lines: Lines, lists: pa.ListArray) -> None:
    """A data frame of lists is saved with its columns' numbers on top, and gaps as empty cells."""
    sizes = np.diff(lists.offsets)
    if lists[0].as_py() == list(map(str, range(sizes.max()))) and sizes.min() < sizes.max():
        widths = lines.cells()[1]
        if widths.min() == widths.max():
            raise lines.refusal(0, f"it may number the columns. If it does, remove it. {_AS_LINES}")


def _require_only_ids(lines: Lines, numeric: np.ndarray) -> None:
    decimal = not numeric.all() and lines.match(r"^[-+\d.eE,;|\s]*$").all() and lines.match(r"\d").all()
    if decimal or (len(lines) >= SURE and 0.5 <= numeric.mean() < 1):
        row = int(numeric.argmin())
        cause = "is not whole numbers" if decimal else "is among lines of numbers"
        raise lines.refusal(row, f"{lines.text[row].as_py()[:40]!r} {cause}. Mend or remove it. {_AS_LINES}")
    kinds = sum(lines.match(rf"\d{mark}\d").astype(int) for mark in (r"\s*,\s*", r"\s*;\s*", r"\s+"))
    if (mixed := numeric & (kinds > 1)).mean() > 0.3:
        raise lines.refusal(
            int(mixed.argmax()),
            "it has two kinds of separator, so one number may be a name, a weight or a class. Remove that "
            f"one; or for a table with a list in a cell, pass --no-header and --split-nodes. {_AS_LINES}",
        )


def _require_no_title(lines: Lines, lists: pa.ListArray) -> None:
    """Above words, a title or a header shows only in that no other line has any of its words."""
    codes, owners = lists.flatten().dictionary_encode().indices.to_numpy(), pc.list_parent_indices(lists)
    linked = np.bincount(owners, np.bincount(codes)[codes] > 1, len(lines)) > 0
    if len(lines) >= SURE and not linked[0] and linked.mean() >= 0.75:
        cause = f"{lines.text[0].as_py()[:40]!r} may be a title or a header. If it is, remove it. {_AS_LINES}"
        raise lines.refusal(0, cause)
    if not linked[0] and linked[1:].any():
        note(f"Keeping {lines.text[0].as_py()[:40]!r} as a hyperedge. If it is a title, remove it.")


def require_unpadded(lines: Lines, lists: pa.ListArray) -> None:
    """A filler that makes lines equally long would be a node in most hyperedges."""
    ends, ids = lists.offsets.to_numpy()[1:], lists.flatten()
    lengths = np.diff(lists.offsets)
    if not len(lengths) or lengths.min() < 3 or lengths.min() < lengths.max():
        return
    last = ids.take(ends - 1)
    twice = pc.equal(last, ids.take(ends - 2))
    if twice.true_count > 1 and len(fillers := pc.unique(last.filter(twice))) == 1:
        cause = (
            f"it is padded with {fillers[0].as_py()!r}, which would be read as a node. Remove the padding."
        )
        raise lines.refusal(pc.index(twice, True).as_py(), cause)


def _hmetis_items(origin: str, lists: pa.ListArray) -> Items:
    members = hmetis_members(origin, as_rows(lists))
    count = len(members.indices)
    parts = chain(
        numbered(origin, "node", members.width - 1, 1, count),
        numbered(origin, "hyperedge", len(members), 1, count),
        rows(node=members.indices, hyperedge=members.owners() + 1),
    )
    return Items("hMETIS", parts)


def benson_items(sizes: Lines, ids: Lines) -> Items:
    """`sizes` is NAME-nverts.txt, and `ids` NAME-simplices.txt, which has all the hyperedges end to end."""
    counts, nodes = (_column(without_titles(lines)) for lines in (sizes, ids))
    counts = counts.cast(pa.int64()).to_numpy()
    if counts.max(initial=0) > len(nodes) or counts.sum() != len(nodes):
        raise HyperbenchError(
            f"The sizes in {sizes.origin} add up to {counts.sum(dtype=float):,.0f}, and {ids.origin} has "
            f"{len(nodes):,} ids. Give the two whole files of one dataset."
        )
    hyperedges = np.repeat(np.arange(1, len(counts) + 1), counts)
    return Items("Benson's nverts and simplices", rows(node=nodes, hyperedge=hyperedges))


def _column(lines: Lines) -> pa.Array:
    numeric = lines.are_numbers()
    if numeric.all():
        lists = lines.numbers()
        numeric = np.diff(lists.offsets) == 1
    if not numeric.all():
        raise lines.refusal(int(numeric.argmin()), "it is not one whole number. Mend or remove it.")
    return lists.flatten()
