"""`hyperbench.export`: one task, for other tools. By default it holds only what a model may see."""

from pathlib import Path

from hyperbench.datasets.api import StrPath, open_dataset
from hyperbench.errors import HyperbenchError, require_known
from hyperbench.exchange.folders import STAGING, filling
from hyperbench.names import TASKS
from hyperbench.support.files import atomic
from hyperbench.tasks.data import TaskData

FORMATS = ("hif", "hmetis", "parquet")


def export(
    dataset: StrPath,
    task: str,
    format: str,
    out: StrPath,
    *,
    labels: bool = False,
    source_ids: bool = False,
    hyperedge_ids: bool = False,
    uncut: bool = False,
    force: bool = False,
) -> Path:
    """Write the file `out` (`hif`, `hmetis`) or the new folder `out` (`parquet`).

    For `parquet`, `labels` adds the test answers and the nodes' classes, and `source_ids` adds the nodes'
    source ids and titles. Both give away answers: neighbouring source ids often share a class or an author.
    `hyperedge_ids` adds the hyperedges' source ids, which the halves of a cut hyperedge share.
    `uncut` is as in `load`. Only `force` lets a file replace another, and only one of its own format.
    """
    from hyperbench.exchange import parquet, text_formats

    require_known("task", task, TASKS)
    require_known("format", format, FORMATS)
    path = Path(out).expanduser().resolve()
    if format == "parquet":
        _require_empty(path)
    elif labels or source_ids or hyperedge_ids:
        raise HyperbenchError("Labels and source ids are written only with the format parquet.")
    elif path.exists() and not path.is_file():
        raise HyperbenchError(f"{out} is not a regular file. The format {format} needs a file's name.")
    elif path.exists() and path.stat().st_size:
        if not text_formats.is_export(path, format):
            raise HyperbenchError(
                f"{out} exists, and is no {format} export. Choose another name, or remove the file first."
            )
        if not force:
            raise HyperbenchError(f"{out} exists. Choose another name, or replace it with --force.")
    data = TaskData(open_dataset(dataset), task, uncut)
    if path.is_relative_to(data._archive.path):
        raise HyperbenchError(f"{out} is inside the dataset's archive. Choose another place.")
    if format == "parquet":
        with filling(path) as folder:
            _require_empty(path)  # Another export may have had its turn first.
            parquet.write_tables(data, folder, labels=labels, source_ids=source_ids)
            if hyperedge_ids:
                parquet.write_hyperedge_ids(data, folder)
    else:
        with atomic(path) as file:
            (text_formats.write_hif if format == "hif" else text_formats.write_hmetis)(data, file)
    return path


def _require_empty(folder: Path) -> None:
    if folder.exists() and not (
        folder.is_dir() and all(f.name.startswith(STAGING) for f in folder.iterdir())
    ):
        raise HyperbenchError(f"{folder} exists. Parquet tables go into a new or empty folder.")
