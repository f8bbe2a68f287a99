"""`hyperbench.similar`: the nodes that go with some others, or a hyperedge's likely duplicates."""

from collections.abc import Iterable, Iterator
from difflib import get_close_matches
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from hyperbench.api.embed import DEFAULT_METHOD, embedder, keeps_text, split_options
from hyperbench.api.own_data import OwnData, read_own
from hyperbench.errors import HyperbenchError, require_known
from hyperbench.exchange.vectors import SOURCE_ID, as_index, as_integers, id_order
from hyperbench.hypergraph import Hypergraph
from hyperbench.support.progress import note
from hyperbench.tasks.observed import Observed

_MOST_COMPARED = 20_000


def similar(
    data: Any,
    *ids: Any,
    top: int = 10,
    hyperedge: bool = False,
    overlapping: bool = False,
    method: Any = None,
    seed: int = 0,
    device: str = "cpu",
    **options: Any,
) -> pd.DataFrame:
    """The `top` nodes most likely to share a cluster with `ids`: `source_id` and `score`, best first.

    With `hyperedge`, the likely duplicates of each hyperedge in `ids`, which is in the column `query`. Those
    are hyperedges that share no node with it; `overlapping` lists those that share the most instead. A score
    orders the suggestions and is no probability. `data` and `options` are as in `embed`.
    """
    reading, settings = split_options(options)
    wanted = [str(one).strip() for each in ids for one in _listed(each)]
    if not wanted or top < 1:
        raise HyperbenchError("Give one id or more, and a --top of 1 or more.")
    if overlapping and not hyperedge:
        raise HyperbenchError("--overlapping is for hyperedges. Add --hyperedge.")
    if hyperedge and method:
        raise HyperbenchError("--method is for nodes. Leave it out with --hyperedge.")
    for key in settings if hyperedge else ():
        require_known("option", key, reading)
    task = "disambiguation" if hyperedge else "clustering"
    compute = None if hyperedge else embedder(method or DEFAULT_METHOD, task, settings, seed, device)
    own = read_own(data, task, reading)
    known = own.hyperedge_ids if hyperedge else own.node_ids
    queries = _find(list(dict.fromkeys(wanted)), own, hyperedge)
    text = keeps_text(data, reading, hyperedge) or as_integers(known) is None
    places = np.argsort(id_order(known))

    def best(candidates: np.ndarray, scores: np.ndarray, *ties: np.ndarray) -> pd.DataFrame:
        first = np.lexsort((places[candidates], *ties, -scores))[:top]
        names = as_index(known.take(candidates[first]), text=text)
        return pd.DataFrame({SOURCE_ID: names, "score": scores[first].astype(float)})

    if compute:
        scores = cluster_scores(compute(own), queries)
        others = np.setdiff1d(_informed(own), queries)
        # The nodes of a small component have one direction, and only rounding would order them.
        return best(
            others, scores[others].astype(float).round(4), -_together(own.hypergraph, queries)[others]
        )
    listings = overlaps(own.hypergraph, queries) if overlapping else duplicates(own, queries, seed)
    frames = []
    for query, listing in zip(as_index(known.take(queries), text=text), listings, strict=True):
        frames.append(best(*listing).assign(query=query))
        if not len(frames[-1]):
            hint = "" if overlapping else " Those that share a node with it are listed by --overlapping."
            note(f"Nothing suggests a duplicate of hyperedge {query}.{hint}")
    return pd.concat(frames, ignore_index=True)[["query", SOURCE_ID, "score"]]


def cluster_scores(embeddings: np.ndarray, queries: np.ndarray) -> np.ndarray:
    """Each node's mean cosine with the queries."""
    lengths = np.sqrt(np.einsum("ij,ij->i", embeddings, embeddings)).clip(1e-30)
    return (embeddings @ (embeddings[queries] / lengths[queries, None]).mean(0) / lengths).clip(-1, 1)


