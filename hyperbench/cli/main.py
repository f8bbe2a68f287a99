"""The `hyperbench` command. A subcommand's module is imported only when it is used."""

import atexit
import errno
import gc
import signal
from importlib import import_module
from typing import Any

import click

from hyperbench import __version__
from hyperbench.errors import HyperbenchError, require_known

_COMMANDS = {
    "list": ("datasets", "List the datasets, with size and status."),
    "info": ("datasets", "Describe a dataset."),
    "download": ("datasets", "Fetch a dataset into the cache."),
    "verify": ("datasets", "Re-hash a dataset on disk."),
    "build": ("build", "Build a dataset from raw files."),
    "embed": ("own_data", "Write vectors for your own hypergraph, under its ids."),
    "similar": ("own_data", "List the nodes that go with others, or a hyperedge's duplicates."),
    "pin": ("datasets", "Record a built dataset's hashes in the catalog."),
    "audit": ("audit", "Score shortcuts and check a dataset for leaks."),
    "export": ("exchange", "Write a task as HIF, hMETIS or Parquet."),
    "release": ("exchange", "Write files that a static host can serve as a mirror."),
    "encode": ("encode", "Turn the nodes' text into features with a language model."),
    "methods": ("training", "List the methods."),
    "train": ("training", "Train a method and save its submission."),
    "evaluate": ("evaluate", "Score embeddings or pair scores."),
    "run": ("training", "Train a method, then evaluate it."),
    "compare": ("compare", "Put results and methods on the board into one table."),
    "submit": ("submit", "Turn results into a leaderboard entry."),
    "leaderboard": ("leaderboard", "Show, check, verify, fill or build the leaderboard."),
}
"""Each command is `<name>_command` in its module."""


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command:
        require_known("command", cmd_name, _COMMANDS)
        return getattr(import_module(f"hyperbench.cli.{_COMMANDS[cmd_name][0]}"), f"{cmd_name}_command")

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([(name, summary) for name, (_, summary) in _COMMANDS.items()])

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except HyperbenchError as error:
            raise click.ClickException(str(error)) from None
        except MemoryError as error:
            raise click.ClickException(f"Out of memory. {error}") from None
        except OSError as error:
            if error.errno == errno.EPIPE:
                raise
            full = " Free some space, or point HYPERBENCH_HOME at another disk."
            raise click.ClickException(f"{error}.{full if error.errno == errno.ENOSPC else ''}") from None


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="hyperbench")
def cli() -> None:
    """Datasets, tasks and a leaderboard for large-scale hypergraph learning."""


def main() -> None:
    # A scheduler's SIGTERM then unwinds like Ctrl-C, which removes partial files.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # torch and numba make a million objects that never die. Scanning them takes a second, on import and exit.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    cli(prog_name="hyperbench")
