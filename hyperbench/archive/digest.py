"""The digest: what makes two archives the same dataset.

It covers the builder, its options, the inputs' hashes and the values of all integer content. It leaves out
the dataset's name, the inputs' file names, the features, the text, and how anything is encoded on disk.
"""

import hashlib
import json
from collections.abc import Iterator
from dataclasses import replace
from itertools import product

import numpy as np

from hyperbench.archive import layout
from hyperbench.archive.reader import Archive
from hyperbench.hypergraph import chunks
from hyperbench.names import NUM_FOLDS, SPLITS


def content_digest(archive: Archive) -> str:
    """Recompute the digest from the files on disk, whose hashes are the caller's to check."""
    archive = replace(archive, intact=set(archive.manifest.files))
    recipe = archive.manifest.recipe
    inputs = sorted(record.sha256 for record in recipe.inputs.values())
    digest = hashlib.sha256(json.dumps([recipe.builder, recipe.options, inputs], sort_keys=True).encode())
    for name, values in _integers(archive):
        digest.update(f"\n{name} {len(values)}\n".encode())
        for part in chunks(len(values), 1 << 18):
            digest.update(np.ascontiguousarray(values[part], "<i8").data)
    return digest.hexdigest()


def _integers(archive: Archive) -> Iterator[tuple[str, np.ndarray]]:
    views = product(sorted(layout.VIEWS), ("members", "memberships"))
    for name in (*(name for view in views for name in layout.rows(*view)), layout.ORIGINS, layout.LABELS):
        if name in archive.manifest.files:
            yield name, archive.array(name)
    for task, record in sorted(archive.manifest.tasks.items()):
        for protocol, fold, split in product(sorted(record.protocols), range(NUM_FOLDS), SPLITS):
            pairs = archive.pairs(task, protocol, fold, split)
            for column in ("left", "right", "label"):
                yield f"{task}/{protocol}/{fold}/{split}/{column}", getattr(pairs, column)
