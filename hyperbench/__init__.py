"""Datasets, tasks and a leaderboard for large-scale hypergraph learning.

Public names are imported on first use, so that `import hyperbench` costs nothing.
"""

from importlib import import_module
from typing import Any

__version__ = "0.2.0.dev0"

_HOMES = {
    "HyperbenchError": "errors",
    "Hypergraph": "hypergraph",
    "PairScores": "evaluation.submission",
    "Rankings": "evaluation.submission",
    "Results": "evaluation.results",
    "Task": "api.load",
    "as_method": "api.own_method",
    "audit": "api.audit",
    "build": "datasets.api",
    "by_source_id": "api.source_ids",
    "compare": "leaderboard.side_by_side.api",
    "download": "datasets.api",
    "embed": "api.embed",
    "encode_text": "api.encode",
    "export": "exchange.export",
    "load": "api.load",
    "partitions": "api.train",
    "release": "exchange.release",
    "run": "api.run",
    "similar": "api.similar",
    "train": "api.train",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'hyperbench' has no attribute {name!r}")
    return getattr(import_module(f"hyperbench.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
