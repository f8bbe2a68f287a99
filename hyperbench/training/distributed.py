"""The processes that share one training, as started by `torchrun`. Alone, a process is a world of one."""

import atexit
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from importlib import import_module
from typing import Any

import torch
from torch import distributed

from hyperbench.errors import HyperbenchError

_PATIENCE = timedelta(hours=6)
"""A dead rank is noticed at once. This covers waiting for the leader to partition or validate."""


@dataclass(frozen=True)
class World:
    rank: int = 0
    size: int = 1

    @property
    def leads(self) -> bool:
        """The leader alone validates, keeps checkpoints and writes the output."""
        return self.rank == 0

    def share(self, order: Sequence[int]) -> Sequence[int]:
        return order[self.rank :: self.size]

    def from_leader(self, value: Any) -> Any:
        if self.size == 1:
            return value
        box = [value]
        with self._watching():
            distributed.broadcast_object_list(box)
        return box[0]

    def follow_leader(self, tensors: Sequence[torch.Tensor]) -> None:
        with self._watching():
            for tensor in tensors if self.size > 1 else ():
                distributed.broadcast(tensor.detach(), 0)

    def average_gradients(self, parameters: Sequence[torch.Tensor]) -> None:
        """Each parameter's mean gradient over the ranks that have one; a rank may have had no partition."""
        if self.size == 1:
            return
        present = parameters[0].new_tensor([p.grad is not None for p in parameters])
        gradients = [(torch.zeros_like(p) if p.grad is None else p.grad).flatten() for p in parameters]
        message = torch.cat([present, *gradients])
        with self._watching():
            distributed.all_reduce(message)
        counts, *totals = message.split([len(parameters), *(p.numel() for p in parameters)])
        for parameter, count, total in zip(parameters, counts.tolist(), totals, strict=True):
            parameter.grad = (total / count).view_as(parameter) if count else None

    @contextmanager
    def _watching(self) -> Iterator[None]:
        try:
            yield
        except RuntimeError as error:
            raise HyperbenchError(
                f"Rank {self.rank} lost contact with another rank. "
                "Run the same command again to resume from the last checkpoint."
            ) from error


def join(device: torch.device) -> World:
    """The world that this process was started in."""
    if int(os.environ.get("WORLD_SIZE", 1)) > 1 and "MASTER_ADDR" in os.environ:
        if not distributed.is_initialized():
            _start_group("nccl" if device.type == "cuda" else "gloo")
        return World(distributed.get_rank(), distributed.get_world_size())
    return World()


def _start_group(backend: str) -> None:
    """Its threads must end before the interpreter does: one that then frees a tensor aborts the process."""
    # torch's optimisers import this module, whose default arguments would keep an existing group for good.
    import_module("torch.distributed.nn")
    distributed.init_process_group(backend, timeout=_PATIENCE)
    atexit.register(_end_group)


def _end_group() -> None:
    if distributed.is_initialized():
        distributed.destroy_process_group()


def find_device(name: str | torch.device) -> torch.device:
    """The named device, checked. Plain `cuda` is this rank's own GPU."""
    try:
        device = torch.device(name)
    except RuntimeError:
        device = None
    if device is None or device.type not in ("cpu", "cuda"):
        raise HyperbenchError(f"Unknown device {name!r}. Choose cpu, cuda or cuda:N.")
    if device.type == "cuda":
        index = int(os.environ.get("LOCAL_RANK", 0)) if device.index is None else device.index
        if index >= torch.cuda.device_count():
            raise HyperbenchError(
                f"There is no device {name}: torch sees {torch.cuda.device_count()} GPUs. Use --device cpu."
            )
        device = torch.device("cuda", index)
        torch.cuda.set_device(device)
    return device
