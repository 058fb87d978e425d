"""The search of rankings. The parts are pairs of items, too many to list, so an output adds them up by item."""

from abc import abstractmethod

import numpy as np

from margrave.decoders.interleaving import Tops, best_slots, best_top
from margrave.decoders.swaps import count_swaps
from margrave.metrics.ranking import AP, NDCG, PAIRS, Grading, average_precision_loss, ndcg_loss
from margrave.oracles.ranges import Decoded, RangeDecoder, Ranges, most_violating
from margrave.oracles.rescaling import SLACK
from margrave.oracles.search import Found, Search, check_scores
from margrave.rows import Rows, row_references
from margrave.runtime.arrays import Floats, Ints
from margrave.scoring import score_rows
from margrave.sparse_vectors import empty_vectors, from_lists


class _Query(RangeDecoder):
    """A query's items in the order of their scores. A swapped pair adds its scores' difference, over `pairs`."""

    def __init__(self, grading: Grading, scores: Floats) -> None:
        self.order = np.argsort(-scores)
        self._scores, self._levels = scores[self.order], grading.levels[self.order]
        self._grading, self._pairs, self.size = grading, grading.pairs, len(scores)
        self.decoded: dict[bytes, tuple[Ints, int, float]] = {}
        """The swaps of each output that has been decoded."""

    @abstractmethod
    def swaps(self, variables: Ints) -> tuple[Ints, int, float]:
        """Return each item's drop, the number of swapped pairs, and the loss."""

    @abstractmethod
    def _best(self, ranges: Ranges, multiplier: float) -> Ints:
        """Return the variables that maximise the sum over swapped pairs, plus multiplier·loss."""

    def decode(self, ranges: Ranges | None, slope: float) -> Decoded:
        variables = self._best(ranges or self.whole(), slope * self._pairs)
        drops, _, loss = self.decoded[variables.tobytes()] = self.swaps(variables)
        return Decoded(variables, loss, -float((drops * self._scores).sum()) / self._pairs)

    def _drops(self, ranking: Ints) -> tuple[Ints, int]:
        drops = np.empty(len(ranking), np.int64)
        drops[ranking], count = count_swaps(self._levels[ranking])
        return drops, count


class _ByPairs(_Query):
    """Any set of pairs may be swapped (Joachims 2006). A variable is an item's reach, as in `count_swaps`."""

    def __init__(self, grading: Grading, scores: Floats) -> None:
        super().__init__(grading, scores)
        self.step = 1.0 / self._pairs

    def whole(self) -> Ranges:
        return Ranges(np.zeros_like(self._levels), len(self._levels) * (self._levels > 0))

    def swaps(self, variables: Ints) -> tuple[Ints, int, float]:
        drops, count = count_swaps(self._levels, variables)
        return drops, count, count / self._pairs

    def _best(self, ranges: Ranges, multiplier: float) -> Ints:
        return np.searchsorted(-self._scores, multiplier / self._pairs - self._scores).clip(*ranges)


class _ByPrecision(_Query):
    """An irrelevant item's variable is how many relevant ones precede it."""

    def __init__(self, grading: Grading, scores: Floats) -> None:
        super().__init__(grading, scores)
        self._relevant, self._others = np.flatnonzero(self._levels), np.flatnonzero(self._levels == 0)

    def whole(self) -> Ranges:
        return Ranges(np.zeros_like(self._others), np.full_like(self._others, len(self._relevant)))

    def swaps(self, variables: Ints) -> tuple[Ints, int, float]:
        ranking = np.insert(self._relevant, variables, self._others)
        return *self._drops(ranking), average_precision_loss(self._levels[ranking])

    def _best(self, ranges: Ranges, multiplier: float) -> Ints:
        least, most = np.maximum.accumulate(ranges.least), np.minimum.accumulate(ranges.most[::-1])[::-1].copy()
        slots = np.empty_like(least)
        best_slots(self._scores[self._relevant], self._scores[self._others], multiplier, least, most, slots)
        return slots


class _ByGain(_Query):
    """A variable is the level at one of the first places."""

    def __init__(self, grading: Grading, scores: Floats) -> None:
        super().__init__(grading, scores)
        by_level, sizes = np.argsort(self._levels, kind="stable"), grading.sizes
        self._ideal = self._levels[by_level[::-1][: grading.depth]]
        places = np.minimum(np.arange(grading.depth), sizes[:, None] - 1)
        self._items = by_level[(np.cumsum(sizes) - sizes)[:, None] + places]
        below_best = self._scores - self._scores[0]
        deficits = np.cumsum(below_best) - below_best * np.arange(1, len(scores) + 1)
        self._tops = Tops(sizes, self._scores[self._items], deficits[self._items], grading.gains())

    def whole(self) -> Ranges:
        return Ranges(np.zeros_like(self._ideal), np.full_like(self._ideal, self._ideal[0]))

    def swaps(self, variables: Ints) -> tuple[Ints, int, float]:
        so_far = np.cumsum(variables[:, None] == np.arange(len(self._items)), axis=0)
        earlier = so_far[np.arange(len(variables)), variables] - 1
        top, rest = self._items[variables, earlier], np.ones(len(self._levels), bool)
        rest[top] = False
        return *self._drops(np.append(top, np.flatnonzero(rest))), ndcg_loss(self._tops.gains, variables, self._ideal)

    def _best(self, ranges: Ranges, multiplier: float) -> Ints:
        return best_top(self._tops, multiplier, *ranges)


_QUERIES: dict[str, type[_Query]] = {PAIRS: _ByPairs, AP: _ByPrecision, NDCG: _ByGain}


class RankingSearch(Search):
    """An output is written as the way in which its Ψ departs from the true one, so the truth has no terms."""

    def __init__(self, rows: Rows, starts: Ints, gradings: list[Grading]) -> None:
        self.rows, self.truth, self._starts, self._gradings = rows, empty_vectors(len(gradings), 0), starts, gradings

    def swaps(self, example: int, w: Floats, aim: int) -> tuple[Ints, int, list[float]]:
        """Return each item's drop in the most violating output, its swapped pairs, and its loss, value and bound."""
        grading, items = self._gradings[example], np.arange(*self._starts[example : example + 2])
        drops, count, figures = np.zeros_like(items), 0, [0.0, 0.0, 0.0]
        if grading.pairs:
            scores = score_rows(self.rows, items, w, 1).ravel()
            check_scores(scores)
            query = _QUERIES[grading.measure](grading, scores)
            variables, *figures = most_violating(query, aim)
            if variables is not None:
                drops[query.order], count, _ = query.decoded[variables.tobytes()]
        return drops, count, figures

    def find(self, batch: Ints, w: Floats, aim: int) -> Found:
        references, coefficients, figures = [], [], np.empty((3, len(batch)))
        for index, example in enumerate(batch.tolist()):
            drops, _, figures[:, index] = self.swaps(example, w, aim)
            items = np.flatnonzero(drops)
            references.append(row_references(self._starts[example] + items, 0))
            coefficients.append(-drops[items] / self._gradings[example].pairs)
        return Found(from_lists(references, coefficients), *figures)

    def identity(self, aim: int, size: int) -> tuple[object, ...]:
        grades = np.concatenate([grading.grades for grading in self._gradings])
        measures = [(grading.measure, str(grading.depth)) for grading in self._gradings]
        return *self.rows.identity(), self._starts, grades, measures, aim == SLACK, size
