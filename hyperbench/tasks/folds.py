"""Every fold and split of one protocol, from a task's sampler."""

from hyperbench.archive.reader import Pairs
from hyperbench.names import NUM_FOLDS, SPLITS
from hyperbench.tasks.pair_keys import Unsupported, as_pairs
from hyperbench.tasks.spec import Sampler

Fold = dict[str, Pairs]
"""Labelled pairs, by split."""


def draw_folds(task: str, protocol: str, sampler: Sampler) -> tuple[list[Fold], float]:
    """The folds, and the mean share of test positives that the protocol keeps."""
    if not hasattr(sampler, protocol):
        raise Unsupported("the task does not define it.")
    folds: list[Fold] = [{} for _ in range(NUM_FOLDS)]
    kept = 0.0
    for fold in range(NUM_FOLDS):
        for split in SPLITS:
            positives, negatives, share = getattr(sampler, protocol)(fold, split)
            pairs = as_pairs(positives, negatives, sampler.width, task, protocol, fold, split)
            if not len(pairs):
                raise Unsupported(
                    f"no positive in the {split} split of fold {fold} has a negative to go with it."
                )
            folds[fold][split] = pairs
        kept += share * len(pairs) / (2 * len(positives))
    return folds, kept / NUM_FOLDS
