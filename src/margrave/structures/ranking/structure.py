"""The structure behind `Ranking`."""

import math
import warnings
from itertools import pairwise
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from margrave.decoders.swaps import count_swaps
from margrave.errors import InputError
from margrave.examples import Examples
from margrave.features.columns import column_names, refuse_collections
from margrave.features.encoder import Encoder
from margrave.features.input_list import InputList
from margrave.features.labels import refuse_masked
from margrave.features.matrices import Matrix, as_finite_rows, stack
from margrave.features.statistics import Statistics
from margrave.features.tables.frame import Frame, join_frames
from margrave.metrics.counts import Counts
from margrave.metrics.ranking import AP, MEASURES, NDCG, PAIRS, Grading, trec_scores
from margrave.oracles.search import check_scores
from margrave.parameters import check_choice, check_count
from margrave.rows import Rows, dot_rows, row_references, sum_references
from margrave.runtime.arrays import Floats, Ints
from margrave.structures.built_in import check_features
from margrave.structures.labelled import TakesTables
from margrave.structures.ranking.queries import into_queries, is_flat
from margrave.structures.ranking.search import RankingSearch
from margrave.weights.layout import Block, Table, WeightLayout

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


class _Items(InputList):
    """The rows of a flat X as one query. An item's score does not depend on the rest of its query."""


