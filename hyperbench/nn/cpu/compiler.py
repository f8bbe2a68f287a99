"""How the CPU kernels are compiled and launched."""

import threading
from collections.abc import Callable
from typing import Any

import numba
import torch
from numba import njit

# Reordering sums lets them vectorise. NaN and infinity keep their meaning, so divergence still shows.
_OPTIONS: dict[str, Any] = {"fastmath": {"reassoc", "contract", "nsz"}, "error_model": "numpy", "nogil": True}
inline = njit(inline="always", **_OPTIONS)
serial = njit(cache=True, **_OPTIONS)
_told = threading.local()
"""numba keeps a thread count for each calling thread, and is slow to set it."""


def parallel(function: Callable[..., None]) -> Callable[..., None]:
    """Compile a loop that runs on as many threads as torch is set to use."""
    kernel = njit(parallel=True, cache=True, **_OPTIONS)(function)

    def launch(*arguments: Any) -> None:
        threads = torch.get_num_threads()
        if getattr(_told, "threads", None) != threads:
            numba.set_num_threads(min(threads, numba.config.NUMBA_NUM_THREADS))  # type: ignore[attr-defined]
            # The two can share one OpenMP pool, and numba resizes it when it first starts.
            torch.set_num_threads(threads)
            _told.threads = threads
        kernel(*arguments)

    return launch


def launches_from_any_thread() -> bool:
    """Without OpenMP or TBB, numba has a pool that aborts if two threads use it at once."""
    threads = torch.get_num_threads()
    numba.get_num_threads()  # Starts the pool.
    torch.set_num_threads(threads)
    return numba.threading_layer() != "workqueue"
