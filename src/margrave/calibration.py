"""What turns a model's scores into probabilities, and how it is fitted to held-out examples."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from margrave.runtime.arrays import Floats

_SPREAD = 3.0
"""The standard deviation of a normal prior on the shift and on the log of the scale.

It hardly counts beside a hundred examples, but keeps the scale finite where they hold no mistake.
"""

_FIRST_LOG_SCALES = np.arange(-12.0, 13.0, 3.0)
_LEAST_LOG = -50.0


class Calibration(NamedTuple):
    """An output's probability is proportional to exp(`scale` · its score + `shift` · the number of its items).

    The items are the spans of a text, the labels of a set, or the second of two classes. Other outputs have none.
    """

    scale: float
    shift: float

    corrections: Floats | None = None
    """For a chain of few labels, the further terms that `light.marginals` describes."""


def best_calibration(misfit: Callable[[Calibration], float]) -> Calibration:
    """Return the scale and the shift at which some negative log-likelihood is least."""
    from scipy.optimize import minimize

    def objective(point: Floats) -> float:
        return misfit(Calibration(math.exp(point[0]), float(point[1]))) + 0.5 * float(point @ point) / _SPREAD**2

    # The size of the scores follows those of C and the loss, and far from the right scale the misfit is flat.
    least, first = min((objective(np.array([log, 0.0])), log) for log in _FIRST_LOG_SCALES)
    limits, options = [(-30, 30)] * 2, {"ftol": 1e-7}
    best = minimize(lambda point: objective(point) / (least or 1.0), [first, 0.0], bounds=limits, options=options).x
    return Calibration(math.exp(best[0]), float(best[1]))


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
