"""Cornell's text layout: a hyperedge a line, as node ids from 1; line i of the labels is node i's class."""

import io
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hyperbench.archive.manifest import Terms
from hyperbench.building.source import Builder, Job, Source
from hyperbench.errors import HyperbenchError
from hyperbench.hypergraph import Hypergraph
from hyperbench.support.settings import Settings
from hyperbench_builders.readers.containers import Member, not_utf8
from hyperbench_builders.readers.roles import read_roles
from hyperbench_builders.steps.scan import Tally, report
from hyperbench_builders.steps.workspace import stage_in

_FILES = {"hyperedges": "hyperedges-*.txt", "labels": "node-labels-*.txt", "names": "label-names-*.txt"}
_NUMBER = r"0*[1-9][0-9]{0,8}"
MAX_BYTES = 2_000_000_000
"""Of one file, which is read whole."""
MAX_ISOLATED = 10**7
"""Without labels, the largest id sets the number of nodes; it may exceed the incidences by this much."""


@dataclass(frozen=True)
class _Lines:
    path: str
    text: pa.Array

    def refusal(self, row: int, cause: str) -> HyperbenchError:
        return HyperbenchError(f"{self.path}, line {row + 1}: {cause}")


def read(job: Job, options: Settings) -> Source:
    files = read_roles(job, _FILES, _lines, optional=("labels", "names"))
    labels = _labels(files["labels"]) if "labels" in files else None
    with stage_in(job) as staging:
        rows, members, tally = _hyperedges(files["hyperedges"])
        report(staging, "hyperedges", tally)
    nodes = pc.list_flatten(members).to_numpy() - 1
    hyperedges = pc.list_parent_indices(members).to_numpy()
    most = len(nodes) + MAX_ISOLATED if labels is None else len(labels)
    if len(beyond := np.flatnonzero(nodes >= most)):
        cause = (
            "number the nodes from 1 without gaps" if labels is None else f"only {most:,} nodes have a label"
        )
        raise files["hyperedges"].refusal(
            rows[hyperedges[beyond[0]]], f"node {nodes[beyond[0]] + 1}, but {cause}."
        )
    num_nodes = int(nodes.max(initial=-1)) + 1 if labels is None else len(labels)
    hypergraph = Hypergraph.from_incidences(nodes, hyperedges, num_nodes, len(rows))
    staging.dropped["repeated incidence"] += len(nodes) - hypergraph.num_incidences
    names = None
    if labels is not None:
        classes, labels = np.unique(labels, return_inverse=True)
        names = _names(files["names"], classes) if "names" in files else list(map(str, classes))
    return Source(
        hypergraph,
        labels,
        names,
        nodes=pa.table({"source_id": np.arange(1, num_nodes + 1)}),
        hyperedges=pa.table({"source_id": np.arange(1, len(rows) + 1)}),
        dropped=dict(+staging.dropped),
    )


def _lines(role: str, member: Member) -> _Lines:
    """Trimmed lines. Commas, semicolons and tabs between ids become spaces."""
    data = member.stream.read(MAX_BYTES + 1)
    if len(data) > MAX_BYTES:
        raise HyperbenchError(f"{member.path} is over {MAX_BYTES // 10**9} GB. Use the table builder.")
    if role == "hyperedges":
        data = data.translate(bytes.maketrans(b",;\t", b"   "))
    try:
        text = io.TextIOWrapper(io.BytesIO(data), "utf-8").read().rstrip()
    except UnicodeDecodeError:
        raise not_utf8(member.path) from None
    lines = pc.split_pattern(pa.array([text]), "\n").flatten()
    return _Lines(member.path, pc.ascii_trim_whitespace(lines))


def _hyperedges(lines: _Lines) -> tuple[np.ndarray, pa.ListArray, Tally]:
    """The sound lines' places and ids."""
    text = lines.text
    sound = np.asarray(pc.match_substring_regex(text, rf"^{_NUMBER}(?: +{_NUMBER})*$"))
    faults = np.flatnonzero(~sound & np.asarray(pc.not_equal(text, "")))
    examples = [str(lines.refusal(row, "not a list of node ids from 1")) for row in faults[:5]]
    rows = np.flatnonzero(sound)
    members = pc.ascii_split_whitespace(text.take(rows)).cast(pa.list_(pa.int32()))
    return rows, members, Tally(records=len(rows) + len(faults), malformed=len(faults), examples=examples)


def _labels(lines: _Lines) -> np.ndarray:
    """A line's place is its node, so none can be left out."""
    if (row := pc.index(pc.match_substring_regex(lines.text, f"^{_NUMBER}$"), False).as_py()) >= 0:
        found = lines.text[row].as_py()[:40]
        raise lines.refusal(row, f"{found!r} is not one class number from 1. Each line is one node's class.")
    return lines.text.cast(pa.int32()).to_numpy()


def _names(lines: _Lines, classes: np.ndarray) -> list[str]:
    names = lines.text.to_pylist()
    if "" in names:
        raise lines.refusal(names.index(""), "it is blank. Line i must be the name of class i.")
    if classes[-1] > len(names):
        raise HyperbenchError(f"{lines.path} names {len(names)} classes, but a node has class {classes[-1]}.")
    return [names[label - 1] for label in classes]


BUILDER = Builder(
    summary="Cornell's text layout: hyperedges-NAME.txt, node-labels-NAME.txt and label-names-NAME.txt",
    read=read,
    terms=Terms(licence="Not stated", credit="The publisher of the files"),
)
