"""Metrics that mean the same for every structure that has them."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from margrave.features.labels import Labels
from margrave.runtime.arrays import Floats
from margrave.weights.layout import Table


def overlap(right: float, true: float, found: float) -> dict[str, float]:
    """Return precision, recall and F1, from the numbers of items that are both true and found, true, and found.

    If no item is true and none is found, all three are 1.
    """
    if not true + found:
        return {"precision": 1.0, "recall": 1.0, "f1": 1.0}
    return {
        "precision": float(right / (found or 1)),
        "recall": float(right / (true or 1)),
        "f1": float(2 * right / (true + found)),
    }


def exact_match(mistakes: Floats) -> dict[str, float]:
    """Return the share of the examples with no mistake, under the key "exact_match"."""
    return {"exact_match": float(np.mean(mistakes == 0))}


def share_right(mistakes: Floats, sizes: Iterable[int], sample_weight: Floats) -> float:
    """Return the share of the items that are right. Example i has `sizes[i]` items, each with its sample weight."""
    return 1.0 - float(sample_weight @ mistakes / (sample_weight @ list(sizes) or 1))


def f1_loss(missed: Any, false: Any, true: Any) -> Any:
    """Return 1 − F1 from the numbers of missed, false and true items, which may be arrays."""
    return (missed + false) / np.maximum(2 * true - missed + false, 1)


def count_confusions(labels: list[Any], true: list[Any], predicted: list[Any]) -> Table:
    """Return a confusion matrix, with further rows for true labels that are not among the model's `labels`."""
    rows = Labels(list(dict.fromkeys(labels + true)))
    counts = np.zeros((len(rows), len(labels)))
    np.add.at(counts, (rows.encode(true, str), rows.encode(predicted, str)), 1)
    return Table(rows.values, labels, counts)
