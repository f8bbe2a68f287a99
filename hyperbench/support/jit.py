"""numba's `njit`, with the machine code kept between runs wherever that can be done."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numba
from numba.core import event

from hyperbench.support import stopwatch
from hyperbench.support.places import private


class _Untimed(event.Listener):
    """Compiling is no part of a run's time."""

    def on_start(self, _: event.Event) -> None:
        stopwatch.stop()

    def on_end(self, _: event.Event) -> None:
        stopwatch.resume()


event.register("numba:compile", _Untimed())


def cached_njit(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """numba tries the install and the user's home. Its files are pickles, so no shared folder will do."""

    def compile_(function: Callable[..., Any]) -> Any:
        with suppress(RuntimeError):  # How numba says that it can write nowhere.
            return numba.njit(cache=True, **options)(function)
        config: Any = numba.config
        before, folder = config.CACHE_DIR, private()
        config.CACHE_DIR = str(folder / "numba") if folder else before
        try:
            return numba.njit(cache=bool(folder), **options)(function)
        finally:
            config.CACHE_DIR = before

    return compile_
