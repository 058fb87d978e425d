"""`Ranking`."""

import copy
import math
import warnings
from itertools import pairwise
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse

from margrave.cuts import Rescaling
from margrave.decoders.swaps import count_swaps
from margrave.errors import InputError
from margrave.features.columns import column_names
from margrave.features.listed import Listed
from margrave.features.matrices import Matrix, as_finite_rows, lay_out, stack
from margrave.features.statistics import Statistics, same_width, value_of
from margrave.oracles.lambda_search import is_settled
from margrave.rows import Rows, dot_rows, row_references, sum_references
from margrave.runtime.arrays import Floats, Ints
from margrave.structures.bases.blocked import Itemised, require_settled
from margrave.structures.bases.gathering import check_scores
from margrave.structures.bases.structure import (
    Table,
    check_choice,
    check_count,
    check_features,
    check_widening,
    check_width,
)
from margrave.structures.ranking.cuts import RankingOracle
from margrave.structures.ranking.measures import AP, MEASURES, NDCG, PAIRS, Grading

MAX_STEPS = 2**22
"""The most ways to begin a ranking that the search for NDCG takes, times the grades or the places if those are more."""


class Swaps(NamedTuple):
    """An output, as the way in which it departs from `grades`.

    It has `swapped` pairs the wrong way round. `drops` has, for each item, how many lower items are put above it, less
    how many higher items it is put above.
    """

    grades: Floats
    drops: Ints
    swapped: int


class _Graded(NamedTuple):
    """A query whose `argmax` is to be compared with outputs that depart from these grades."""

    features: Any
    grades: Floats


