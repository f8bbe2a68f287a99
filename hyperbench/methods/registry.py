"""Finding methods: the `METHODS` list of each module here, and the entry-point group `hyperbench.methods`."""

import pkgutil
from dataclasses import replace
from functools import cache
from importlib import import_module

from hyperbench import methods
from hyperbench.errors import require_known
from hyperbench.methods import trials
from hyperbench.support.plugins import load_plugin, name_clash, plugin_names
from hyperbench.training.method import Method


@cache
def _built_in() -> dict[str, Method]:
    modules = (
        import_module(f"{methods.__name__}.{info.name}") for info in pkgutil.iter_modules(methods.__path__)
    )
    found, tried = (method for module in modules for method in getattr(module, "METHODS", ())), trials.read()
    return {method.name: trials.searched(method, tried.get(method.name, {})) for method in found}


def is_built_in(method: Method | str) -> bool:
    """A plugin is not, nor is a user's method under a built-in one's name."""
    return method in _built_in() if isinstance(method, str) else _built_in().get(method.name) is method


def method_names() -> list[str]:
    return sorted({*_built_in(), *plugin_names("method")})


def get_method(name: str) -> Method:
    if name in _clashes():
        raise name_clash("method", name, "hyperbench's own", "an installed plugin's")
    if name in _built_in():
        return _built_in()[name]
    require_known("method", name, method_names())
    method = load_plugin("method", name)
    return replace(method, name=name) if method.name in _built_in() else method


@cache
def _clashes() -> set[str]:
    return _built_in().keys() & plugin_names("method")
