"""The probe's loops over pairs, fused so that no array has a vector per pair. All floats are float32."""

import numpy as np

from hyperbench.nn.cpu.compiler import serial


@serial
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


@serial
def backward(
    hidden: np.ndarray,
    first: int,
    indptr: np.ndarray,
    partners: np.ndarray,
    labels: np.ndarray,
    readout: np.ndarray,
    of_hidden: np.ndarray,
    of_readout: np.ndarray,
) -> None:
    """Differentiate the mean cross-entropy for the rows of `hidden` from `first` on.

    `partners` and `labels` list each row's pairs, so every pair appears twice. `of_hidden` is filled, and
    `of_readout` added to.
    """
    width, one, half = hidden.shape[1], np.float32(1), np.float32(0.5)
    share = np.float32(2 / len(partners))
    weighted = np.empty(width, np.float32)
    for row in range(first, first + len(of_hidden)):
        own, pull = hidden[row], of_hidden[row - first]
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
            of_readout[-1] += half * error
            for k in range(width):
                pull[k] += error * other[k]
        for k in range(width):
            of_readout[k] += half * pull[k] * own[k]
            pull[k] *= readout[k]
