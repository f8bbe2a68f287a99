"""`hyperbench.release`: a dataset as flat files that any static host can serve as a mirror."""

import json
import re
from datetime import UTC, datetime
from pathlib import Path

from hyperbench.archive.manifest import NOT_STATED
from hyperbench.archive.reader import Archive
from hyperbench.datasets import catalog, release_format, terms
from hyperbench.datasets.api import StrPath, open_dataset
from hyperbench.datasets.raw_files import record_all
from hyperbench.datasets.verify import verify
from hyperbench.errors import HyperbenchError
from hyperbench.exchange import parquet
from hyperbench.exchange.card import card
from hyperbench.exchange.croissant import croissant
from hyperbench.exchange.description import Description, RecordSet
from hyperbench.exchange.folders import STAGING, filling
from hyperbench.support.files import write_text
from hyperbench.support.progress import note
from hyperbench.tasks.data import TaskData


def release(
    dataset: StrPath,
    out: StrPath,
    *,
    private: bool = False,
    url: str | None = None,
    creator: str | None = None,
    licence: str | None = None,
    credit: str | None = None,
) -> list[Path]:
    """Add the dataset's files to the folder `out`, and return them.

    `private` vouches that the mirror is not public. `url` (where the release will live) and `creator`
    go into the metadata. `licence` and `credit` state the terms of a dataset that has none: your own.
    """
    archive = terms.state(open_dataset(dataset), licence, credit, public=not private)
    manifest, folder = archive.manifest, Path(out).expanduser().resolve()
    name, version = manifest.name, manifest.version
    catalog.parse_reference(f"{name}@{version}")
    if not (manifest.terms.redistributable or private):
        own = " If you may publish it, give its --licence and --credit." * (manifest.terms == NOT_STATED)
        raise HyperbenchError(
            f"The terms of {name} are not known to allow redistribution (licence: {manifest.terms.licence}). "
            f"For a mirror that only you and others entitled to the data can read, add --private.{own}"
        )
    if url and not url.startswith(("http://", "https://")):
        raise HyperbenchError(f"The release's URL must start with http:// or https://, unlike {url!r}.")
    index, stem = release_format.index_name(name, version), release_format.stem(name, version)
    killed = any(folder.glob(f"{STAGING}*"))
    with filling(folder, last=index) as staging:
        if (folder / index).exists():
            raise HyperbenchError(
                f"{folder} already has {name}@{version}, and a published version never changes. Choose "
                f"another folder, or build changed content as a new version: --name {name}@{version + 1}"
            )
        _require_no_clash(folder, archive, killed)
        verify(archive)
        parts = release_format.pack(archive, staging)
        tables = _write_tables(archive, staging)
        files = record_all(
            {path.name: path for path in (*parts, *(staging / table.file for table in tables))}
        )
        today = datetime.now(UTC).date()
        description = Description(
            manifest, catalog.listing_of(manifest), files, tables, today, url, creator, private
        )
        listed = release_format.Index(
            manifest=manifest, parts={part.name: files[part.name] for part in parts}
        )
        write_text(staging / f"{stem}.croissant.json", json.dumps(croissant(description), indent=2) + "\n")
        write_text(staging / f"{stem}.README.md", card(description))
        write_text(staging / index, listed.model_dump_json(indent=2) + "\n")
        latest = release_format.Latest(version=max([version, *release_format.versions_in(folder, name)]))
        write_text(staging / release_format.latest_name(name), latest.model_dump_json() + "\n")
        return sorted(folder / path.name for path in staging.iterdir())


def _require_no_clash(folder: Path, archive: Archive, killed: bool) -> None:
    """A release replaces its pointer to the latest version, and the files of an attempt that was `killed`."""
    name, version = archive.manifest.name, archive.manifest.version
    stem = re.escape(release_format.stem(name, version))
    ours = rf"{stem}\.(tar\.zst.*|\w+-\w+\.parquet|README\.md|croissant\.json)"
    clashes = [] if killed else [path for path in folder.iterdir() if re.fullmatch(ours, path.name)]
    if (latest := folder / release_format.latest_name(name)).exists():
        try:
            release_format.Latest.model_validate_json(latest.read_bytes())
        except (OSError, ValueError):
            clashes.append(latest)
    if clashes:
        raise HyperbenchError(
            f"{min(clashes)} exists, and the release would replace it. Move it, or choose another folder."
        )


def _write_tables(archive: Archive, folder: Path) -> list[RecordSet]:
    tables, stem = [], release_format.stem(archive.manifest.name, archive.manifest.version)
    for task in (TaskData(archive, name) for name in archive.manifest.tasks):
        contents = {
            "queries": parquet.query_tables(task),
            "candidates": parquet.candidate_tables(task, labels=False),
            "pairs": parquet.pair_tables(task, labels=False),
            "incidences": parquet.incidence_tables(task.hypergraph),
        }
        for kind, content in contents.items():
            path = folder / f"{stem}.{task.name}-{kind}.parquet"
            parquet.write(content, path)
            if path.stat().st_size <= release_format.PART_SIZE:
                tables.append(RecordSet(task.name, kind, path.name))
            else:
                note(
                    f"Leaving out {path.name}, which is too large for one file. The archive has its content."
                )
                path.unlink()
    return tables
