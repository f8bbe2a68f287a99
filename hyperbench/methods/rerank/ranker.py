"""Ranking a hyperedge's likely duplicates, in any hypergraph and with no labels."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import starmap

import numpy as np
from pydantic import Field

from hyperbench.archive.text import Text
from hyperbench.hypergraph import Features, Hypergraph, chunks
from hyperbench.methods.rerank.content import Content
from hyperbench.methods.rerank.contest import contest, mutual_best, with_none
from hyperbench.methods.rerank.cuts import recut
from hyperbench.methods.rerank.network import Network
from hyperbench.methods.rerank.retriever import AT_ONCE, Retriever, Scorer, likeness, scored
from hyperbench.support import draws
from hyperbench.support.progress import progress
from hyperbench.support.settings import Settings

FEWEST_CUTS = 200
"""With fewer hyperedges to cut, a network would learn them by heart, so the first stage ranks alone."""
_MOST_COPIES, _MOST_INCIDENCES = 8, 2**26
"""The hypergraph is cut afresh several times for more examples, unless the copies would be large."""


class RerankConfig(Settings):
    shortlist: int = Field(128, ge=4, le=1024, description="The candidates that are ranked for a query.")
    cuts: int = Field(
        4000, ge=0, description="Fresh cuts to learn from. With 0, the first stage ranks alone."
    )
    natural: float = Field(0.33, ge=0, le=1, description="The share of them that are lopsided and topical.")
    joins: int = Field(3, ge=0, description="Times to join likely halves, cut them afresh and learn again.")
    contested: int = Field(6, ge=0, description="The best candidates, whose own shortlists are consulted.")


@dataclass(frozen=True, eq=False)
class Ranker:
    retriever: Retriever
    config: RerankConfig
    scorer: Scorer = likeness
    """Of a pair, by its own evidence."""
    referee: Network | None = None
    """Corrects the best few scores, knowing those candidates' other suitors."""

    @classmethod
    def fit(
        cls,
        hypergraph: Hypergraph,
        features: Features | None = None,
        text: Text | None = None,
        *,
        smallest: int = 1,
        config: RerankConfig | None = None,
        seed: int = 0,
    ) -> "Ranker":
        """Candidates, and the halves of the fresh cuts, have at least `smallest` nodes."""
        config = config or RerankConfig.parse({})
        retriever = Retriever(hypergraph, Content.of(hypergraph, features, text), smallest)
        sample = np.flatnonzero(retriever.sizes >= smallest)
        sample = sample[draws.permutation(len(sample), "rerank", seed, "sample")[: 2 * config.cuts]]
        scorer: Scorer = likeness
        lessons: list[_Lesson] = []
        with progress("Learning from fresh cuts", None):
            for turn in range(max(config.joins, 1)):
                # Left apart, a half's real sibling would be taught as a wrong answer.
                pairs = mutual_best(retriever, scorer, sample) if config.joins else np.empty((0, 2), np.int64)
                singles = np.setdiff1d(sample[retriever.sizes[sample] > 2 * smallest], pairs)
                if len(pairs) + len(singles) < FEWEST_CUTS:
                    return cls(retriever, config, scorer)
                lessons.clear()
                lessons += _lessons(retriever, config, pairs, singles, "rerank", seed, turn)
                scorer = _learn([lesson.alone() for lesson in lessons], "rerank", seed, turn)
            if not config.contested:
                return cls(retriever, config, scorer)
            examples = [lesson.contested(scorer, config.contested) for lesson in lessons]
            return cls(retriever, config, scorer, _learn(examples, "rerank", seed, "referee"))

    def rank(self, queries: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """For each query: some hyperedges that share no node with it, ascending, and their scores."""
        for rows in chunks(len(queries), AT_ONCE):
            shortlists, evidence = self.retriever(queries[rows], self.config.shortlist)
            if self.referee:
                given = self.retriever, self.scorer, self.config.contested, queries[rows]
                shortlists, scores, evidence = contest(*given, shortlists, evidence)
                scores[:, : self.config.contested] += self.referee(evidence)
            else:
                scores = scored(self.scorer, shortlists, evidence)
            yield from starmap(_listed, zip(shortlists, scores, strict=True))


def _listed(shortlist: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    order = np.argsort(shortlist)[np.count_nonzero(shortlist < 0) :]
    return shortlist[order], scores[order]


_Examples = tuple[np.ndarray, np.ndarray, np.ndarray]
"""Evidence; the scores that the network's are added to; and where each shortlist holds the answer."""


@dataclass(frozen=True, eq=False)
class _Lesson:
    """Queries in one freshly cut copy of the hypergraph."""

    retriever: Retriever
    queries: np.ndarray
    answers: np.ndarray
    shortlists: np.ndarray
    evidence: np.ndarray

    def alone(self) -> _Examples:
        scores = np.where(self.shortlists < 0, -np.inf, np.float32(0))
        return self.evidence, scores, self.shortlists == self.answers[:, None]

    def contested(self, scorer: Scorer, top: int) -> _Examples:
        given = self.queries, self.shortlists, self.evidence
        shortlists, scores, evidence = contest(self.retriever, scorer, top, *given)
        return evidence, scores, shortlists == self.answers[:, None]


def _lessons(
    visible: Retriever, config: RerankConfig, pairs: np.ndarray, singles: np.ndarray, *name: object
) -> Iterator[_Lesson]:
    each = len(pairs) + len(singles)
    copies = int(np.clip(_MOST_INCIDENCES // visible.hypergraph.num_incidences, 1, _MOST_COPIES))
    for rows in chunks(min(config.cuts, each * copies), each):
        given = pairs, singles, visible.smallest, config.natural
        hypergraph, halves = recut(visible.hypergraph, *given, *name, rows.start)
        queries, answers = halves[: rows.stop - rows.start].T
        retriever = Retriever(hypergraph, visible.content, visible.smallest)
        yield _Lesson(retriever, queries, answers, *retriever(queries, config.shortlist))


def _learn(examples: list[_Examples], *name: object) -> Network:
    evidence, scores, right = map(np.concatenate, zip(*examples, strict=True))
    answers = np.where(right.any(axis=1), right.argmax(axis=1), right.shape[1])
    return Network.fit(evidence, with_none(scores), answers, *name)
