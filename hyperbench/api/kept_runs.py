"""The finished runs of a `run` over several seeds or datasets, kept so that a kill costs only one."""

import time
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from hyperbench.archive.manifest import Record
from hyperbench.evaluation.fingerprint import swapped_features
from hyperbench.evaluation.result import Result
from hyperbench.methods.registry import is_built_in
from hyperbench.support import code_state, files
from hyperbench.support.places import caches
from hyperbench.support.progress import note
from hyperbench.tasks.data import TaskData
from hyperbench.training.method import Method


class _Kept(Record):
    own_files: dict[str, str]
    """The user's modules that were imported by the run's end, with their hashes."""
    result: Result


class KeptRuns:
    """A result is found again only for the same data, seed, options, method and installation."""

    def __init__(self, method: Method, options: dict[str, Any]) -> None:
        self._own = not is_built_in(method) or options.get("encoder") is not None
        self._started = time.time()
        self._paths: set[Path] = set()
        self._code: str | None = None
        try:
            what = method.name if is_built_in(method) else [method, method.config.model_json_schema()]
            where = str(Path.cwd()) if self._own else None
            self._code = code_state.of_values(
                [code_state.of_installation(), what, where, sorted(options.items())]
            )
        except Exception as error:  # Whatever a user's object raises when asked for its state.
            note(f"Finished runs will not be kept: a change to your code could go unseen ({error}).")

    def path(self, task: TaskData, seed: int) -> Path | None:
        if self._code is None:
            return None
        manifest, other = task._archive.manifest, swapped_features(task)
        # The digest leaves out features and text. The list of files has them.
        data = [
            manifest.model_dump_json(),
            task.name,
            task.view,
            task.saw_uncut,
            other and other.model_dump(),
        ]
        path = caches("runs")[0] / "runs" / f"{code_state.of_values([self._code, data, seed])[:32]}.json"
        self._paths.add(path)
        return path

    def find(self, path: Path | None) -> Result | None:
        if not (path and path.is_file()):
            return None
        try:
            kept = _Kept.model_validate_json(path.read_bytes())
        except ValidationError:
            return None
        return kept.result if code_state.unchanged(kept.own_files) else None

    def keep(self, path: Path | None, result: Result) -> None:
        if path:
            kept = _Kept(own_files=code_state.own_files(self._started) if self._own else {}, result=result)
            files.write_text(path, kept.model_dump_json())

    def finish(self) -> None:
        """A user's code may read files that no hash covers, so its results only bridge a kill."""
        for path in self._paths if self._own else ():
            path.unlink(missing_ok=True)
