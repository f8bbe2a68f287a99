"""Reading and writing a training's state. A checkpoint saves time, so losing one never stops a run."""

import zipfile
from pathlib import Path
from typing import Any

import torch

from hyperbench.errors import HyperbenchError
from hyperbench.support import files
from hyperbench.support.progress import note


def load(path: Path, start: str) -> dict[str, Any] | None:
    """The state that a training from the weights `start` saved, if it is whole."""
    if not path.exists():
        return None
    try:
        with zipfile.ZipFile(path) as archive:  # torch writes checksums, but does not test them.
            state = None if archive.testzip() else torch.load(path, "cpu", weights_only=True)
    except Exception:  # Damage shows as nearly any error.
        state = None
    if not isinstance(state, dict):
        note(f"The checkpoint {path} is damaged. This training starts again.")
    elif state.get("start") != start:
        note(f"The checkpoint {path} began from other weights. This training starts again.")
    else:
        note(f"Resuming from a checkpoint, after epoch {state['epoch']}.")
        return state
    return None


def save(state: dict[str, Any], path: Path, start: str) -> bool:
    try:
        with files.atomic(path) as temporary, temporary.open("wb") as file:
            torch.save(state | {"start": start}, file)
    except (OSError, RuntimeError, HyperbenchError) as error:  # torch reports a full disk as a RuntimeError.
        note(f"Training goes on without checkpoints, as {path} cannot be written ({error}).")
        return False
    return True
