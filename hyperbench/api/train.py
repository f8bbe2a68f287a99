"""`hyperbench.train` and `hyperbench.partitions`: a method applied to a task."""

import shutil
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import torch

from hyperbench.api.load import with_features
from hyperbench.errors import HyperbenchError, require_known
from hyperbench.evaluation.fingerprint import swapped_features
from hyperbench.evaluation.saving import create_embeddings, require_savable, save_submission, stamp
from hyperbench.evaluation.submission import Embeddings, PairScores, Provenance, Rankings, Submission
from hyperbench.methods.registry import get_method, is_built_in
from hyperbench.partition.api import partition, usual_count
from hyperbench.support import code_state, files, stopwatch
from hyperbench.support.hardware import describe_hardware, peak_memory
from hyperbench.support.places import caches
from hyperbench.support.progress import note
from hyperbench.support.scratch import allocate
from hyperbench.tasks.data import TaskData, require_tasks
from hyperbench.tasks.observed import Observed
from hyperbench.training.distributed import find_device, join
from hyperbench.training.loader import Partitions
from hyperbench.training.method import Method, Run
from hyperbench.training.recipe import Trainer
from hyperbench.training.structure import features_or_structure

T = TypeVar("T", bound=Observed)
_SAW_UNCUT = "_hyperbench_saw_uncut"
"""Marks a user's module with the digests of the datasets whose uncut hypergraph it was trained on."""


def train(
    task: TaskData,
    method: str | Method = "pcl",
    *,
    seed: int = 0,
    device: str | torch.device = "cpu",
    out: str | PathLike[str] | None = None,
    dtype: str = "float32",
    tune: bool = False,
    features: Any = None,
    encoder: torch.nn.Module | None = None,
    checkpoints: str | PathLike[str] | None = None,
    **settings: Any,
) -> Submission | None:
    """Node embeddings, or rankings or pair scores from a method that makes those.

    `settings` are the method's config fields. `out` also saves the output; an .npy of embeddings is filled in
    place and the result is mapped from it. `tune` searches the method's grid on the validation queries, apart
    from the settings given. `features` replaces the task's, as in `load`. `encoder` is your own module,
    called as `encoder(x, hyperedge_index)`; it ends up with the trained weights. A built-in method that was
    killed resumes by itself; your own code does so if `checkpoints` names a folder. Under `torchrun`, all
    ranks but the first get None.
    """
    require_tasks(task)
    method = get_method(method) if isinstance(method, str) else method
    require_supported(method, [task], features)
    task = with_features(task, features, device)
    started = stopwatch.now()
    built_in, swapped = is_built_in(method) and encoder is None, swapped_features(task)
    config = method.configure(task.name, settings)
    require_known("dtype", dtype, ("float32", "float16"))
    if encoder is not None and not (isinstance(method.compute, Trainer) and method.track == "label-free"):
        raise HyperbenchError(f"{method.name} cannot train your encoder. Use a self-supervised method: pcl.")
    if not isinstance(encoder, torch.nn.Module | None):
        raise HyperbenchError(
            "`encoder` must be an instance of a torch.nn.Module, not a class or a function."
        )
    seen = getattr(encoder, _SAW_UNCUT, ())
    if task.digest in seen and task.needs_cut:
        raise HyperbenchError(
            f"This encoder was trained on the uncut hypergraph, which holds the answers to {task.name}. "
            "Start from a new one."
        )
    if encoder is not None and task.saw_uncut:
        setattr(encoder, _SAW_UNCUT, {*seen, task.digest})
    path = None if out is None else Path(out)
    if path:
        require_savable(path, one_table=method.embeds)
    task._check_features()
    where = find_device(device)
    world = join(where)
    if not (world.leads or isinstance(method.compute, Trainer)):
        return None
    search = {key: list(values) for key, values in method.grid.items() if tune and key not in settings}
    if tune and not search:
        note(f"{method.name} has nothing left to tune.")
    folder = None
    if world.leads and (checkpoints or built_in):
        data = [task._archive.manifest.files, task.name, task.view, swapped and swapped.sha256]
        folder = _checkpoint_folder(
            checkpoints, [data, method, encoder, config.model_dump(), seed, search, world.size, where.type]
        )

    with ExitStack() as stack:
        mapped: list[Path] = []

        def output(width: int) -> np.ndarray:
            if path and path.suffix.lower() == ".npy":
                mapped.append(stack.enter_context(files.atomic_file(path)))
                return np.asarray(create_embeddings(mapped[0], (task.hypergraph.num_nodes, width), dtype))
            return allocate((task.hypergraph.num_nodes, width), dtype)

        run = Run(
            task=task,
            config=config,
            seed=seed,
            device=where,
            output=output,
            search=search,
            checkpoints=folder,
            world=world,
            encoder=encoder,
        )
        made = method.perform(run)
        if made is None:
            return None
        provenance = Provenance(
            dataset=task.dataset,
            digest=task.digest,
            task=task.name,
            uncut=task.saw_uncut or task.digest in seen,
            features=swapped,
            built_in=built_in,
            method=method.name if encoder is None else f"{method.name}+{type(encoder).__name__}",
            track=method.track,
            settings=config.model_dump(mode="json") | run.settled,
            seed=seed,
            search=search,
            budget=method.budget_of(task.name, config),
            chosen=run.chosen,
            seconds=round(sum(run.resumed) + stopwatch.now() - started, 2),
            peak_memory=peak_memory(),
            hardware=_hardware(where, world.size),
        )
        submission = _stamped(made, provenance)
        if mapped:
            stamp(mapped[0], provenance)
        elif path:
            save_submission(submission, path)
    if folder:
        shutil.rmtree(folder, ignore_errors=True)
    return submission


