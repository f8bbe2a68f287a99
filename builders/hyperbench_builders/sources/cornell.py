"""Cornell's text layout: a hyperedge a line, as node ids from 1; line i of the labels is node i's class.

A file that has a node 0 is numbered from 0, and one that opens with hMETIS's header is read as hMETIS.
"""

from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hyperbench.building.source import Builder, Job, Source
from hyperbench.errors import HyperbenchError
from hyperbench.hypergraph import Hypergraph, Rows
from hyperbench.support.progress import note
from hyperbench.support.settings import Settings
from hyperbench_builders.layouts.hmetis import as_rows, hmetis_members, is_hmetis
from hyperbench_builders.layouts.items import MAX_ISOLATED
from hyperbench_builders.layouts.lists import require_unpadded
from hyperbench_builders.readers.containers import Member
from hyperbench_builders.readers.lines import Lines
from hyperbench_builders.readers.own_files import read_whole
from hyperbench_builders.readers.roles import read_roles
from hyperbench_builders.steps.options import added
from hyperbench_builders.steps.scan import Tally, report
from hyperbench_builders.steps.workspace import Staging, stage_in

_FILES = {"hyperedges": "hyperedges-*.txt", "labels": "node-labels-*.txt", "names": "label-names-*.txt"}
_CLASS = r"(?P<first>\d{1,9}|-1)(?:\.0*)?"


class CornellOptions(Settings):
    first_label: bool = added(False, "Of several classes on a line, keep the first.")
    layout: Literal["auto", "lines", "hmetis"] = added("auto", "Whether the first line is hMETIS's header.")


def read(job: Job, options: CornellOptions) -> Source:
    files = read_roles(job, _FILES, _lines, optional=("labels", "names"))
    labels = _labels(files["labels"], options.first_label) if "labels" in files else None
    with stage_in(job) as staging:
        lines, members = _hyperedges(staging, files["hyperedges"], options.layout)
    first = int(members.indices.min(initial=1))
    nodes, hyperedges = members.indices - first, members.owners()
    most = len(nodes) + MAX_ISOLATED if labels is None else len(labels)
    if (num_nodes := members.width - first) > most:
        cause = "number the nodes without gaps" if labels is None else f"only {most:,} nodes have a label"
        beyond = np.flatnonzero(nodes >= most)
        node, row = (members.indices[beyond[0]], hyperedges[beyond[0]]) if len(beyond) else (num_nodes, 0)
        raise lines.refusal(row, f"node {node}, but {cause}{'' if first else ', and the first is node 0'}.")
    num_nodes = num_nodes if labels is None else len(labels)
    hypergraph = Hypergraph.from_incidences(nodes, hyperedges, num_nodes, len(members))
    staging.dropped["repeated incidence"] += len(nodes) - hypergraph.num_incidences
    names = None
    if labels is not None and len(classes := np.unique(labels[labels >= 0])):
        labels = np.where(labels < 0, -1, np.searchsorted(classes, labels))
        names = _names(files["names"], classes) if "names" in files else list(map(str, classes))
    return Source(
        hypergraph,
        labels if names else None,
        names,
        nodes=pa.table({"source_id": np.arange(num_nodes) + first}),
        hyperedges=pa.table({"source_id": np.arange(1, len(members) + 1)}),
        dropped=dict(+staging.dropped),
    )


def _lines(role: str, member: Member) -> Lines:
    return Lines.of(read_whole(member), member.path)


def _hyperedges(staging: Staging, lines: Lines, layout: str) -> tuple[Lines, Rows]:
    """Each hyperedge's line, and its ids as they are written."""
    lines = lines.filled()
    sound = lines.are_numbers()
    faults = np.flatnonzero(~sound)
    examples = [str(lines.refusal(row, "not a list of whole numbers")) for row in faults[:5]]
    report(staging, "hyperedges", Tally(records=len(lines), malformed=len(faults), examples=examples))
    lines = lines[sound]
    rows = as_rows(lists := lines.numbers())
    if layout == "hmetis" or (layout == "auto" and is_hmetis(lines, rows)):
        note(f"Reading {lines.origin} as hMETIS: its first line is a header.")
        return lines[1:], hmetis_members(lines.origin, rows)
    require_unpadded(lines, lists)
    return lines, rows


def _labels(lines: Lines, first: bool) -> np.ndarray:
    """A line's place is its node, so none can be left out. -1 means no class."""
    several = rf"^{_CLASS}(?:[,;|\s]+\d+(?:\.0*)?)*[,;|\s]*$"
    found = pc.extract_regex(lines.text, several if first else rf"^{_CLASS}[,;|\s]*$")
    if found.null_count:
        row = pc.index(found.is_null(), True).as_py()
        way = " Pass --first-label to keep the first of several." if lines.match(several)[row] else ""
        text = lines.text[row].as_py()[:40]
        raise lines.refusal(row, f"{text!r} is not one class number. Each line is one node's class.{way}")
    return found.field("first").cast(pa.int32()).to_numpy()


def _names(lines: Lines, classes: np.ndarray) -> list[str]:
    names, first = lines.text.to_pylist(), min(classes[0], 1)
    if "" in names:
        raise lines.refusal(names.index(""), "it is blank. Line i must be the name of class i.")
    if classes[-1] - first >= len(names):
        raise HyperbenchError(
            f"{lines.origin} names {len(names)} classes, but a node has class {classes[-1]}"
            + ("." if first else ", and another has class 0. If 0 means no class, write -1.")
        )
    return [names[label - first] for label in classes]


BUILDER = Builder(
    summary="Cornell's text layout: hyperedges-NAME.txt, node-labels-NAME.txt and label-names-NAME.txt",
    read=read,
    options=CornellOptions,
)
