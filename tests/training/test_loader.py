import numpy as np
import torch

import hyperbench
from hyperbench.partition.api import partition
from hyperbench.training.loader import Partitions


def test_mixed_partitions_are_fresh_unions_of_equally_many_whole_pieces(toy):
    pieces, whole = partition(toy, 12), toy.hypergraph.incidence().toarray()
    parts = Partitions(toy.hypergraph, toy.features, partition(toy, 3), torch.device("cpu"), pieces=pieces)
    deals = []
    for epoch in (0, 0, 1):
        mixed = list(parts.mixed(7, epoch))
        deals.append([set(pieces[part.nodes]) for part in mixed])
        for part, dealt in zip(mixed, deals[-1], strict=True):
            assert len(dealt) == 4
            assert np.array_equal(part.nodes, np.flatnonzero(np.isin(pieces, list(dealt))))
            assert part.hypergraph.num_incidences == whole[part.nodes].sum()
        assert set().union(*deals[-1]) == set(range(12))
    assert deals[0] == deals[1] != deals[2]


def test_any_method_takes_mix_and_one_partition_has_nothing_to_mix(toy):
    def train(**settings):
        return hyperbench.train(toy, "hgnn-part", epochs=3, width=16, pairs=False, **settings)

    assert np.array_equal(train(partitions=1, mix=4), train(partitions=1))
    mixed, plain = (hyperbench.train(toy, "ggd-part", epochs=1, width=16, mix=mix) for mix in (4, 1))
    assert not np.array_equal(mixed, plain)
    assert np.isfinite(train(mix=4)).all()
