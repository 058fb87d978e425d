"""The three measures of a ranking. Each has its own view of which grades differ."""

import numpy as np

from margrave.decoders.swaps import count_swaps
from margrave.runtime.arrays import Floats, Ints

PAIRS, AP, NDCG = MEASURES = "pairs", "map", "ndcg"


class Grading:
    """One query's grades, as one measure sees them.

    Average precision asks only whether a grade is above 0. NDCG counts a negative grade as 0.
    """

    def __init__(self, grades: Floats, measure: str, k: int) -> None:
        self.grades, self.measure, self.depth = grades, measure, min(k, len(grades))
        seen = grades > 0 if measure == AP else np.maximum(grades, 0) if measure == NDCG else grades
        self._values, self.levels, self.sizes = np.unique(seen, return_inverse=True, return_counts=True)
        self.pairs = (len(grades) ** 2 - int(self.sizes @ self.sizes)) // 2
        """The number of pairs of items whose grades differ. If there are none, every ranking is right."""

    def gains(self) -> Floats:
        """Return what an item of each level adds to the NDCG at each place, as (depth, levels)."""
        # These are 2^grade − 1 over a constant, so that a large grade does not overflow.
        gains = np.exp2(self._values - self._values[-1]) * -np.expm1(-np.log(2) * self._values)
        table = np.outer(1.0 / np.log2(np.arange(self.depth) + 2), gains)
        return table / table[np.arange(self.depth), np.sort(self.levels)[::-1][: self.depth]].sum()

    def order(self, scores: Floats) -> Ints:
        """Return the items' indices by descending score. Among items that tie, the lower grade comes first."""
        return np.lexsort((self.levels, -scores))

    def loss(self, order: Ints) -> float:
        """Return the loss of a ranking: the share of swapped pairs, 1 − average precision, or 1 − NDCG."""
        levels = self.levels[order]
        if not self.pairs:
            return 0.0
        if self.measure == PAIRS:
            return count_swaps(levels)[1] / self.pairs
        if self.measure == AP:
            return average_precision_loss(levels)
        return ndcg_loss(self.gains(), levels, np.sort(levels)[::-1])


def trec_scores(grades: Floats, scores: Floats, k: int) -> tuple[float, float]:
    """Return a query's average precision and NDCG@k as trec_eval has them: the gain is the grade itself.

    Both are 0 if no item is relevant. Among items that tie, the lower grade comes first.
    """
    gains = np.maximum(grades, 0.0)
    if not gains.any():
        return 0.0, 0.0
    ranked, discounts = gains[np.lexsort((gains, -scores))], 1.0 / np.log2(np.arange(min(k, len(gains))) + 2)
    ndcg = ranked[:k] @ discounts / (np.sort(gains)[::-1][:k] @ discounts)
    return 1.0 - average_precision_loss(np.sign(ranked).astype(np.int64)), float(ndcg)


def average_precision_loss(levels: Ints) -> float:
    """Return 1 − average precision, given which places of the ranking hold a relevant item."""
    places = np.flatnonzero(levels)
    return float(((places - np.arange(len(places))) / (places + 1)).sum()) / len(places)


def ndcg_loss(gains: Floats, levels: Ints, ideal: Ints) -> float:
    """Return 1 − NDCG, given the level at each place and in the `ideal` ranking, whose own loss is exactly 0."""
    places = np.arange(len(gains))
    return float((gains[places, ideal[places]] - gains[places, levels[places]]).sum())
