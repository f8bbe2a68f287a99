"""How the CPU kernels are compiled and launched."""

from collections.abc import Callable
from typing import Any

import numba
from numba import njit

from hyperbench.support.jit import cached_njit

# Reordering sums lets them vectorise. NaN and infinity keep their meaning, so divergence still shows.
_OPTIONS: dict[str, Any] = {"fastmath": {"reassoc", "contract", "nsz"}, "error_model": "numpy", "nogil": True}
inline = njit(inline="always", **_OPTIONS)
serial = cached_njit(**_OPTIONS)


def parallel(function: Callable[..., None]) -> Callable[..., None]:
    """Compile a loop that runs on as many threads as torch uses, and leaves numba's count as it was."""
    kernel = cached_njit(parallel=True, **_OPTIONS)(function)

    def launch(*arguments: Any) -> None:
        import torch  # The probe runs the serial kernels without it.

        threads, before = torch.get_num_threads(), numba.get_num_threads()
        if torch.get_num_threads() != threads:  # numba's first call resizes the OpenMP pool that they share.
            torch.set_num_threads(threads)
        numba.set_num_threads(min(threads, numba.config.NUMBA_NUM_THREADS))  # type: ignore[attr-defined]
        try:
            kernel(*arguments)
        finally:
            numba.set_num_threads(before)

    return launch
