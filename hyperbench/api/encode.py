"""`hyperbench.encode_text`: the nodes' text as features, by a language model."""

import hashlib
import json
import time
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Self

import numpy as np

from hyperbench.archive.manifest import Record
from hyperbench.archive.text import Text
from hyperbench.errors import HyperbenchError
from hyperbench.evaluation.fingerprint import fingerprint
from hyperbench.evaluation.saving import create_embeddings, require_savable, save_submission
from hyperbench.evaluation.submission import Embeddings, Provenance, SwappedFeatures
from hyperbench.nn.language_model import LanguageModel
from hyperbench.support import files, places
from hyperbench.support.claims import claim
from hyperbench.support.hardware import describe_hardware, peak_memory
from hyperbench.support.progress import note, progress
from hyperbench.tasks.data import TaskData, require_tasks

if TYPE_CHECKING:
    import torch

BLOCK = 1024
"""Texts between two saves."""
_TRIAL = 32
"""Texts on which bfloat16 is compared with float32."""
_VERSION = 1
"""Of the way from text to vectors. Raising it leaves older caches behind."""


class _Work(Record):
    """How far a cached array is filled, and what that took."""

    rows: int = 0
    seconds: float = 0
    peak_memory: int = 0
    hardware: str = ""

    @classmethod
    def on(cls, path: Path) -> Self:
        record = path.with_suffix(".json")
        return cls.model_validate_json(record.read_bytes()) if record.exists() and path.exists() else cls()


def encode_text(
    task: TaskData,
    model: str | PathLike[str],
    *,
    max_tokens: int | None = None,
    device: "str | torch.device" = "cpu",
    out: str | PathLike[str] | None = None,
) -> Embeddings:
    """A float16 vector for each node's text, to give as `features`. A node without text gets zeros.

    `model` is a sentence-transformers model: a folder, or a name on the hub. It reads the first `max_tokens`
    of each text; by default, as many as it can. The vectors are cached, a killed call resumes, and they carry
    the model's name into results as outside data. `out` also saves them.
    """
    require_tasks(task)
    text = task.text
    if text is None or not len(text.data):
        raise HyperbenchError(f"{task.dataset} has no text to encode. Use a dataset that has, such as acl.")
    if max_tokens is not None and not (isinstance(max_tokens, int) and max_tokens >= 8):
        raise HyperbenchError(f"The limit on tokens must be a whole number from 8 up, not {max_tokens!r}.")
    if out:
        require_savable(Path(out))
    found = LanguageModel.find(model)
    checksum = found.checksum()
    hashes = [hashlib.sha256(part.data).hexdigest() for part in (text.offsets, text.data)]
    key = hashlib.sha256(json.dumps([_VERSION, hashes, checksum, max_tokens]).encode()).hexdigest()[:24]
    if not (path := _finished(key, len(text))):
        folder = places.own("features")
        with claim(folder / key, f"the text of {task.dataset}") as mine:
            if not (path := _finished(key, len(text))):
                path, partial = folder / f"{key}.npy", mine.folder / "vectors.npy"
                _fill(partial, text, found, max_tokens, device)
                mine.confirm()
                for suffix in (".npy", ".json"):
                    partial.with_suffix(suffix).replace(path.with_suffix(suffix))
    vectors = np.load(path, mmap_mode="r").view(Embeddings)
    read = f"the first {max_tokens} tokens of " if max_tokens else ""
    source = f"The language model {found.name} (checksum {checksum[:12]}), on {read}each node's text"
    vectors.provenance = Provenance(
        dataset=task.dataset,
        digest=task.digest,
        task=task.name,
        uncut=False,
        features=SwappedFeatures(sha256=fingerprint(vectors), width=vectors.shape[1], source=source),
        method=found.name.rpartition("/")[2],
        built_in=True,
        track="label-free",
        settings={"max_tokens": max_tokens},
        seed=0,
        **_Work.on(path).model_dump(exclude={"rows"}),
    )
    if out:
        save_submission(vectors, out)
    return vectors


def _finished(key: str, rows: int) -> Path | None:
    paths = (cache / "features" / f"{key}.npy" for cache in places.caches("features"))
    return next((path for path in paths if _Work.on(path).rows == rows), None)


def _fill(
    path: Path, text: Text, model: LanguageModel, max_tokens: int | None, device: "str | torch.device"
) -> None:
    """Encode the rows that the array at `path` still lacks. Its record never counts a row that is unsaved."""
    from hyperbench.training.distributed import find_device

    work, record = _Work.on(path), path.with_suffix(".json")
    started, where = time.perf_counter() - work.seconds, find_device(device)
    written = np.flatnonzero(np.diff(text.offsets))
    trial = text[written[:: -(-len(written) // _TRIAL)]]
    encode = model.encoder(where, max_tokens, trial)
    if work.rows:
        note(f"Resuming after {work.rows:,} of {len(text):,} texts.")
        vectors = np.load(path, mmap_mode="r+")
    else:
        record.unlink(missing_ok=True)
        vectors = create_embeddings(path, (len(text), encode(trial[:1]).shape[1]), np.float16)
    hardware = describe_hardware(where)
    with progress(f"Encoding {len(text) - work.rows:,} texts", len(text) - work.rows) as advance:
        for start in range(work.rows, len(text), BLOCK):
            stop = min(start + BLOCK, len(text))
            nodes = written[slice(*np.searchsorted(written, [start, stop]))]
            if len(nodes):
                block = encode(text[nodes])
                if not np.abs(block).max() <= np.finfo(np.float16).max:
                    raise HyperbenchError(f"{model.name} gave NaN or huge values. Choose another model.")
                vectors[nodes] = block
                vectors.flush()
            seconds = round(time.perf_counter() - started, 2)
            work = _Work(rows=stop, seconds=seconds, peak_memory=peak_memory(), hardware=hardware)
            files.write_text(record, work.model_dump_json())
            advance(stop - start)
