"""Checking that an archive's files are what its manifest says."""

from hyperbench.archive.digest import content_digest
from hyperbench.archive.reader import Archive
from hyperbench.datasets.raw_files import record_all
from hyperbench.errors import HyperbenchError


def verify(archive: Archive) -> None:
    """Re-hash every file, and recompute the digest."""
    listed = archive.manifest.files
    found = record_all({name: archive.path / name for name in listed if (archive.path / name).is_file()})
    faults = [
        f"{name} {'has changed' if name in found else 'is missing'}"
        for name, record in listed.items()
        if found.get(name) != record
    ]
    if not faults and content_digest(archive) != archive.manifest.digest:
        faults.append("its content does not have the manifest's digest")
    if faults:
        more = f" and {len(faults) - 5} more files" if len(faults) > 5 else ""
        raise HyperbenchError(
            f"{archive.path} is damaged: {', '.join(faults[:5])}{more}. Download or build it with --force."
        )
    archive.intact.update(listed)
