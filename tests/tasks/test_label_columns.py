import numpy as np
import pytest
import scipy.sparse as sp

from hyperbench.tasks.label_columns import find_label_columns

RNG = np.random.default_rng(0)
CLASSES = RNG.integers(8, size=3000)
NOISE, ONE_HOT, CHANCE = RNG.normal(size=(3000, 5)), np.eye(8)[CLASSES], RNG.random(3000)


def beside_noise(*columns):
    return np.column_stack([NOISE, *columns])


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array, sp.coo_matrix, np.float16])
@pytest.mark.parametrize(
    ("values", "columns"),
    [
        (CLASSES, [5]),
        (RNG.normal(size=8)[CLASSES], [5]),
        (np.where(CHANCE < 0.003, 0, CLASSES), [5]),
        (np.where(CHANCE < 0.6, -1, CLASSES), [5]),
        (ONE_HOT, list(range(5, 13))),
        (ONE_HOT[:, 1:], list(range(5, 12))),
        (CLASSES[:, None] >> np.arange(3) & 1, [5, 6, 7]),
    ],
    ids=["plain", "recoded", "stale", "partly blank", "one-hot", "first dropped", "binary"],
)
def test_labels_are_found(values, columns, form):
    found = find_label_columns(form(beside_noise(values)), np.where(np.arange(3000) % 7, CLASSES, -1))
    assert (found.columns, found.alone) == (columns, False)


@pytest.mark.parametrize(
    "values",
    [
        ONE_HOT + RNG.normal(0, 0.01, ONE_HOT.shape),
        np.where(CHANCE < 0.05, 0, CLASSES),
        np.eye(8)[np.where(CHANCE < 0.05, 0, CLASSES)],
        CLASSES // 4,
        np.ones(3000),
        RNG.random((3000, 200)) < 0.002,
    ],
    ids=["separable", "good clusters", "their indicators", "coarser", "constant", "rare words"],
)
def test_what_is_merely_informative_is_not(values):
    assert find_label_columns(beside_noise(values), CLASSES) is None


def test_a_flawless_clustering_is_told_apart():
    assert find_label_columns(np.column_stack([ONE_HOT, np.ones(3000)]), CLASSES).alone


@pytest.mark.parametrize("labels", [None, np.full(3000, -1), np.zeros(3000, int), np.arange(3000)])
def test_no_classes_to_tell_apart(labels):
    assert find_label_columns(beside_noise(CLASSES), labels) is None


def test_many_small_classes():
    classes = np.arange(3000) // 3
    assert (
        find_label_columns(beside_noise(classes), classes).describe("abcdey").startswith("column 'y' holds")
    )
    assert find_label_columns(NOISE.round(1), classes) is None
