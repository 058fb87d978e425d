"""Rankings: from features to scores, to the pairs swapped, to a cut."""

from abc import abstractmethod
from dataclasses import dataclass

import numpy as np

from margrave.cuts import Cuts, Oracle
from margrave.decoders.interleaving import Tops, best_slots, best_top
from margrave.decoders.swaps import count_swaps
from margrave.oracles.branching import Box, Boxed, Violator, most_violating
from margrave.oracles.lambda_search import Corner
from margrave.rows import Rows, row_references, score_rows
from margrave.runtime.arrays import Floats, Ints
from margrave.structures.bases.gathering import Outcomes, Terms, check_scores, gather_cuts
from margrave.structures.ranking.measures import AP, NDCG, PAIRS, Grading, average_precision_loss, ndcg_loss


class _Query(Boxed):
    """A query's items in the order of their scores. A swapped pair adds its scores' difference over `pairs` to h."""

    def __init__(self, grading: Grading, scores: Floats) -> None:
        self.order = np.argsort(-scores)
        self._scores, self._levels = scores[self.order], grading.levels[self.order]
        self._grading, self._pairs, self.size = grading, grading.pairs, len(scores)

    @abstractmethod
    def swaps(self, choices: Ints) -> tuple[Ints, int, float]:
        """Each item's drop, the number of swapped pairs, and the loss."""

    @abstractmethod
    def _best(self, box: Box, price: float) -> Ints:
        """The choices that maximise the sum over swapped pairs, plus price·loss."""

    def decode(self, box: Box | None, slope: float) -> Corner:
        choices = self._best(box or self.whole(), slope * self._pairs)
        drops, _, loss = self.swaps(choices)
        return Corner(choices, loss, 1.0 - float((drops * self._scores).sum()) / self._pairs, slope)

    def _drops(self, ranking: Ints) -> tuple[Ints, int]:
        drops = np.empty(len(ranking), np.int64)
        drops[ranking], count = count_swaps(self._levels[ranking])
        return drops, count


class _ByPairs(_Query):
    """Any set of pairs may be swapped (Joachims 2006). An item's choice is its reach, as `count_swaps` takes it."""

    def __init__(self, grading: Grading, scores: Floats) -> None:
        super().__init__(grading, scores)
        self.step = 1.0 / self._pairs

    def whole(self) -> Box:
        return Box(np.zeros_like(self._levels), len(self._levels) * (self._levels > 0))

    def swaps(self, choices: Ints) -> tuple[Ints, int, float]:
        drops, count = count_swaps(self._levels, choices)
        return drops, count, count / self._pairs

    def _best(self, box: Box, price: float) -> Ints:
        return np.searchsorted(-self._scores, price / self._pairs - self._scores).clip(*box)


class _ByPrecision(_Query):
    """An irrelevant item's choice is how many relevant ones precede it."""

    def __init__(self, grading: Grading, scores: Floats) -> None:
        super().__init__(grading, scores)
        self._relevant, self._others = np.flatnonzero(self._levels), np.flatnonzero(self._levels == 0)

    def whole(self) -> Box:
        return Box(np.zeros_like(self._others), np.full_like(self._others, len(self._relevant)))

    def swaps(self, choices: Ints) -> tuple[Ints, int, float]:
        ranking = np.insert(self._relevant, choices, self._others)
        return *self._drops(ranking), average_precision_loss(self._levels[ranking])

    def _best(self, box: Box, price: float) -> Ints:
        least, most = np.maximum.accumulate(box.least), np.minimum.accumulate(box.most[::-1])[::-1].copy()
        slots = np.empty_like(least)
        best_slots(self._scores[self._relevant], self._scores[self._others], price, least, most, slots)
        return slots


class _ByGain(_Query):
    """A choice is the level at one of the first places."""

    def __init__(self, grading: Grading, scores: Floats) -> None:
        super().__init__(grading, scores)
        by_level, sizes = np.argsort(self._levels, kind="stable"), grading.sizes
        self._ideal = self._levels[by_level[::-1][: grading.depth]]
        places = np.minimum(np.arange(grading.depth), sizes[:, None] - 1)
        self._items = by_level[(np.cumsum(sizes) - sizes)[:, None] + places]
        below_best = self._scores - self._scores[0]
        deficits = np.cumsum(below_best) - below_best * np.arange(1, len(scores) + 1)
        self._tops = Tops(sizes, self._scores[self._items], deficits[self._items], grading.gains())

    def whole(self) -> Box:
        return Box(np.zeros_like(self._ideal), np.full_like(self._ideal, self._ideal[0]))

    def swaps(self, choices: Ints) -> tuple[Ints, int, float]:
        earlier = (
            np.cumsum(choices[:, None] == np.arange(len(self._items)), axis=0)[np.arange(len(choices)), choices] - 1
        )
        top, rest = self._items[choices, earlier], np.ones(len(self._levels), bool)
        rest[top] = False
        return *self._drops(np.append(top, np.flatnonzero(rest))), ndcg_loss(self._tops.gains, choices, self._ideal)

    def _best(self, box: Box, price: float) -> Ints:
        return best_top(self._tops, price, *box)


_QUERIES: dict[str, type[_Query]] = {PAIRS: _ByPairs, AP: _ByPrecision, NDCG: _ByGain}


@dataclass
class RankingOracle(Oracle):
    """Exact under margin rescaling, and under slack rescaling unless its branches outgrow their budget."""

    size: int
    rows: Rows
    starts: Ints
    gradings: list[Grading]
    slack: bool
    parallel = "threads"

    def __post_init__(self) -> None:
        self.examples = len(self.gradings)

    def search(self, example: int, w: Floats) -> tuple[Ints, int, Violator]:
        """The drop of each item, and the number of swapped pairs, in a query's most violating output."""
        grading, items = self.gradings[example], np.arange(*self.starts[example : example + 2])
        drops, count, found = np.zeros_like(items), 0, Violator(None, 0.0, 0.0, 0.0)
        if grading.pairs:
            scores = score_rows(self.rows, items, w, 1).ravel()
            check_scores(scores)
            query = _QUERIES[grading.measure](grading, scores)
            found = most_violating(query, self.slack)
            if found.choices is not None:
                drops[query.order], count, _ = query.swaps(found.choices)
        return drops, count, found

    def cuts(self, examples: Ints, w: Floats) -> Cuts:
        terms, outcomes = [], np.empty((len(examples), 3))
        for index, example in enumerate(examples):
            drops, _, (_, *outcomes[index]) = self.search(example, w)
            items = np.flatnonzero(drops)
            references = row_references(self.starts[example] + items, 0)
            terms.append(Terms(np.full(len(items), index), references, drops[items] / self.gradings[example].pairs))
        return gather_cuts(self.rows, self.size, terms, Outcomes(*outcomes.T), self.slack)

    def identity(self) -> tuple[object, ...]:
        grades = np.concatenate([grading.grades for grading in self.gradings])
        measures = [(grading.measure, str(grading.depth)) for grading in self.gradings]
        return (*self.rows, self.starts, grades, measures, self.slack, self.size)
