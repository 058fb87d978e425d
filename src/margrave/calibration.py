"""The two numbers that turn a model's scores into probabilities."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from margrave.runtime.arrays import Floats

_LEAST_LOG = -50.0


class Calibration(NamedTuple):
    """An output's probability is proportional to exp(`scale` · its score + `shift` · the number of its items).

    The items are the spans of a text, the labels of a set, or the second of two classes. Other outputs have none.
    """

    scale: float
    shift: float


Misfit = Callable[[Calibration], float]
"""The negative log-likelihood of some held-out examples, as a function of the calibration."""


def log_sum(logs: Floats, axis: int = -1) -> Floats:
    """Return log Σ exp along an axis, which is −∞ where every term is."""
    most = np.maximum(logs.max(axis=axis, keepdims=True), np.finfo(float).min)
    with np.errstate(divide="ignore"):
        return np.log(np.exp(logs - most).sum(axis=axis)) + most.squeeze(axis)


def log_shares(logs: Floats) -> Floats:
    """Return the log of each entry's share of the sum of exp over its row."""
    return logs - log_sum(logs)[..., None]


def surprise(log_probabilities: Floats) -> float:
    """Return the negative log-likelihood of some true labels. One that the model rules out counts as very unlikely."""
    return -float(np.maximum(log_probabilities, _LEAST_LOG).sum())