class Ranking(Itemised):
    """An order of the items of a query, by a score that is linear in each item's features.

    X is a list with an (items, features) matrix for each query, dense or sparse. Y has a list of grades for each, where
    higher is better. A prediction is a list of scores. There is a weight for each feature.

    Ψ is the mean of ±(x_i − x_j) / 2 over the pairs of items whose true grades differ, with + where i is put above j.
    So an output's Ψ depends on the grades, and the loss-augmented methods return a named tuple that carries them:
    (grades, drops, swapped). Given plain numbers, `joint_feature` takes them for true grades.

    A query whose items all tie adds nothing to training, and is left out of the metrics. Items whose scores tie count
    as wrongly ordered.

    Parameters
    ----------
    loss_type
        "pairs" is the share of those pairs that are swapped. "map" is 1 − the average precision, where a grade above 0
        is relevant. "ndcg" is 1 − NDCG@k, with the gain 2^grade − 1.
    k
        How many places NDCG counts, as a loss and as a metric.

    Examples
    --------
    >>> from margrave import StructuredSVM
    >>> svm = StructuredSVM(Ranking(), C=10).fit([[[3, 0], [1, 1], [0, 2]]], [[2, 1, 0]])
    >>> np.argsort(svm.predict([[[0, 1], [2, 0], [1, 1]]])[0])[::-1].tolist()
    [1, 2, 0]
    """

    _adjustable = ("k",)
    n_features_: int

    def __init__(self, *, loss_type: str = "pairs", k: int = 10) -> None:
        self.loss_type = loss_type
        self.k = k

    def joint_feature(self, x: Any, y: Any) -> Any:
        inputs, (grades,) = self.pairs([x], [y.grades if isinstance(y, Swaps) else y])
        grading = self._grading(grades)
        below = np.cumsum(grading.sizes) - grading.sizes
        wins = (2 * below + grading.sizes - len(grades))[grading.levels] / 2 - getattr(y, "drops", 0)
        parts = row_references(np.arange(len(grades)), 0)
        return sum_references(self._rows(inputs)[0], parts, wins / (grading.pairs or 1), self._size())

    def loss(self, y_true: Any, y: Any) -> float:
        grading = self._grading(_numbers(y_true, "grade"))
        if not isinstance(y, Swaps):
            return grading.loss(grading.order(_numbers(y, "score", len(grading.grades))))
        if grading.measure == PAIRS:
            return y.swapped / (grading.pairs or 1)
        ideal = np.lexsort((y.drops, -grading.levels))
        return grading.loss(ideal[np.argsort(np.arange(len(ideal)) + y.drops[ideal])])

    def argmax(self, x: Any, w: Floats) -> Any:
        scores = super().argmax(x, w)
        if not isinstance(x, _Graded):
            return scores
        grading = self._grading(x.grades)
        order, drops = grading.order(np.array(scores)), np.empty(len(scores), np.int64)
        drops[order], count = count_swaps(grading.levels[order])
        return Swaps(x.grades, drops, count)

    def inputs(self, X: Any) -> Listed:
        if sparse.issparse(X) or getattr(X, "ndim", None) == 2:
            raise InputError("X is one matrix; expected a list with a matrix for each query")
        return super().inputs(X)

    def split(self, inputs: Listed, Y: list[Any]) -> list[Any]:
        return list(map(_Graded, inputs, Y))

    def statistics(self, inputs: Listed, Y: list[Any], previous: Self | None) -> Statistics:
        graded = any(self._grading(y).pairs for y in Y)
        return {"width": same_width(max(x.shape[1] for x in inputs)), "graded": int(graded)}

    def fitted_to(self, statistics: Statistics, previous: Self | None) -> Self:
        fitted = copy.copy(self)
        fitted._adopt(value_of(statistics["width"], 0), None)
        check_widening(fitted.n_features_, previous.n_features_ if previous else 0)
        if not statistics["graded"]:
            why = {
                AP: "both a relevant item, with a grade above 0, and another",
                NDCG: "a grade above 0 and a lower one",
            }
            raise InputError(
                f"no query has {why.get(self.loss_type, 'two different grades')}, so there is nothing to learn"
            )
        return fitted

    def oracle(self, inputs: Listed, Y: list[Any], rescaling: Rescaling) -> RankingOracle:
        rows, starts = self._rows(inputs)
        return RankingOracle(self._size(), rows, starts, inputs.each(self._searchable, Y), rescaling == "slack")

    def predict(self, inputs: Listed, w: Floats) -> list[list[float]]:
        rows, starts = self._rows(inputs)
        scores = dot_rows(rows, self._check_weights(w))
        check_scores(scores)
        return [scores[start:end].tolist() for start, end in pairwise(starts)]

    def score(self, Y: list[Any], predictions: Any, sample_weight: Floats) -> float:
        loss = self._mean_loss(self.loss_type, Y, predictions, sample_weight)
        if loss is None:
            warnings.warn("the items of every query tie, so any model scores 1", stacklevel=1)
        return 1.0 - (loss or 0.0)

    def metrics(self, Y: list[Any], predictions: Any) -> dict[str, Any]:
        names = {NDCG: f"ndcg@{self.k}", AP: "map", PAIRS: "pair_accuracy"}
        losses = {name: self._mean_loss(measure, Y, predictions, np.ones(len(Y))) for measure, name in names.items()}
        tied = sum(len(set(y.tolist())) < 2 for y in Y)
        return {name: 1.0 - loss for name, loss in losses.items() if loss is not None} | {"left_out": tied}

    def weight_tables(self, w: Floats) -> dict[str, Table]:
        return {"features": Table(range(self.n_features_), ["up", "down"], np.column_stack([w, -w]))}

    def state(self) -> dict[str, Any]:
        return {"features": self.n_features_}

    def restore(self, state: dict[str, Any], size: int) -> None:
        self._adopt(int(state["features"]), size)

    def _adopt(self, width: int, size: int | None) -> None:
        self._grading(np.zeros(0))
        check_features(width)
        self.n_features_ = width
        self._lay_out({"features": (range(width), ["score"])}, f"{width:,} features", size)

    def _columns(self, x: Any) -> list[str] | None:
        return column_names(x)

    def _input(self, x: Any) -> Any:
        return as_finite_rows(x.features if isinstance(x, _Graded) else x, "the query", "item")

    def _truth(self, x: Any, y: Any) -> Floats:
        return _numbers(y, "grade", x.shape[0])

    def _grading(self, grades: Floats) -> Grading:
        check_choice(self, "loss_type", *MEASURES)
        check_count(self, "k", 1, 2**31)
        return Grading(grades, self.loss_type, int(self.k))

    def _searchable(self, x: Any, grades: Floats) -> Grading:
        grading = self._grading(grades)
        levels, depth = len(grading.sizes), grading.depth
        # Past 64 of each the count is far above the limit, and would be slow to work out.
        prefixes = math.comb(levels + depth, min(levels, depth, 64)) if grading.pairs else 0
        if grading.measure == NDCG and prefixes * max(levels, depth) > MAX_STEPS:
            raise InputError(
                f"{levels:,} different grades are too many for the loss NDCG@{self.k}; round the grades, lower k, "
                "or use the loss 'pairs'"
            )
        return grading

    def _rows(self, inputs: Listed) -> tuple[Rows, Ints]:
        self._check_fitted()
        matrix: Matrix = stack(inputs.items, inputs.place)
        check_width(matrix, self.n_features_)
        return lay_out(matrix, 1, []), np.cumsum([0, *(x.shape[0] for x in inputs)])

    def _mean_loss(self, measure: str, Y: list[Any], predictions: Any, weights: Floats) -> float | None:
        """Over the queries whose items differ by that measure, if there are any."""
        gradings = [Grading(y, measure, int(self.k)) for y in Y]
        weights = weights * [grading.pairs > 0 for grading in gradings]
        losses = [each.loss(each.order(np.array(scores))) for each, scores in zip(gradings, predictions, strict=True)]
        return float(np.average(losses, weights=weights)) if weights.any() else None

    def _most_violating(self, x: Any, y_true: Any, w: Floats, rescaling: Rescaling) -> Swaps:
        inputs, Y = self.pairs([x], [y_true])
        drops, count, found = self.oracle(inputs, Y, rescaling).search(0, self._check_weights(w))
        require_settled(is_settled(found.value, found.bound))
        return Swaps(Y[0], drops, count)


def _numbers(given: Any, name: str, items: int | None = None) -> Floats:
    try:
        numbers = np.asarray(given)
        if numbers.ndim != 1 or numbers.dtype.kind not in "biufO":
            raise ValueError
        numbers = numbers.astype(np.float64, copy=False)
    except (ValueError, TypeError):
        raise InputError(f"found {given!r:.60}; expected a list with a number for each item's {name}") from None
    if items not in (None, len(numbers)):
        raise InputError(f"there are {items} items but {len(numbers)} {name}s")
    for item in np.flatnonzero(~np.isfinite(numbers))[:1]:
        raise InputError(f"the {name} of item {item} is {numbers[item]}")
    return numbers
