"""Structural checks of a protocol's pairs, made from the answers and not from how the pairs were drawn."""

from collections.abc import Iterable

import numpy as np

from hyperbench.tasks.folds import Fold
from hyperbench.tasks.pair_keys import distinct, pair_keys
from hyperbench.tasks.spec import TaskSpec


def check_folds(spec: TaskSpec, answers: np.ndarray, folds: Iterable[Fold]) -> dict[str, bool]:
    """Whether each check holds in every fold."""
    exclusive = spec.grouped(answers)
    results = [_check(spec, answers, exclusive, fold) for fold in folds]
    return {name: all(result[name] for result in results) for name in results[0]}


def _check(spec: TaskSpec, answers: np.ndarray, exclusive: np.ndarray, fold: Fold) -> dict[str, bool]:
    keys, groups = [], []
    correct = balanced = no_self = no_repeat = True
    for pairs in fold.values():
        assert pairs.label is not None
        left, right = answers[pairs.left], answers[pairs.right]
        keys.append(distinct(pair_keys(pairs.left, pairs.right, len(answers))))
        groups.append(distinct(np.concatenate([left[exclusive[pairs.left]], right[exclusive[pairs.right]]])))
        correct &= np.array_equal(pairs.label, left == right) and bool((np.minimum(left, right) >= 0).all())
        balanced &= 0 < len(pairs) == 2 * int(np.count_nonzero(pairs.label))
        no_self &= not (pairs.left == pairs.right).any()
        no_repeat &= len(keys[-1]) == len(pairs)
    return {
        "correct labels": correct,
        "half positive": balanced,
        "no self-pair": no_self,
        "no repeated or mirrored pair": no_repeat,
        "disjoint splits": _disjoint(keys),
        f"disjoint {spec.groups}": _disjoint(groups),
    }


def _disjoint(sets: list[np.ndarray]) -> bool:
    return len(distinct(np.concatenate(sets))) == sum(map(len, sets))
