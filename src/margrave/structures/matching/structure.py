"""`Matching`."""

import copy
from collections import Counter
from itertools import chain
from typing import Any, Self

import numpy as np

from margrave.cuts import Rescaling
from margrave.errors import InputError
from margrave.features.listed import Listed
from margrave.features.matrices import Matrix, lay_out, stack
from margrave.features.statistics import First, Statistics
from margrave.features.vocabulary import Vocabulary
from margrave.oracles.lambda_search import is_settled
from margrave.runtime.arrays import Floats, Ints
from margrave.runtime.threads import in_threads
from margrave.structures.bases.blocked import Itemised, linear_blocks, require_settled
from margrave.structures.bases.gathering import sum_terms
from margrave.structures.bases.metrics import exact_match, overlap
from margrave.structures.bases.structure import Table, check_features, check_switches, check_widening
from margrave.structures.matching.cuts import MatchingOracle, Pairings, best_partners
from margrave.structures.matching.links import Links, Pairing, as_links, as_pairing, reduced, to_links, to_partners


class Matching(Itemised):
    """Links between the items of two sides, with at most one for each item. The sides may differ in size.

    An input is an array of (first side, second side, features), dense or a sparse COO array; or two lists of words,
    which get built-in features for word alignment. An output is a list of links (i, j), counted from 0. Ψ adds up the
    features of the links, and the loss counts those that are missed or false. There is a weight for each feature, and
    then the intercept.

    Parameters
    ----------
    reduce_links
        Whether a true output may give an item several links. Training then takes as many of them as one matching can
        hold. Metrics always count them all.
    intercept
        Whether each link has a bias.

    Attributes
    ----------
    features_
        The names of the built-in features, in the order of the weights; None for arrays.

    Examples
    --------
    >>> from margrave import StructuredSVM
    >>> X, Y = [(["the", "red", "planet"], ["el", "planeta", "rojo"])], [[(0, 0), (1, 2), (2, 1)]]
    >>> StructuredSVM(Matching(), C=10).fit(X, Y).predict(X)
    [[(0, 0), (1, 2), (2, 1)]]
    """

    _adjustable = ("reduce_links",)
    n_features_: int
    _vocabulary: Vocabulary | None = None

    def __init__(self, *, reduce_links: bool = False, intercept: bool = True) -> None:
        self.reduce_links = reduce_links
        self.intercept = intercept

    @property
    def features_(self) -> list[str] | None:
        return self._vocabulary.names if self._vocabulary else None

    def joint_feature(self, x: Any, y: Any) -> Any:
        inputs, Y = self.pairs([x], [y])
        pairings, (partners,) = self._pairings(inputs), self._partners(inputs, Y)
        return sum_terms(pairings.rows, pairings.size, [pairings.terms(0, 0, partners, 1.0)])

    def loss(self, y_true: Any, y: Any) -> float:
        return float(len(set(as_links(y_true)) ^ set(as_links(y))))

    def targets(self, Y: list[Any]) -> list[Any]:
        return list(map(reduced, Y)) if self.reduce_links else Y

    def statistics(self, inputs: Listed, Y: list[Any], previous: Self | None) -> Statistics:
        first = next((x for x in inputs if x.matrix.shape[0]), None)
        return {
            "links": sum(map(len, Y)),
            "words": first and First(first.vocabulary is not None),
            "width": first and First(first.matrix.shape[1]),
            "names": Counter(name for x in inputs if x.vocabulary for name in x.vocabulary.names),
        }

    def fitted_to(self, statistics: Statistics, previous: Self | None) -> Self:
        if not statistics["links"]:
            raise InputError("no example has any link")
        fitted, words = copy.copy(self), statistics["words"].value
        if previous and (previous._vocabulary is not None) != words:
            raise InputError(f"the model being continued is for {'words' if previous._vocabulary else 'arrays'}")
        known = (previous and previous.features_) or []
        fitted._vocabulary = Vocabulary.of(list(dict.fromkeys([*known, *statistics["names"]]))) if words else None
        fitted._adopt(len(fitted.features_ or ()) or statistics["width"].value, None)
        check_widening(fitted.n_features_, previous.n_features_ if previous else 0)
        return fitted

    def oracle(self, inputs: Listed, Y: list[Any], rescaling: Rescaling) -> MatchingOracle:
        return MatchingOracle(self._pairings(inputs), self._partners(inputs, self.targets(Y)), rescaling == "slack")

    def predict(self, inputs: Listed, w: Floats) -> list[Links]:
        pairings, w = self._pairings(inputs), self._check_weights(w)

        def decode(share: Ints) -> list[Any]:
            return [to_links(best_partners(pairings.scores(example, w))) for example in share.tolist()]

        return list(chain.from_iterable(in_threads(decode, np.arange(len(inputs)))))

    def score(self, Y: list[Any], predictions: Any, sample_weight: Floats) -> float:
        return overlap(*sample_weight @ _counts(Y, predictions))["f1"]

    def metrics(self, Y: list[Any], predictions: Any) -> dict[str, Any]:
        links = overlap(*_counts(Y, predictions).sum(axis=0))
        return links | {"error_rate": 1.0 - links["f1"]} | exact_match(self.losses(Y, predictions))

    def weight_tables(self, w: Floats) -> dict[str, Table]:
        return {"features": Table(self._feature_table(w).rows, ["linked", "unlinked"], np.column_stack([w, -w]))}

    def state(self) -> dict[str, Any]:
        return {"features": self.n_features_, "vocabulary": self._vocabulary and self._vocabulary.state()}

    def restore(self, state: dict[str, Any], size: int) -> None:
        self._vocabulary = state["vocabulary"] and Vocabulary.restore(state["vocabulary"], state["features"])
        self._adopt(int(state["features"]), size)

    def _adopt(self, width: int, size: int | None) -> None:
        check_switches(self, "reduce_links", "intercept")
        check_features(width)
        self.n_features_ = width
        self._lay_out(
            linear_blocks(self.features_ or range(width), ["link"], self.intercept), f"{width:,} features", size
        )

    def _input(self, x: Any) -> Pairing:
        return as_pairing(x)

    def _truth(self, x: Pairing, y: Any) -> Links:
        return as_links(y, x.sides)

    def _matrix(self, x: Pairing) -> Matrix:
        """With the model's columns."""
        if not x.matrix.shape[0]:
            return x.matrix
        if (x.vocabulary is None) != (self._vocabulary is None):
            raise InputError(f"the model is for {'two lists of words' if self._vocabulary else 'arrays of features'}")
        if self._vocabulary and x.vocabulary:
            return self._vocabulary.translate(x.matrix, x.vocabulary)
        if x.matrix.shape[1] != self.n_features_:
            raise InputError(f"a pair has {x.matrix.shape[1]} features, but the model has {self.n_features_}")
        return x.matrix

    def _pairings(self, inputs: Listed) -> Pairings:
        self._check_fitted()
        matrix = stack(inputs.each(self._matrix), inputs.place)
        rows = lay_out(matrix, 1, [np.arange(matrix.shape[0])] * self.intercept)
        return Pairings(self._size(), rows, np.array([x.sides for x in inputs], np.int64).reshape(-1, 2))

    def _partners(self, inputs: Listed, Y: list[Any]) -> list[Ints]:
        return inputs.each(lambda x, y: to_partners(y, x.sides[0]), Y)

    def _most_violating(self, x: Any, y_true: Any, w: Floats, rescaling: Rescaling) -> Links:
        partners, found = self.oracle(*self.pairs([x], [y_true]), rescaling).search(0, self._check_weights(w))
        require_settled(is_settled(found.value, found.bound))
        return to_links(partners)


def _counts(Y: list[Any], predictions: Any) -> Ints:
    """For each example: the links that are true and found, those that are true, and those that are found."""
    return np.array([(len(set(y) & set(found)), len(y), len(found)) for y, found in zip(Y, predictions, strict=True)])
