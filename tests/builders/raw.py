"""Running a builder on raw files, and reading its result back in the source's own ids."""

import gzip
import hashlib
import tempfile
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from hyperbench.archive.columns import TEXT_COLUMNS, texts_of
from hyperbench.building.source import Job
from hyperbench.support.plugins import load_plugin


def read(tmp_path, source, *paths, workspace=None, **options):
    builder = load_plugin("builder", source)
    defaults = {"min_class_size": 1, "feature_width": 0}
    defaults = {key: value for key, value in defaults.items() if key in builder.options.model_fields}
    job = Job(paths, workspace or Path(tempfile.mkdtemp(dir=tmp_path, prefix=".work")), 1 << 30)
    return builder.read(job, builder.options(**defaults | options))


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    data = content if isinstance(content, bytes) else content.encode()
    path.write_bytes(gzip.compress(data) if path.suffix == ".gz" else data)
    return path


def column(table, name="source_id"):
    return (pq.read_table(table) if isinstance(table, Path) else table)[name].to_pylist()


def hyperedges(source):
    nodes, matrix = column(source.nodes), source.hypergraph.members.matrix().tolil()
    return {
        key: {nodes[node] for node in row}
        for key, row in zip(column(source.hyperedges), matrix.rows, strict=True)
    }


def labels(source):
    names = [*source.class_names, None]
    return {node: names[label] for node, label in zip(column(source.nodes), source.labels, strict=True)}


def titles(source):
    return dict(zip(column(source.nodes), column(source.nodes, "title"), strict=True))


def pseudonym(name):
    return hashlib.sha256(name.encode()).hexdigest()[:24]


def texts(source):
    strings = pa.concat_arrays(texts_of(source.text, TEXT_COLUMNS, 100)).to_pylist()
    return dict(zip(column(source.nodes), strings, strict=True))


def readable(folder):
    """All that the archive in `folder` holds as text, in lower case."""
    tables = (str(pq.read_table(path).to_pydict()) for path in folder.glob("*.parquet"))
    files = (path.read_text(errors="ignore") for path in (folder / "manifest.json", *folder.glob("text.*")))
    return " ".join([*tables, *files]).lower()
