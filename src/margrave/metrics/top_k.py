"""The k labels with the highest scores, and how many of them are true."""

from collections.abc import Collection
from typing import Any

import numpy as np

from margrave.metrics.counts import Counts
from margrave.runtime.arrays import Floats, Ints, run_starts

Ranked = list[tuple[Any, float]]
"""Labels with their scores, the best first."""


def top_columns(scores: Floats, k: int) -> Ints:
    """Return the columns of each row's k highest scores, or of all if there are fewer. A tie goes to the first."""
    k = min(k, scores.shape[1])
    rows, columns = np.nonzero(scores >= np.partition(scores, -k, axis=1)[:, [-k]])
    order, firsts = np.lexsort((-scores[rows, columns], rows)), run_starts(np.bincount(rows, minlength=len(scores)))
    return columns[order[firsts[:, None] + np.arange(k)]]


def count_top_k(true: list[Collection[Any]], ranked: list[Ranked], ks: list[int]) -> Counts:
    """Return the sums that `top_k_metrics` needs, from each example's true labels and its best ones."""
    counts: dict[Any, float] = {"with labels": sum(map(bool, true))}
    for k in ks:
        hits = [sum(label in own for label, _ in best[:k]) for own, best in zip(true, ranked, strict=True)]
        counts["hits", k] = sum(hits)
        counts["shares found", k] = sum(found / len(own) for found, own in zip(hits, true, strict=True) if own)
    return counts


def top_k_metrics(counts: Counts, ks: list[int]) -> dict[str, Any]:
    """Return the mean precision and recall at each k. Recall leaves out the examples that have no label."""
    precisions = {f"precision@{k}": counts["hits", k] / (k * counts["examples"]) for k in ks}
    return precisions | {f"recall@{k}": counts["shares found", k] / max(counts["with labels"], 1) for k in ks}
