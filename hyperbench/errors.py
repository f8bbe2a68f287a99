"""The error for anything that a user can put right."""

from collections.abc import Iterable
from difflib import get_close_matches


class HyperbenchError(Exception):
    """Its message names the cause and the fix; the command line prints it without a traceback."""


def require_known(kind: str, name: str, known: Iterable[str]) -> None:
    """Refuse a `name` outside `known`, suggesting the nearest."""
    names = list(known)
    if name in names:
        return
    nearest = get_close_matches(str(name).lower(), names, n=1, cutoff=0.6)
    hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
    raise HyperbenchError(f"Unknown {kind} {name!r}.{hint} Choose from: {', '.join(names) or 'none'}.")