class RankingStructure(TakesTables):
    """The structure whose parts are ordered pairs of items. A prediction is the items' scores, and needs no search."""

    def check_inputs(self, X: Any) -> InputList:
        return _Items([self.check_input(X)]) if is_flat(X) else super().check_inputs(X)

    def check(self, examples: Examples) -> Examples:
        if is_flat(examples.X):
            raise InputError("X is one matrix; expected a list with a matrix for each query, or its own qid= or group=")
        return super().check(examples)

    def grouped(self, examples: Examples, qid: Any, group: Any) -> Examples:
        refuse_collections(examples.X, examples.Y)
        rows = self._checked_rows(examples.X, "X")
        # A data frame of numbers stays one, so that the names of its columns are kept.
        items = rows if isinstance(rows, Frame) else getattr(examples.X, "iloc", rows)
        return into_queries(examples, items, rows.shape[0], qid, group)

    def columns_of(self, x: Any) -> list[str] | None:
        return column_names(x)

    def check_input(self, x: Any) -> Any:
        return self._checked_rows(x.features if isinstance(x, _Graded) else x, "the query")

    def check_output(self, x: Any, y: Any) -> Floats:
        return _numbers(y, "grade", x.shape[0])

    def each_input(self, examples: Examples) -> list[Any]:
        return list(map(_Graded, examples.X, examples.Y))

    def statistics(self, examples: Examples, previous: Self | None) -> Statistics:
        rows = _as_one_table(examples.X) or Matrix((0, max(x.shape[1] for x in examples.X)))
        features = Encoder.statistics(rows, None, previous.encoder if previous else None)
        return {"features": features, "graded": int(any(self.grading(y).pairs for y in examples.Y))}

    def learn(self, statistics: Statistics, previous: Self | None) -> None:
        self._lay_out(Encoder.fitted(statistics["features"], previous.encoder if previous else None))
        if not statistics["graded"]:
            why = {
                AP: "both a relevant item, with a grade above 0, and another",
                NDCG: "a grade above 0 and a lower one",
            }
            raise InputError(
                f"no query has {why.get(self.problem.loss_type, 'two different grades')}, so there is nothing to learn"
            )

    def state(self) -> dict[str, Any]:
        return self.encoder.state()

    def recall(self, state: dict[str, Any]) -> None:
        self._lay_out(Encoder.restore(state))

    def attributes(self) -> dict[str, Any]:
        return {"n_features_": self.encoder.width} | self.table_attributes()

    def search(self, X: InputList, Y: list[Any] | None = None) -> RankingSearch:
        return RankingSearch(*self._rows(X), X.each(self._searchable, Y) if Y else [])

    def predict(self, X: InputList, w: Floats) -> Any:
        rows, starts = self._rows(X)
        scores = dot_rows(rows, self.checked_weights(w))
        check_scores(scores)
        return scores if isinstance(X, _Items) else [scores[start:end].tolist() for start, end in pairwise(starts)]

    def joint_feature(self, x: Any, y: Any) -> Any:
        ready, (X, (grades,), *_) = self.one_example(x, y.grades if isinstance(y, Swaps) else y)
        grading = self.grading(grades)
        below = np.cumsum(grading.sizes) - grading.sizes
        wins = (2 * below + grading.sizes - len(grades))[grading.levels] / 2 - getattr(y, "drops", 0)
        items = row_references(np.arange(len(grades)), 0)
        return sum_references(ready._rows(X)[0], items, wins / (grading.pairs or 1), ready.layout.size)

    def loss(self, y_true: Any, y: Any) -> float:
        """Return Δ between true grades and an output, which is a list of scores or a `Swaps`."""
        grading = self.grading(_numbers(y_true, "grade"))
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
        grading = self.grading(x.grades)
        order, drops = grading.order(np.array(scores)), np.empty(len(scores), np.int64)
        drops[order], count = count_swaps(grading.levels[order])
        return Swaps(x.grades, drops, count)

    def most_violating(self, x: Any, y_true: Any, w: Floats, aim: int) -> Swaps:
        ready, (X, Y, *_) = self.one_example(x, y_true)
        drops, count, (_, value, bound) = ready.search(X, Y).swaps(0, ready.checked_weights(w), aim)
        self.require_settled(value, bound)
        return Swaps(Y[0], drops, count)

    def score(self, Y: list[Any], predictions: Any, sample_weight: Floats) -> float:
        losses, graded = self._losses_by(self.problem.loss_type, Y, predictions)
        if not (sample_weight * graded).any():
            warnings.warn("the items of every query tie, so any model scores 1", stacklevel=1)
            return 1.0
        return 1.0 - float(np.average(losses, weights=sample_weight * graded))

    def counts(self, Y: list[Any], predictions: Any) -> Counts:
        counts, k = super().counts(Y, predictions), int(self.problem.k)
        for measure in MEASURES:
            losses, graded = self._losses_by(measure, Y, predictions)
            counts |= {(measure, "loss"): float(losses.sum()), (measure, "queries"): int(graded.sum())}
        precision, gain = np.sum(
            [trec_scores(y, np.array(scores), k) for y, scores in zip(Y, predictions, strict=True)], 0
        )
        tied = sum(len(set(y.tolist())) < 2 for y in Y)
        return counts | {"trec_map": float(precision), "trec_ndcg": float(gain), "left_out": tied}

    def metrics(self, counts: Counts) -> dict[str, Any]:
        k, metrics = self.problem.k, super().metrics(counts)
        for measure, name in {NDCG: f"ndcg@{k}", AP: "map", PAIRS: "pair_accuracy"}.items():
            if counts[measure, "queries"]:
                metrics[name] = 1.0 - counts[measure, "loss"] / counts[measure, "queries"]
        trec = {f"trec_ndcg@{k}": counts["trec_ndcg"], "trec_map": counts["trec_map"]}
        return metrics | {"left_out": counts["left_out"]} | {name: trec[name] / counts["examples"] for name in trec}

    def weight_tables(self, w: Floats) -> dict[str, Table]:
        return {"features": Table(self.encoder.names, ["up", "down"], np.column_stack([w, -w]))}

    def grading(self, grades: Floats) -> Grading:
        """Return the grades of a query as the problem's loss sees them."""
        check_choice(self.problem, "loss_type", *MEASURES)
        check_count(self.problem, "k", 1, 2**31)
        return Grading(grades, self.problem.loss_type, int(self.problem.k))

    def _checked_rows(self, x: Any, name: str) -> Any:
        return self.checked_rows(x, lambda rows: as_finite_rows(rows, name, "item"))

    def _searchable(self, x: Any, grades: Floats) -> Grading:
        grading = self.grading(grades)
        levels, depth = len(grading.sizes), grading.depth
        # Past 64 of each the count is far above the limit, and would be slow to work out.
        prefixes = math.comb(levels + depth, min(levels, depth, 64)) if grading.pairs else 0
        if grading.measure == NDCG and prefixes * max(levels, depth) > MAX_STEPS:
            raise InputError(
                f"{levels:,} different grades are too many for the loss NDCG@{self.problem.k}; round the grades, "
                "lower k, or use the loss 'pairs'"
            )
        return grading

    def _lay_out(self, encoder: Encoder) -> None:
        self.grading(np.zeros(0))
        check_features(encoder.width)
        self.encoder = encoder
        self.layout = WeightLayout({"features": Block(encoder.names, ["score"])}, f"{encoder.width:,} features")

    def _rows(self, X: InputList) -> tuple[Rows, Ints]:
        matrix = self.encoder.translate(_as_one_table(X) or stack(X.items, X.place), None)
        return self.encoder.rows(matrix, 1), np.cumsum([0, *(x.shape[0] for x in X)])

    def _losses_by(self, measure: str, Y: list[Any], predictions: Any) -> tuple[Floats, NDArray[np.bool]]:
        """Return each query's loss by one measure, and whether that measure tells any of its items apart."""
        gradings = [Grading(y, measure, int(self.problem.k)) for y in Y]
        losses = [each.loss(each.order(np.array(scores))) for each, scores in zip(gradings, predictions, strict=True)]
        return np.array(losses), np.array([grading.pairs > 0 for grading in gradings])


def _as_one_table(X: InputList) -> Frame | None:
    """Return the items of all the queries as one table, if they are tables."""
    tables = [x for x in X if isinstance(x, Frame)]
    for index in [index for index, x in enumerate(X) if tables and x.shape[0] and not isinstance(x, Frame)][:1]:
        raise InputError(f"{X.place(index)} is all numbers, but other queries are not; give column_types='auto'")
    return join_frames(tables) if tables else None


def _numbers(given: Any, name: str, items: int | None = None) -> Floats:
    refuse_masked(given, f"a {name}")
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
