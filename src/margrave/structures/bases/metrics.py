"""Metrics that mean the same for every structure that has them."""

from collections.abc import Iterable

import numpy as np

from margrave.runtime.arrays import Floats


def overlap(right: float, true: float, found: float) -> dict[str, float]:
    """From the numbers of items that are true and found, true, and found. Finding none where there is none is right."""
    if not true + found:
        return {"precision": 1.0, "recall": 1.0, "f1": 1.0}
    return {
        "precision": float(right / (found or 1)),
        "recall": float(right / (true or 1)),
        "f1": float(2 * right / (true + found)),
    }


def exact_match(mistakes: Floats) -> dict[str, float]:
    """The share of the examples with no mistake."""
    return {"exact_match": float(np.mean(mistakes == 0))}


def share_right(mistakes: Floats, sizes: Iterable[int], sample_weight: Floats) -> float:
    """The share of the items that are right, where an example has so many items and gives each its weight."""
    return 1.0 - float(sample_weight @ mistakes / (sample_weight @ list(sizes) or 1))
