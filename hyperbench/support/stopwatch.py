"""The clock of a run's reported time. It stops for work that only a first run does, so that times repeat."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

_lock = threading.RLock()
_stops, _stopped_at, _left_out = 0, 0.0, 0.0


def now() -> float:
    with _lock:
        return _stopped_at if _stops else time.perf_counter() - _left_out


def stop() -> None:
    """Until each stop has had its `resume`, from whichever thread."""
    global _stops, _stopped_at
    with _lock:
        _stopped_at = now()
        _stops += 1


def resume() -> None:
    global _stops, _left_out
    with _lock:
        _stops -= 1
        _left_out = time.perf_counter() - _stopped_at


@contextmanager
def stopped() -> Iterator[None]:
    stop()
    try:
        yield
    finally:
        resume()