def require_supported(method: Method, tasks: Sequence[T], features: Any = None) -> list[T]:
    """Those of one dataset's tasks that the method can do. There must be one."""
    able, dataset = [task for task in tasks if task.name in method.tasks], tasks[0].dataset
    if not able:
        raise HyperbenchError(
            f"{method.name} is for {' and '.join(method.tasks)}, not {tasks[0].name}. "
            "Choose that task, or another method from `hyperbench methods`."
        )
    if method.needs_features and features is None and able[0].features is None:
        raise HyperbenchError(
            f"{method.name} reads only features, and {dataset} has none. Give some with --features "
            "(features=), or choose a method that reads the hypergraph."
        )
    return able


def partitions(
    task: TaskData, count: int | None = None, *, overlap: float = 0.0, seed: int = 0, device: str = "cpu"
) -> Partitions:
    """The task in `count` partitions, for your own loop. They are the same for any `seed`."""
    task._check_features()
    assignment = partition(task, usual_count(task.hypergraph.num_nodes) if count is None else count)
    return Partitions(task.hypergraph, features_or_structure(task), assignment, find_device(device), overlap)


def _checkpoint_folder(chosen: str | PathLike[str] | None, identity: list[Any]) -> Path | None:
    try:
        name = code_state.of_values(identity)[:24]
    except Exception as error:  # Whatever a user's object raises when asked for its state.
        note(f"No checkpoints will be kept: a change to your code could go unseen ({error}).")
        return None
    if not chosen:
        return caches("checkpoints")[0] / "checkpoints" / name
    folder = Path(chosen).expanduser() / name
    files.make_room(folder)
    if not folder.exists() and any(folder.parent.glob("*/*/*.pt")):
        note(
            f"The checkpoints in {folder.parent} are of other code, data, settings or initial weights. This "
            "run starts from the beginning. To get the same weights again, seed torch before making a module."
        )
    return folder


def _stamped(values: np.ndarray | Rankings | PairScores, provenance: Provenance) -> Submission:
    if isinstance(values, Rankings | PairScores):
        return replace(values, provenance=provenance)
    embeddings = values.view(Embeddings)
    embeddings.provenance = provenance
    return embeddings


def _hardware(device: torch.device, ranks: int) -> str:
    return describe_hardware(device) + (f", {ranks} ranks" if ranks > 1 else "")
