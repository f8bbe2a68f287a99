"""Builders and methods that installed packages offer through entry points."""

from importlib.metadata import entry_points
from typing import Any

from hyperbench.errors import require_known


def plugin_names(kind: str) -> list[str]:
    """Names in the group `hyperbench.<kind>s`, without importing any of them."""
    return sorted(entry_points(group=f"hyperbench.{kind}s").names)


def load_plugin(kind: str, name: str) -> Any:
    require_known(kind, name, plugin_names(kind))
    return entry_points(group=f"hyperbench.{kind}s")[name].load()