def duplicates(data: Observed, queries: np.ndarray, seed: int = 0) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """For each query, some hyperedges that share no node with it, in any order, and their scores."""
    from hyperbench.methods.rerank.ranker import Ranker, RerankConfig

    config = RerankConfig.parse({"cuts": 2000, "joins": 1, "contested": 0})  # Someone is waiting.
    return Ranker.fit(data.hypergraph, data.features, data.text, config=config, seed=seed).rank(queries)


def overlaps(hypergraph: Hypergraph, queries: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """For each query, the other hyperedges that share a node with it, and their Jaccard indices."""
    sizes = hypergraph.sizes()
    for query in queries:
        nodes = hypergraph.members.take(np.array([query])).indices
        touching = hypergraph.memberships.take(nodes).indices
        others, shared = np.unique(touching[touching != query], return_counts=True)
        yield others, shared / (sizes[query] + sizes[others] - shared)


def _together(hypergraph: Hypergraph, queries: np.ndarray) -> np.ndarray:
    """For each node, how often it is in a hyperedge with one of `queries`."""
    theirs = hypergraph.memberships.take(queries).indices
    return np.bincount(hypergraph.members.take(theirs).indices, minlength=hypergraph.num_nodes)


def _informed(own: OwnData) -> np.ndarray:
    """The nodes of which anything is known. The vector of any other is noise."""
    if own.features is not None:
        return np.arange(own.hypergraph.num_nodes)
    return np.flatnonzero(own.hypergraph.incidence() @ (own.hypergraph.sizes() > 1))


def _listed(ids: Any) -> Iterable[Any]:
    ids = ids.tolist() if hasattr(ids, "tolist") else ids
    return ids if isinstance(ids, Iterable) and not isinstance(ids, str) else [ids]


def _find(wanted: list[str], own: OwnData, hyperedge: bool) -> np.ndarray:
    kind, known, others = (
        ("hyperedge", own.hyperedge_ids, own.node_ids)
        if hyperedge
        else ("node", own.node_ids, own.hyperedge_ids)
    )
    found = pc.index_in(pa.array(wanted, known.type), known)
    if found.null_count:
        stray = wanted[pc.index(found.is_null(), True).as_py()]
        nearest = _nearest(stray, known)
        hint = f"Did you mean {nearest!r}?" if nearest else f"Its {kind}s have ids like {known[0].as_py()!r}."
        if pc.index(others, stray).as_py() >= 0:
            other, way = ("node", "leave out") if hyperedge else ("hyperedge", "pass")
            hint += f" It has a {other} of that id: {way} --hyperedge."
        raise HyperbenchError(f"There is no {kind} {stray!r} in {own.dataset}. {hint}")
    queries = found.to_numpy()
    if not hyperedge and not np.isin(queries, _informed(own)).any():
        raise HyperbenchError(
            f"Node {wanted[0]!r} shares no hyperedge with another, so nothing says what it goes with. Give "
            "another node, or --features."
        )
    return queries


def _nearest(stray: str, known: pa.Array) -> str | None:
    """By value among numbers. Among words, those of about its length that start or end alike are compared."""
    numbers = as_integers(known)
    if numbers is not None and stray.removesuffix(".0").lstrip("-").isdecimal() and stray.count("-") < 2:
        return known[int(np.abs(numbers.to_numpy() - float(stray)).argmin())].as_py()
    lower, word = pc.utf8_lower(known), stray.lower()
    likeness = (
        sum(
            np.asarray(pc.or_(pc.starts_with(lower, word[:size]), pc.ends_with(lower, word[-size:]))).astype(
                int
            )
            for size in (1, 2, 4, 8, 16, len(word))
        )
        - np.abs(np.asarray(pc.utf8_length(lower)) - len(word)) / 4
    )
    some = np.argsort(-likeness, kind="stable")[:_MOST_COMPARED]
    spellings = dict(zip(lower.take(some).to_pylist(), known.take(some).to_pylist(), strict=True))
    return next((spellings[match] for match in get_close_matches(word, spellings, n=1)), None)
