"""Progress and notices, on standard error."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import DownloadColumn, Progress, TimeElapsedColumn

_console = Console(stderr=True, markup=False, highlight=False, soft_wrap=True)


def note(message: str) -> None:
    _console.print(message)


@contextmanager
def progress(label: str, total: float | None, *, in_bytes: bool = False) -> Iterator[Callable[[float], None]]:
    """Yield a function that advances a bar. In a log, where a bar cannot move, print a line each minute."""
    if not _console.is_terminal:
        note(f"{label} ...")
        done, told = 0.0, time.monotonic()

        def advance(amount: float) -> None:
            nonlocal done, told
            done += amount
            if total and time.monotonic() - told >= 60:
                told = time.monotonic()
                note(f"{label}: {done / total:.0%}")

        yield advance
        return
    columns = (*Progress.get_default_columns(), DownloadColumn() if in_bytes else TimeElapsedColumn())
    with Progress(*columns, console=_console, transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(label.replace("[", r"\["), total=total)
        yield lambda amount: bar.advance(task, amount)
