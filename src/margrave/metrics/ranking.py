"""The three measures of a ranking. Each has its own view of which grades differ."""

import numpy as np

from margrave.decoders.swaps import count_swaps
from margrave.runtime.arrays import Floats, Ints

PAIRS, AP, NDCG = MEASURES = "pairs", "map", "ndcg"


class Grading:
    """One query's grades as a measure sees them. AP asks only whether a grade is above 0; NDCG takes none as below."""

    def __init__(self, grades: Floats, measure: str, k: int) -> None:
        self.grades, self.measure, self.depth = grades, measure, min(k, len(grades))
        seen = grades > 0 if measure == AP else np.maximum(grades, 0) if measure == NDCG else grades
        self._values, self.levels, self.sizes = np.unique(seen, return_inverse=True, return_counts=True)
        self.pairs = (len(grades) ** 2 - int(self.sizes @ self.sizes)) // 2
        """How many pairs of items differ. With none, every ranking is right."""

    def gains(self) -> Floats:
        """(depth, levels): what a level adds to the NDCG at a place."""
        # These are 2^grade − 1 over a constant, so that a large grade does not overflow.
        gains = np.exp2(self._values - self._values[-1]) * -np.expm1(-np.log(2) * self._values)
        table = np.outer(1.0 / np.log2(np.arange(self.depth) + 2), gains)
        return table / table[np.arange(self.depth), np.sort(self.levels)[::-1][: self.depth]].sum()

    def order(self, scores: Floats) -> Ints:
        """The items by descending score. Those that tie are put the wrong way round."""
        return np.lexsort((self.levels, -scores))

    def loss(self, order: Ints) -> float:
        """The share of swapped pairs, or 1 − the measure."""
        levels = self.levels[order]
        if not self.pairs:
            return 0.0
        if self.measure == PAIRS:
            return count_swaps(levels)[1] / self.pairs
        if self.measure == AP:
            return average_precision_loss(levels)
        return ndcg_loss(self.gains(), levels, np.sort(levels)[::-1])


def average_precision_loss(levels: Ints) -> float:
    """1 − AP, given which places hold a relevant item."""
    places = np.flatnonzero(levels)
    return float(((places - np.arange(len(places))) / (places + 1)).sum()) / len(places)


def ndcg_loss(gains: Floats, levels: Ints, ideal: Ints) -> float:
    """1 − NDCG, given the level at each place, and in the best ranking. It is exactly 0 for that one."""
    places = np.arange(len(gains))
    return float((gains[places, ideal[places]] - gains[places, levels[places]]).sum())
