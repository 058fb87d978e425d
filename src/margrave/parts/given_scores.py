"""Searching under scores of the parts that come from outside, such as from a neural network.

Such scores are the weights of a linear model in which every part has a feature of its own. So the searches, the checks
and the oracle are those of an ordinary fit.
"""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np

from margrave.cuts import Cuts, Rescaling, join_cuts
from margrave.errors import InputError
from margrave.examples import Examples
from margrave.features.encoder import Encoder
from margrave.features.matrices import Matrix
from margrave.oracles.oracle import SearchOracle
from margrave.parts.checks import refuse_infeasible_truth
from margrave.parts.listed import ListedStructure
from margrave.parts.listing import Listed, ListedInputs
from margrave.parts.numbering import Shape
from margrave.parts.problem import PartsProblem, structure_of
from margrave.parts.search import ListedSearch
from margrave.rows import split_references
from margrave.runtime.arrays import Floats
from margrave.runtime.threads import in_threads


class GivenScores:
    """Some inputs of a problem, with their true outputs unless Y is None.

    Their scores are one vector: kind after kind, within a kind input after input, and then as `numpy.ravel` has them.
    """

    shapes: dict[str, list[Shape]]
    """For each kind, the shape of its parts for each input."""

    def __init__(self, problem: Any, X: Any, Y: Any) -> None:
        if not isinstance(problem, PartsProblem):
            raise InputError(f"problem is {problem!r:.60}; expected an instance of a PartsProblem")
        problem, (given, Y, *_) = structure_of(problem).with_parts_listed(X, Y)
        self.shapes, self.count = {name: listed.shapes for name, listed in given.kinds.items()}, len(given)
        spare = not any(listed.starts[-1] for listed in given.kinds.values())  # A model needs at least one weight.
        kinds = {name: _with_own_features(listed, spare) for name, listed in given.kinds.items()}
        self._examples, self._structure = Examples(replace(given, kinds=kinds), Y), _ScoredStructure(problem)
        if kinds:
            encoders = {name: Encoder(listed.matrix.shape[1]) for name, listed in kinds.items()}
            self._structure.lay_out({name: listed.kind for name, listed in kinds.items()}, encoders)

    def predict(self, scores: Floats) -> list[Any]:
        """Return the output with the best score for each input."""
        return self._structure.predict(self._examples.X, self._as_weights(scores)) if self.count else []

    def cuts(self, scores: Floats, rescaling: Rescaling) -> Cuts:
        """Return the cut of each example's most violating output. Its references are places in `scores`."""
        search, everyone, w = (
            self._structure.training_search(self._examples),
            np.arange(self.count),
            self._as_weights(scores),
        )
        oracle = SearchOracle(search, len(w), rescaling)
        oracle.complete(w)
        if oracle.parallel == "threads":
            cuts = join_cuts(in_threads(lambda share: oracle.cuts(share, w), everyone, oracle.efforts))
        else:
            cuts = oracle.cuts(everyone, w)
        if oracle.why_uncertified and not oracle.heuristic:
            warnings.warn(f"the loss may be too low: {oracle.why_uncertified}", stacklevel=1)
        rows, places = split_references(cuts.references[: cuts.starts[-1]])
        return cuts._replace(references=places.astype(np.int64) + np.append(search.rows.positions, 0)[rows])

    def _as_weights(self, scores: Floats) -> Floats:
        return scores if len(scores) else np.zeros(self._structure.layout.size)


class _ScoredStructure(ListedStructure):
    """A structure for one batch, which does not try its decoder at random weights, but checks the true outputs."""

    audits_decoder = False

    def search(self, X: ListedInputs, Y: list[Any] | None = None) -> ListedSearch:
        search = super().search(X, Y)
        search.trial_weights = search.trial_weights._replace(problem=PartsProblem())  # Scores have no fixed signs.
        return search

    def check_truth(self, examples: Examples, search: ListedSearch) -> None:
        super().check_truth(examples, search)
        if search.needs_trials and not (search.heuristic or self.problem.nearest_feasible):
            refuse_infeasible_truth(search)


def _with_own_features(listed: Listed, spare: int) -> Listed:
    """Return the same parts, with a feature for each row that no other row has, and so many features to spare."""
    count, kind = int(listed.starts[-1]), listed.kind._replace(has_features=True, intercept=False)
    matrix = Matrix((np.ones(count), np.arange(count), np.arange(count + 1)), shape=(count, count + spare))
    return listed._replace(kind=kind, matrix=matrix, vocabulary=None)
