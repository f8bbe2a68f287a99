"""The probe's loops over pairs, fused so that no array has a vector per pair. All floats are float32."""

import numpy as np
from numba import njit

# Sums may be reordered into vector lanes, but NaN and infinity keep their meaning.
_kernel = njit(cache=True, nogil=True, fastmath={"reassoc", "contract", "nsz"}, error_model="numpy")


@_kernel
def activate(products: np.ndarray, bias: np.ndarray, hidden: np.ndarray) -> None:
    """hidden = ReLU(products + bias)"""
    for row in range(len(products)):
        for k in range(len(bias)):
            hidden[row, k] = max(products[row, k] + bias[k], np.float32(0))


@_kernel
def pair_logits(hidden: np.ndarray, ends: np.ndarray, readout: np.ndarray) -> np.ndarray:
    """w . (a * c) + d for the rows of `hidden` in `ends` (2 x pairs), where `readout` is w and then d."""
    logits = np.empty(ends.shape[1], np.float32)
    for pair in range(len(logits)):
        left, right = hidden[ends[0, pair]], hidden[ends[1, pair]]
        logit = np.float32(0)
        for k in range(len(left)):
            logit += readout[k] * (left[k] * right[k])
        logits[pair] = logit + readout[-1]
    return logits


@_kernel
def backward(
    hidden: np.ndarray,
    first: int,
    indptr: np.ndarray,
    partners: np.ndarray,
    labels: np.ndarray,
    readout: np.ndarray,
    slopes: np.ndarray,
    bias_gradient: np.ndarray,
    readout_gradient: np.ndarray,
) -> None:
    """Differentiate the mean cross-entropy for the rows of `hidden` from `first` on.

    `partners` and `labels` list each row's pairs, so every pair appears twice. `slopes` (width x rows) gets
    the gradient before the ReLU, transposed for the product that follows; the two gradients are added to.
    """
    width, one, half = hidden.shape[1], np.float32(1), np.float32(0.5)
    share = np.float32(2 / len(partners))
    weighted, pull = np.empty(width, np.float32), np.empty(width, np.float32)
    for column in range(slopes.shape[1]):
        row = first + column
        own = hidden[row]
        for k in range(width):
            weighted[k] = readout[k] * own[k]
            pull[k] = 0
        for entry in range(indptr[row], indptr[row + 1]):
            other = hidden[partners[entry]]
            logit = np.float32(0)
            for k in range(width):
                logit += weighted[k] * other[k]
            # The cap keeps the error out of the subnormal floats, which are slow.
            error = share * (one / (one + np.exp(min(-logit - readout[-1], np.float32(40)))) - labels[entry])
            readout_gradient[-1] += half * error
            for k in range(width):
                pull[k] += error * other[k]
        for k in range(width):
            readout_gradient[k] += half * pull[k] * own[k]
            pull[k] = pull[k] * readout[k] if own[k] > 0 else np.float32(0)
        for k in range(width):
            bias_gradient[k] += pull[k]
        for k in range(width):
            slopes[k, column] = pull[k]
