"""Metrics that mean the same for every structure that has them, and the counts that they are computed from."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

import numpy as np

from margrave.features.labels import Labels
from margrave.runtime.arrays import Floats
from margrave.weights.layout import Table

Counts = dict[Any, Any]
"""Sums over some examples, by name. Those of two batches add up, so no metric needs all the examples at once."""

LOWER_IS_BETTER = ("loss", "hamming", "error_rate", "unparsed")

_OVERLAP = ("right", "true", "found")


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


def standard_overlap(standard: str, right: float, true: float, found: float) -> dict[str, float]:
    """Return `overlap` under the name of a standard, and as the standard scorers give it: 0 if there are no items."""
    return {f"{standard}_{name}": value * (true + found > 0) for name, value in overlap(right, true, found).items()}


def count_overlap(rows: Any, kind: str = "items") -> Counts:
    """Return the counts of a `kind` of item, from a row for each example with the three numbers of `overlap`."""
    sums = np.reshape(rows, (-1, 3)).sum(axis=0).tolist()
    return {(kind, name): number for name, number in zip(_OVERLAP, sums, strict=True)}


def counted_overlap(counts: Counts, kind: str = "items") -> list[float]:
    """Return the three numbers that `overlap` takes, from the counts of a `kind` of item."""
    return [counts[kind, name] for name in _OVERLAP]


def count_labels(labels: Iterable[Any]) -> Counts:
    """Return counts that record which labels occur."""
    return {("label", label): 1 for label in dict.fromkeys(labels)}


def counted_labels(counts: Counts) -> list[Any]:
    """Return the labels that `count_labels` recorded."""
    return [key[1] for key in counts if key[0] == "label"]


def count_exact(mistakes: Any) -> Counts:
    """Return the count of the examples with no mistake."""
    return {"exact": int(np.count_nonzero(np.equal(mistakes, 0)))}


def exact_match(counts: Counts) -> dict[str, float]:
    """Return the share of the examples with no mistake, under the key "exact_match"."""
    return {"exact_match": counts["exact"] / counts["examples"]}


def share_right(mistakes: Floats, sizes: Iterable[int], sample_weight: Floats) -> float:
    """Return the share of the items that are right. Example i has `sizes[i]` items, each with its sample weight."""
    return 1.0 - float(sample_weight @ mistakes / (sample_weight @ list(sizes) or 1))


def f1_loss(missed: Any, false: Any, true: Any) -> Any:
    """Return 1 − F1 from the numbers of missed, false and true items, which may be arrays."""
    return (missed + false) / np.maximum(2 * true - missed + false, 1)


def confusion_table(labels: list[Any], pairs: Counter[tuple[Any, Any]]) -> Table:
    """Return the counts of (true, predicted) labels as a matrix, with more rows for true ones that `labels` lacks."""
    true, predicted = ([pair[side] for pair in pairs] for side in (0, 1))
    columns = Labels(list(dict.fromkeys(labels + predicted)))
    rows = Labels(list(dict.fromkeys(columns.values + true)))
    counts = np.zeros((len(rows), len(columns)))
    counts[rows.encode(true, str), columns.encode(predicted, str)] = list(pairs.values())
    return Table(rows.values, columns.values, counts)
