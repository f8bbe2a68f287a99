"""A user's labels: one class for a node, and no class made of a gap or of a list of classes."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hyperbench.errors import HyperbenchError
from hyperbench.support.progress import note
from hyperbench.tables.cells import split, unbracketed
from hyperbench_builders.readers.own_files import own_files
from hyperbench_builders.steps.node_tables import node_table
from hyperbench_builders.steps.options import OwnOptions
from hyperbench_builders.steps.workspace import Staging

_SCHEMA = pa.schema({"node": pa.string(), "label": pa.string(), "place": pa.int64()})
_NUMBER = r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"
_GAP = r"^(\\n|-1|[^\pL\pN]*(n[/.]?a|nan|nat|null|none)[^\pL\pN]*|[-?._*/]+)$"
"""How programs and people write that there is no value, whatever the other labels are."""


def stage_labels(staging: Staging, options: OwnOptions, given: str | None) -> None:
    """Make the view `own_labels`, with at most one row for each node."""
    if options.labels:
        staging.load("given_labels", "Reading labels", lambda: _batches(staging, options))
        given = "SELECT * FROM given_labels"
    query = f"SELECT DISTINCT label FROM ({given}) WHERE label <> '' ORDER BY label"
    written = staging.db.sql(query).to_arrow_table()[0].combine_chunks().cast(pa.string())
    meant = _without_gaps(_one_spelling(_first_items(written, options.first_label)), options.no_label)
    staging.db.register("meanings", pa.table({"label": written, "meant": meant}))
    first = "arg_min(meant, (place, meant))" if options.first_label else "min(meant)"
    query = f"""SELECT node, {first} AS label, max(meant) AS other
        FROM ({given}) JOIN meanings USING (label) WHERE meant NOTNULL GROUP BY node"""
    staging.table("own_labels", "Checking labels", query)
    query = "SELECT min([node, label, other]) FROM own_labels WHERE label != other AND node IS NOT NULL"
    if not options.first_label and (clash := staging.value(query)):
        raise HyperbenchError(
            "Node {!r} has two labels, {!r} and {!r}. Keep one, or pass --first-label.".format(*clash)
        )
    _match_nodes(staging, options)


def _batches(staging: Staging, options: OwnOptions) -> Iterator[pa.Table]:
    yield _SCHEMA.empty_table()
    start = 0
    for file in own_files(filter(None, [options.labels]), staging.job.workspace):
        table, (nodes, labels) = node_table(file, options, label=options.label_column)
        for batch in table.batches():
            ids = table.text(batch, nodes)
            if pa.types.is_list(batch[labels].type) or pa.types.is_large_list(batch[labels].type):
                ids = ids.take(pc.list_parent_indices(batch[labels]))
                values = table.text(pa.record_batch([batch[labels].flatten()], ["label"]), 0)
            else:
                values = table.text(batch, labels)
            yield pa.table([ids, values, np.arange(start, start := start + len(ids))], _SCHEMA)


def _first_items(labels: pa.Array, first: bool | None) -> pa.Array:
    """Labels are lists if their items recur in others. `Home, Garden` alone is a name."""
    for mark in (";", "|", ",", " ") if first is not False else ():
        lists = split(labels, mark)
        counts = np.asarray(pc.list_value_length(lists))
        items = lists.filter(counts > 1).flatten()
        if not len(items) or (mark == " " and pc.match_substring_regex(items, r"\d").false_count):
            continue
        alone = pc.is_in(items, lists.filter(counts == 1).flatten()).true_count >= len(items) / 2
        recur = pc.count_distinct(items).as_py() <= len(items) / 2 and (mark in ";|" or counts.max() > 2)
        if first:
            return lists.flatten().take(pa.array(lists.offsets.to_numpy()[:-1], mask=counts == 0))
        if alone or recur or unbracketed(labels)[1]:
            raise HyperbenchError(
                f"Labels like {labels.filter(counts > 1)[0].as_py()[:60]!r} may list several classes. Pass "
                "--first-label to keep the first, or --no-first-label if each is the name of one class."
            )
    return labels


def _plain(labels: pa.Array) -> pa.Array:
    """A whole number without the decimals that it gets in a column with gaps."""
    return pc.replace_substring_regex(labels, r"^(-?\d+)[.,]0+$", r"\1")


def _one_spelling(labels: pa.Array) -> pa.Array:
    plain = _plain(labels)
    return pc.if_else(pc.is_in(plain, labels), plain, labels)


def _without_gaps(labels: pa.Array, no_label: str | None) -> pa.Array:
    """Null for those that mean none. Until the user has said which do, any that might is refused."""
    plain = _plain(labels)
    if no_label is not None:
        whole = _plain(pa.array([no_label]))
        named = whole if pc.is_in(whole, plain).true_count else _plain(split(whole, ",").flatten())
        labels = pc.if_else(pc.is_in(plain, named), None, labels)
    doubtful = _doubtful(pc.unique(labels.drop_null()))
    listed = ", ".join(map(repr, doubtful))
    if doubtful and no_label is None:
        value = ",".join(doubtful)
        raise HyperbenchError(
            f"Some nodes have the label {listed}, which may be a class or mean that they have none. Pass "
            f"--no-label={value if value.lstrip('-').isalnum() else f'{chr(39)}{value}{chr(39)}'} to leave "
            "them unlabelled, or --no-label='' to keep it as a class."
        )
    if doubtful and no_label:
        note(f"Keeping {listed} as a class. To leave several labels out, give --no-label a list with commas.")
    return labels


def _doubtful(labels: pa.Array) -> list[str]:
    """The usual signs for a gap, and whatever few labels stand out among classes numbered from 0 or 1."""
    plain = _plain(labels)
    doubtful = np.array(pc.match_substring_regex(plain, _GAP, ignore_case=True))
    counting = np.asarray(pc.match_substring_regex(plain, _NUMBER)) & ~np.asarray(pc.starts_with(plain, "-"))
    if np.count_nonzero(~counting & ~doubtful) <= min(2, counting.sum() / 2):
        doubtful |= ~counting
    return labels.filter(doubtful).to_pylist()[:10]


def _match_nodes(staging: Staging, options: OwnOptions) -> None:
    query = "SELECT count(*), min(node) FROM own_labels ANTI JOIN own_nodes USING (node)"
    [(strays, example)] = staging.db.sql(query).fetchall()
    if options.labels and strays == staging.value("SELECT count(*) FROM own_labels"):
        known = staging.value("SELECT min(node) FROM own_nodes")
        raise HyperbenchError(
            f"{options.labels} labels no node of the hypergraph: it has ids like {example!r}, and the nodes "
            f"have ids like {known!r}. Ids are compared as text, so spell them the same."
        )
    if options.labels and strays <= 1:
        _refuse_shifted(staging, options)
    if strays:
        staging.dropped["label of an absent node"] += strays
        note(f"Left out the labels of {strays:,} ids that are not nodes, such as {example!r}.")


def _refuse_shifted(staging: Staging, options: OwnOptions) -> None:
    """Ids from 0 against ids from 1 match in all but one place, and give each node its neighbour's label."""
    query = (
        "SELECT min(n), max(n), count(DISTINCT node) FROM (SELECT node, TRY_CAST(node AS BIGINT) n FROM {})"
    )
    [nodes], [labels] = (staging.db.sql(query.format(t)).fetchall() for t in ("own_nodes", "given_labels"))
    count = nodes[2]
    if {nodes, labels} == {(0, count - 1, count), (1, count, count)}:
        raise HyperbenchError(
            f"The nodes run from {nodes[0]} to {nodes[1]:,}, and the ids in {options.labels} from "
            f"{labels[0]} to {labels[1]:,}. Number both from {nodes[0]}."
        )
