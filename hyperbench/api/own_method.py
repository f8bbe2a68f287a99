"""`hyperbench.as_method`: a user's function as a method; and finding one in a user's file."""

import inspect
import itertools
import random
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Literal

import numpy as np
import torch
from pydantic import create_model

from hyperbench.errors import HyperbenchError, require_known
from hyperbench.evaluation import search_scores
from hyperbench.evaluation.fingerprint import swapped_features
from hyperbench.evaluation.readers.dispatch import as_submission
from hyperbench.evaluation.readers.validate import fit_embeddings
from hyperbench.evaluation.submission import PairScores, Rankings
from hyperbench.methods.registry import get_method
from hyperbench.support.progress import note
from hyperbench.support.settings import Settings
from hyperbench.tasks.data import TaskData
from hyperbench.training.method import Method, Run

_OF_A_RUN = ("seed", "device")
"""Arguments that a function may ask for, which are not settings."""
_OPTIONS = {"task", "method", "out", "dtype", "tune", "features", "uncut", "encoder", "checkpoints"}
_OPTIONS |= {"protocols", "seeds", "fresh"}
"""The other arguments of `run`, which a setting of the same name could not be told from."""


def as_method(
    name: str,
    *,
    grid: Mapping[str, Sequence[Any]] | None = None,
    track: Literal["label-free", "supervised"] = "label-free",
) -> Callable[[Callable[..., Any]], Method]:
    """Decorates `function(task, seed, device, **settings)`, which returns embeddings, `Rankings` or
    `PairScores`. It need not take `seed` or `device`, and its other arguments, with their defaults, are the
    method's settings. Tuning calls it for each point of `grid`, and keeps the best by `task.validate`.
    """
    if not isinstance(name, str):
        raise HyperbenchError('Give the method a name: @hyperbench.as_method("My net").')
    require_known("track", track, ("label-free", "supervised"))

    def decorate(function: Callable[..., Any]) -> Method:
        config = _config(function)
        for key, values in (grid or {}).items():
            require_known("setting", key, config.model_fields)
            if isinstance(values, str) or not hasattr(values, "__len__") or not len(values):
                raise HyperbenchError(f"The grid needs a list of values for {key}, not {values!r}.")
        return Method(
            name=name,
            summary=(inspect.getdoc(function) or "").partition("\n")[0],
            compute=_Function(function, track),
            config=config,
            grid={
                key: [config.parse({key: value}).model_dump(mode="json")[key] for value in values]
                for key, values in (grid or {}).items()
            },
            track=track,
        )

    return decorate


def _config(function: Callable[..., Any]) -> type[Settings]:
    fields: dict[str, Any] = {}
    for each in list(inspect.signature(function, eval_str=True).parameters.values())[1:]:
        if each.name in _OF_A_RUN:
            continue
        if each.name in _OPTIONS:
            raise HyperbenchError(
                f"A setting cannot be named {each.name}, as an option of `run` is. Rename it."
            )
        if each.default is each.empty:
            raise HyperbenchError(f"The setting {each.name} needs a default. Give it one in the signature.")
        # A default of 0 or 1 need not mean that only whole numbers will do.
        guess = {int: int | float, type(None): int | float | str | None}.get(
            type(each.default), type(each.default)
        )
        fields[each.name] = (guess if each.annotation is each.empty else each.annotation, each.default)
    return create_model("Config", __base__=Settings, **fields)


@dataclass(frozen=True)
class _Function:
    """The `compute` of a method that `as_method` made."""

    function: Callable[..., Any]
    track: str

    def __call__(self, run: Run) -> np.ndarray | Rankings | PairScores:
        best, best_ap = None, -1.0
        for values in itertools.product(*run.search.values()):
            trial = dict(zip(run.search, values, strict=True))
            made = self._call(run, trial)
            ap = search_scores.validate(run.task, made) if trial else 0.0
            if trial:
                note(f"{', '.join(f'{key}={value}' for key, value in trial.items())}: validation AP {ap:.4f}")
            if ap > best_ap:
                # The function may fill the same array again.
                best, best_ap = np.array(made) if trial and isinstance(made, np.ndarray) else made, ap
                run.settled.update(trial)
        if isinstance(best, Rankings | PairScores):
            return best
        assert best is not None
        output = run.output(best.shape[1])
        output[:] = best
        return output

    def _call(self, run: Run, trial: dict[str, Any]) -> np.ndarray | Rankings | PairScores:
        """Every trial of a seed starts from the same random state, and the caller's is put back."""
        asked = inspect.signature(self.function).parameters
        arguments = {key: getattr(run, key) for key in _OF_A_RUN if key in asked}
        settings = dict(run.config.parse(dict(run.config) | trial))
        before = random.getstate(), np.random.get_state()
        try:
            random.seed(run.seed)
            np.random.seed(run.seed % 2**32)
            torch.manual_seed(run.seed)
            output = self.function(run.task, **arguments, **settings)
        finally:
            random.setstate(before[0])
            np.random.set_state(before[1])
        if not isinstance(run.task, TaskData):  # Under `embed`, where nothing is scored.
            return fit_embeddings(output, run.task)
        made = as_submission(output, run.task)
        if (inner := made.provenance) and (
            inner.track not in (self.track, "label-free")
            or inner.uncut > run.task.saw_uncut
            or inner.features not in (None, swapped_features(run.task))
        ):
            raise HyperbenchError(
                "The function's output was made with labels, the uncut hypergraph or other features, and its "
                'result must say so. Pass track="supervised" to as_method, or uncut or features to run.'
            )
        return made


def find_method(method: str | Method) -> Method:
    """By its name, or as `FILE.py:NAME`, which imports that file of the user's."""
    if not isinstance(method, str | Method):
        raise HyperbenchError('That is not a method. Decorate a function with @hyperbench.as_method("Name").')
    if isinstance(method, Method):
        return method
    file, _, name = (method, "", "") if method.endswith(".py") else method.rpartition(":")
    if not file.endswith(".py"):
        return get_method(method)
    found = {key: value for key, value in vars(_import(Path(file))).items() if isinstance(value, Method)}
    if not found:
        raise HyperbenchError(
            f'{file} has no method. Decorate a function with @hyperbench.as_method("Name").'
        )
    if not name and len(found) > 1:
        raise HyperbenchError(f"{file} has several methods: {', '.join(found)}. Name one, as {file}:NAME.")
    require_known(f"method of {file}", name := name or next(iter(found)), found)
    return found[name]


def _import(path: Path) -> Any:
    """As `python FILE` would, it lets the file import its neighbours."""
    if not (path := path.expanduser()).is_file():
        raise HyperbenchError(f"There is no file {path}. Check the path.")
    if (folder := str(path.resolve().parent)) not in sys.path:
        sys.path.insert(0, folder)
    spec = None if "." in path.stem else find_spec(path.stem)
    if not (spec and spec.origin and Path(spec.origin).is_file() and path.samefile(spec.origin)):
        raise HyperbenchError(f"`import {path.stem}` would not give {path}. Rename the file.")
    return import_module(path.stem)
