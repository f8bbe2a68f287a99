"""OGB's `mag.zip`: papers with their word2vec features and venues, grouped by author."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa

from hyperbench.building.source import Builder, Job, Source
from hyperbench.errors import HyperbenchError
from hyperbench.support.progress import progress
from hyperbench.tables.delimited import read_rows
from hyperbench.tables.dialect import Dialect
from hyperbench_builders.readers.blocks import INCOMPLETE, delimited
from hyperbench_builders.readers.containers import Member, members, truncated
from hyperbench_builders.steps.id_map import to_source
from hyperbench_builders.steps.options import YearOptions
from hyperbench_builders.steps.papers import OUTSIDE_YEARS, require_incidences
from hyperbench_builders.steps.scan import Reading, scan
from hyperbench_builders.steps.workspace import Staging, stage_in

_COUNTS = "num-node-dict.csv"
_EDGES = "author___writes___paper/edge.csv"
_EDGE_COUNT = "author___writes___paper/num-edge-list.csv"
_FEATURES = "node-feat/paper/node-feat.csv"
_YEARS = "node-feat/paper/node_year.csv"
_LABELS = "node-label/paper/node-label.csv"
_PAPER_IDS = "paper_entidx2name.csv"
_VENUES = "labelidx2venuename.csv"


def read(job: Job, options: YearOptions) -> Source:
    with stage_in(job) as staging:
        counts = {cells[0].as_py(): cells[-1].as_py() for cells in _columns(job, _COUNTS, pa.string())}
        if not all(counts.get(name, "").isdecimal() for name in ("paper", "author")):
            raise HyperbenchError(f"Found no {_COUNTS} with papers and authors. Give OGB's mag.zip.")
        papers, authors = int(counts["paper"]), int(counts["author"])
        _scan_edges(staging, papers, authors)
        year, label = (_per_paper(job, name, papers) for name in (_YEARS, _LABELS))
        staging.db.register("papers", pa.table({"node": np.arange(papers), "year": year, "label": label}))
        nodes = f"SELECT node, if(label < 0, NULL, label) AS label FROM papers WHERE {options.in_years()}"
        staging.dropped[OUTSIDE_YEARS] += papers - staging.value(f"SELECT count(*) FROM ({nodes})")
        source = to_source(staging, incidences="SELECT * FROM authorships", nodes=nodes, classes=options)
        require_incidences(source)

        kept = staging.db.sql("SELECT source_id FROM mapped_nodes ORDER BY source_id").fetchnumpy()[
            "source_id"
        ]
        width = staging.stage("features", lambda folder: _copy_features(job, papers, kept, folder / "rows"))
        features = np.memmap(staging.folder("features") / "rows", np.float32, "r", shape=(len(kept), width))
        ids, venues = _names(job, _PAPER_IDS), _names(job, _VENUES)
        return replace(
            source,
            features=features,
            nodes=pa.table({"source_id": [ids.get(row, row) for row in map(str, kept.tolist())]}),
            class_names=source.class_names and [venues.get(label, label) for label in source.class_names],
        )


def _is(name: str) -> Callable[[str], bool]:
    return lambda path: f"/{path}".removesuffix(".gz").endswith(f"/{name}")


def _missing(name: str) -> HyperbenchError:
    return HyperbenchError(f"Found no {name}.gz. Give OGB's mag.zip, or the folder that it unpacks to.")


def _batches(member: Member, kind: pa.DataType) -> Iterator[pa.RecordBatch]:
    """A row's place is its id in these files, so none can be left out: any fault stops the build."""
    width = member.head().partition(b"\n")[0].count(b",") + 1
    try:
        yield from read_rows(member.stream, Dialect(",", width, dict.fromkeys(range(width), "")), kind=kind)
    except pa.ArrowInvalid as error:
        raise truncated(member.path, str(error)[:120]) from None


def _columns(job: Job, name: str, kind: pa.DataType) -> list[pa.ChunkedArray]:
    """With their header, if they have one; none if there is no such file."""
    for member in members(job.paths, _is(name)):
        return pa.Table.from_batches(list(_batches(member, kind))).columns
    return []


def _names(job: Job, name: str) -> dict[str, str]:
    columns = _columns(job, name, pa.string())
    return dict(zip(columns[0][1:].to_pylist(), columns[-1][1:].to_pylist(), strict=True)) if columns else {}


def _check_rows(name: str, found: int, expected: int) -> None:
    if found != expected:
        raise truncated(name, f"it has {found:,} rows where {expected:,} are declared")


def _per_paper(job: Job, name: str, papers: int) -> pa.ChunkedArray:
    if not (columns := _columns(job, name, pa.int64())):
        raise _missing(name)
    _check_rows(name, len(columns[0]), papers)
    return columns[0]


def _scan_edges(staging: Staging, papers: int, authors: int) -> None:
    query = f"""SELECT position, TRY_CAST(author AS BIGINT) AS hyperedge, TRY_CAST(paper AS BIGINT) AS node,
        CASE WHEN node IS NULL OR hyperedge IS NULL THEN '{INCOMPLETE}'
            WHEN least(node, hyperedge) < 0 OR node >= {papers} OR hyperedge >= {authors}
            THEN 'id out of range' END AS fault FROM block"""
    reading = Reading(
        "authorships", partial(delimited, Dialect(",", 2, {0: "author", 1: "paper"}, quoted=False)), query
    )
    if not (found := scan(staging, lambda member: reading, _is(_EDGES))):
        raise _missing(_EDGES)
    if declared := _columns(staging.job, _EDGE_COUNT, pa.int64()):
        _check_rows(_EDGES, found["authorships"], declared[0][0].as_py())


def _copy_features(job: Job, papers: int, kept: np.ndarray, out: Path) -> int:
    """Write the rows `kept` (ascending) as float32, and return their width."""
    for member in members(job.paths, _is(_FEATURES)):
        start = width = 0
        with progress("Reading features", papers) as advance, out.open("wb") as file:
            for batch in _batches(member, pa.float32()):
                rows = np.asarray(batch.to_tensor())
                if not np.isfinite(rows).all():
                    raise truncated(member.path, "it holds NaN or infinity")
                first, last = np.searchsorted(kept, [start, start + len(rows)])
                file.write(rows[kept[first:last] - start].tobytes())
                start, width = start + len(rows), rows.shape[1]
                advance(len(rows))
        _check_rows(_FEATURES, start, papers)
        return width
    raise _missing(_FEATURES)


BUILDER = Builder(
    summary="OGBN-MAG papers, grouped by author and labelled by venue",
    read=read,
    options=YearOptions,
)
