"""Builders and methods that installed packages offer through entry points."""

from importlib.metadata import entry_points
from typing import Any

from hyperbench.errors import HyperbenchError, require_known


def plugin_names(kind: str) -> list[str]:
    """Names in the group `hyperbench.<kind>s`, without importing any of them."""
    return sorted(entry_points(group=f"hyperbench.{kind}s").names)


def load_plugin(kind: str, name: str) -> Any:
    require_known(kind, name, plugin_names(kind))
    offers = list(entry_points(group=f"hyperbench.{kind}s", name=name))
    if len({offer.value for offer in offers}) > 1:
        raise name_clash(kind, name, *(offer.value for offer in offers))
    return offers[0].load()


def name_clash(kind: str, name: str, *owners: str) -> HyperbenchError:
    """Picking one would run other code than the user means, under the name that they asked for."""
    return HyperbenchError(
        f"More than one {kind} is called {name!r}: {' and '.join(owners)}. Rename the plugin's entry point "
        f"in the group hyperbench.{kind}s, or uninstall it."
    )
