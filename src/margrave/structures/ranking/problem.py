"""`Ranking`."""

from collections.abc import Mapping
from typing import Any

from margrave.parts.problem import structure_of
from margrave.structures.built_in import BuiltIn
from margrave.structures.ranking.structure import RankingStructure


class Ranking(BuiltIn):
    """An order of the items of a query, by a score that is linear in each item's features.

    X is a list with an (items, features) matrix for each query, dense or sparse. Y has a list of grades for each, where
    higher is better. A prediction is a list of scores. There is a weight for each feature. X and Y may
    also be flat, with a row for each item, if `qid` or `group` is given with them; `predict` then needs neither.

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
    column_types
        As for `Multiclass`, where the items are the rows of a table.

    Examples
    --------
    >>> import numpy as np
    >>> from margrave import StructuredSVM
    >>> svm = StructuredSVM(Ranking(), C=10).fit([[[3, 0], [1, 1], [0, 2]]], [[2, 1, 0]])
    >>> np.argsort(svm.predict([[[0, 1], [2, 0], [1, 1]]])[0])[::-1].tolist()
    [1, 2, 0]
    """

    _adjustable = ("k",)

    def __init__(
        self, *, loss_type: str = "pairs", k: int = 10, column_types: str | Mapping[str, str] | None = None
    ) -> None:
        self.loss_type = loss_type
        self.k = k
        self.column_types = column_types

    def loss(self, y_true: Any, y: Any, *, x: Any = None) -> float:
        return structure_of(self).loss(y_true, y)

    def _new_structure(self) -> RankingStructure:
        return RankingStructure(self)
