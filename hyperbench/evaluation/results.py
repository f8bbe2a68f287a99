"""Several results in one file: the seeds of a method, on any datasets and tasks."""

import json
from collections.abc import Iterable
from os import PathLike
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from hyperbench.errors import HyperbenchError
from hyperbench.evaluation.result import Result
from hyperbench.support.files import make_room, write_text
from hyperbench.support.settings import describe

MAX_BYTES = 10**8
"""Some 5,000 results."""


class Results(list[Result]):
    """A list of results. Its file is a JSON array, which `submit` and `compare` take as they take one."""

    def __init__(self, results: Iterable[Result] = ()) -> None:
        super().__init__(results)
        if not all(isinstance(result, Result) for result in self):
            raise HyperbenchError("Results are made of what `task.evaluate` gives. Evaluate each one first.")

    def to_list(self) -> list[dict[str, Any]]:
        return [result.to_dict() for result in self]

    def save(self, path: str | PathLike[str]) -> None:
        self.require_savable(Path(path))
        write_text(Path(path), "[" + ",\n".join(map(json.dumps, self.to_list())) + "]\n")

    @classmethod
    def require_savable(cls, path: Path) -> None:
        """Results may replace others, but not embeddings or anything else. Call it before long work."""
        try:
            cls.load(path)
        except HyperbenchError:
            Result.require_savable(path)
        make_room(path)

    @classmethod
    def load(cls, *paths: str | PathLike[str]) -> "Results":
        """All that these files hold, whether one result or several."""
        return cls(result for path in paths for result in _read(Path(path)))


def _read(path: Path) -> list[Result]:
    try:
        stored = json.loads(path.read_bytes()) if path.stat().st_size <= MAX_BYTES else None
    except (OSError, ValueError, RecursionError):
        stored = None
    if not (stored and isinstance(stored, list)):
        return [Result.load(path)]
    try:
        return [Result.model_validate(each) for each in stored]
    except ValidationError as error:
        raise HyperbenchError(
            f"{path} is not a list of results ({describe(error)}). Write one with `hyperbench run --out`."
        ) from None
