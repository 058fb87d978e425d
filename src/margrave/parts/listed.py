"""The structure of a problem that lists its parts through `parts(x)`."""

import math
import warnings
from collections.abc import Iterator, Sequence
from itertools import product
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from margrave.calibration import Calibration, best_calibration, surprise
from margrave.cuts import Oracle, Rescaling
from margrave.decoders.sum_product import expected_counts
from margrave.errors import InputError
from margrave.examples import Examples
from margrave.features.encoder import Encoder
from margrave.features.matrices import Matrix
from margrave.features.statistics import Same, Statistics, same_width
from margrave.features.vocabulary import FeatureCounts
from margrave.metrics.counts import Counts, count_exact, count_overlap, counted_overlap, exact_match, overlap
from margrave.oracles.oracle import SearchOracle
from margrave.oracles.rescaling import PREDICTION
from margrave.parameters import check_switches
from margrave.parts import alternatives, checks
from margrave.parts.by_constraints import ConstraintSearch
from margrave.parts.by_decoder import DecoderSearch
from margrave.parts.by_hypergraph import HypergraphSearch
from margrave.parts.listing import Kind, Listed, ListedInputs, list_parts
from margrave.parts.numbering import Numbering
from margrave.parts.search import NO_WEIGHTS, ListedSearch
from margrave.parts.structure import PartsStructure, best_outputs
from margrave.parts.table import FALSE, FREE, TRUE, make_table
from margrave.parts.trial_weights import TrialWeights
from margrave.plain.structure import (
    QUICK_SCALES,
    describe_problem,
    quick_sample,
    warn_if_another_problem,
    warn_of_fault,
)
from margrave.problem import defines
from margrave.rows import Rows, no_rows, stack_rows
from margrave.runtime.arrays import Floats
from margrave.sparse_vectors import SparseVectors, from_lists
from margrave.sparse_weights import Weights, check_size
from margrave.structure import Rival
from margrave.vectors import Vector, as_vector
from margrave.weights.layout import INTERCEPT, Block, Table, WeightLayout

DECODERS: dict[str, type[ListedSearch]] = {
    "decode": DecoderSearch,
    "hypergraph": HypergraphSearch,
    "constraints": ConstraintSearch,
}
"""The methods by which a problem may give its decoder, each with the search that uses it."""

_LEAST_KNOWN = 1e-12
"""The least probability that rounding leaves any meaning, once it is found as 1 less another."""

FEATURES = " features"
"""What follows the name of a kind in that of its table of weights, if the kind has features."""


class ListedStructure(PartsStructure):
    """Each kind of part has an encoder and a block of weights, which lie in the order of the kinds."""

    kinds: dict[str, Kind]
    encoders: dict[str, Encoder]
    audits_decoder = True
    """Whether each fit begins by trying the decoder, as it must where that is a user's code."""

    def check_inputs(self, X: Any) -> ListedInputs:
        return (
            X
            if isinstance(X, ListedInputs)
            else list_parts(self.problem.parts, super().check_inputs(X), self.composes_text)
        )

    def with_parts_listed(self, X: Any, Y: Any) -> tuple[Any, Examples]:
        if Y is None:
            return self.problem, Examples(self.check_inputs(X), [])
        examples = self.check(Examples(X, Y))
        return self.problem, examples._replace(Y=self.targets(examples.Y))

    def is_partial(self, x: Any, y: Any) -> bool:
        return defines(self.problem, "hidden_parts")

    def ready_for(self, X: ListedInputs) -> Self:
        if hasattr(self, "layout") or any(listed.vocabulary for listed in X.kinds.values()):
            return super().ready_for(X)
        return self.fitted(self.statistics(Examples(X, []), None), None)  # Numeric features need no training data.

    def statistics(self, examples: Examples, previous: Self | None) -> Statistics:
        kinds = examples.X.kinds
        return {
            "kinds": Same({name: listed.kind for name, listed in kinds.items()}, "the declaration of the parts"),
            "features": {name: _feature_statistics(listed) for name, listed in kinds.items()},
        }

    def learn(self, statistics: Statistics, previous: Self | None) -> None:
        before = previous.encoders if previous else {}
        encoders = {name: Encoder.fitted(each, before.get(name)) for name, each in statistics["features"].items()}
        self.lay_out(statistics["kinds"].value, encoders)

    def state(self) -> dict[str, Any]:
        kinds = {name: {"kind": tuple(kind)} | self.encoders[name].state() for name, kind in self.kinds.items()}
        return describe_problem(self.problem) | {"parts": kinds}

    def recall(self, state: dict[str, Any]) -> None:
        if "parts" not in state:
            raise InputError(f"the model is for a plain Problem, {state['class']!r:.60}, and not for a PartsProblem")
        warn_if_another_problem(state, self.problem)
        self.recall_parts(state["parts"])

    def recall_parts(self, saved: dict[str, Any]) -> None:
        """Settle the kinds and their encoders from a model file. This needs no problem."""
        kinds = {name: Kind(*each["kind"]) for name, each in saved.items()}
        for name, (has_features, labels, intercept) in kinds.items():
            are_axes = all(type(axis) is tuple or (type(axis) is int and axis > 0) for axis in labels)
            if not (type(name) is str and type(has_features) is type(intercept) is bool and are_axes):
                raise ValueError("there is no such kind of part")
        self.lay_out(kinds, {name: Encoder.restore(each) for name, each in saved.items()})

    def search(self, X: ListedInputs, Y: list[Any] | None = None) -> ListedSearch:
        self._check_kinds(X)
        # The parts are numbered in the order of this declaration, which the columns of constraints follow.
        matrices = {name: self._translated(name, X) for name, each in X.kinds.items() if each.kind.has_features}
        self._warn_of_new_features(X, matrices)
        rows = [self._rows(name, matrices[name]) if name in matrices else no_rows() for name in X.kinds]
        listed, shared = list(X.kinds.values()), dict[tuple[Any, ...], Numbering]()
        numberings = [
            shared.get(shapes) or shared.setdefault(shapes, Numbering(dict(zip(X.kinds, shapes, strict=True))))
            for shapes in zip(*(each.shapes for each in listed), strict=True)
        ]
        table = make_table(stack_rows(rows), listed, [self.layout.starts[name] for name in X.kinds])
        search = self.search_type()(self.problem, X.inputs, numberings, table)
        search.trial_weights = TrialWeights(self.problem, self.layout.size, self.layout.sparse_blocks)
        if Y is not None:
            search.take_truth(Y)
        return search

    def search_type(self) -> type[ListedSearch]:
        """Return the class of search that suits the problem's decoder."""
        return next(kind for method, kind in DECODERS.items() if defines(self.problem, method))

    def check_truth(self, examples: Examples, search: ListedSearch) -> None:
        check_switches(self.problem, "nearest_feasible")
        if self.problem.nearest_feasible:
            search.take_nearest_truth()
        if not search.needs_trials:
            checks.refuse_infeasible_truth(search)
        elif self.audits_decoder:
            checks.check_every_example(search)

    def oracle(self, examples: Examples, rescaling: Rescaling) -> Oracle:
        search = self.training_search(examples)
        sample = quick_sample(len(examples.Y))
        is_tried = self.audits_decoder and search.needs_trials
        if is_tried and (fault := checks.audit(search, sample, QUICK_SCALES, 0)):
            warn_of_fault(fault)
            search.why_uncertified, search.heuristic = fault, False
        return SearchOracle(search, self.layout.size, rescaling, sparse_blocks=self.layout.sparse_blocks)

    def audit(self, examples: Examples, scales: list[float], seed: int) -> str | None:
        return checks.audit(self.training_search(examples), np.arange(len(examples.Y)), scales, seed)

    def outputs_of(self, X: ListedInputs, parts: SparseVectors) -> list[Any]:
        search = self.search(X)
        return [search.output_of(example, parts.repeated(example)) for example in range(len(X))]

    def predict(self, X: ListedInputs, w: Weights) -> list[Any]:
        if not len(X):
            return []
        search = self.search(X)
        parts = best_outputs(search, len(X), self.checked_weights(w)).parts
        each = _each_scored(search, NO_WEIGHTS)
        return [
            checks.checked_output(search, example, parts.indices_of(example), has_cost) for example, _, has_cost in each
        ]

    def predicted_counts(self, X: ListedInputs, w: Weights) -> list[dict[str, Floats]]:
        """Return how often the prediction for each input has each part, as an array for each kind."""
        search = self.search(X)
        parts = best_outputs(search, len(X), self.checked_weights(w)).parts
        return [
            numbering.arrays(np.bincount(parts.repeated(example), minlength=numbering.size).astype(np.float64))
            for example, numbering in enumerate(search.numberings)
        ]

    def k_best(self, X: ListedInputs, w: Weights, k: int) -> list[list[tuple[Any, float]]]:
        if not len(X):
            return []
        search = self.search(X)
        return [
            [
                (checks.checked_output(search, example, parts, has_cost), float(scores[parts].sum()))
                for parts in alternatives.k_best(search, example, scores, has_cost, k)
            ]
            for example, scores, has_cost in _each_scored(search, self.checked_weights(w))
        ]

    def max_marginals(self, X: ListedInputs, w: Weights) -> list[Any]:
        if not len(X):
            return []
        search = self.search(X)
        return [
            search.numberings[example].arrays(alternatives.max_marginals(search, example, scores, has_cost))
            for example, scores, has_cost in _each_scored(search, self.checked_weights(w))
        ]

    def rivals(self, X: ListedInputs, w: Weights) -> Iterator[Rival]:
        search, w = self.search(X), self.checked_weights(w)
        ((_, scores, has_cost),), best = _each_scored(search, w), best_outputs(search, 1, w).parts.repeated(0)
        own = self.features_of(search, from_lists([best]))
        for part in np.sort(best[has_cost[best]]).tolist():
            kind, indices = search.numberings[0].locate(part)
            if (other := alternatives.best_without(search, 0, scores, part)) is None:
                yield Rival((kind, indices), None, None)
                continue
            difference = as_vector(own - self.features_of(search, from_lists([other])))
            yield Rival((kind, indices), checks.checked_output(search, 0, other, has_cost), difference)

    def weight_name(self, block: str, row: Any, column: Any) -> str:
        kind = block if block in self.kinds else block.removesuffix(INTERCEPT)
        if self.kinds[kind].has_features or kind != block:
            return f"{kind}: {row}"
        return f"{kind}: {row}" + f", {column}" * (len(self.kinds[kind].axes) > 1)

    def calibration(self, examples: Examples, w: Weights) -> Calibration:
        search = self._summing_search(examples.X, examples.Y)
        scored = search.each_scored(self.checked_weights(w))
        each = [(search.graph(example), own.scores, own.status) for example, own in scored]

        def misfit(calibration: Calibration) -> float:
            total = 0.0
            for graph, scores, status in each:
                counts = expected_counts(graph, calibration.scale * scores)
                right = np.append(counts[status == TRUE], 1.0 - counts[status == FALSE])
                total += surprise(np.log(np.maximum(right, _LEAST_KNOWN)))
            return total

        return best_calibration(misfit)

    def probabilities(self, X: ListedInputs, w: Weights, calibration: Calibration) -> list[Any]:
        if not len(X):
            return []
        search, found = self._summing_search(X), []
        search.find(
            np.arange(len(X)), w := self.checked_weights(w), PREDICTION
        )  # This refuses an input with no output.
        for example, scores, has_cost in _each_scored(search, w):
            counts = expected_counts(search.graph(example), calibration.scale * scores)
            found.append(search.numberings[example].arrays(np.where(has_cost, np.minimum(counts, 1.0), counts)))
        return found

    def assess(self, examples: Examples, w: Weights) -> Any:
        """Return a row for each example: its loss, and how many parts with a cost are right, true and predicted."""
        search = self.search(examples.X, examples.Y)
        return _compare(search, best_outputs(search, len(examples.Y), self.checked_weights(w)).parts)

    def loss(self, x: Any, y_true: Any, y: Any) -> float:
        """Return Δ between two outputs for one input."""
        ready, (X, Y, *_) = self.one_example(x, y_true)
        search = ready.search(X, Y)
        return float(_compare(search, from_lists([search.parts_of(0, y)[0]]))[0, 0])

    def losses(self, Y: list[Any], predictions: Any) -> Floats:
        return predictions[:, 0]

    def counts(self, Y: list[Any], predictions: Any) -> Counts:
        rows = self.overlaps(Y, predictions)
        return super().counts(Y, predictions) | count_overlap(rows) | count_exact(np.ptp(rows, axis=1))

    def overlaps(self, Y: list[Any], predictions: Any) -> Any:
        """Return a row for each example: how many parts with a cost are right, true and predicted."""
        return predictions[:, 1:]

    def metrics(self, counts: Counts) -> dict[str, Any]:
        return super().metrics(counts) | overlap(*counted_overlap(counts)) | exact_match(counts)

    def weight_tables(self, w: Weights) -> dict[str, Table]:
        return {
            name + (FEATURES if kind.has_features else " weights"): self.layout.stacked(w, name, name + INTERCEPT)
            for name, kind in self.kinds.items()
        }

    def lay_out(self, kinds: dict[str, Kind], encoders: dict[str, Encoder]) -> None:
        """Take the kinds and their encoders, and make the layout for them."""
        self.kinds, self.encoders, blocks = kinds, encoders, {}
        for name, kind in kinds.items():
            check_size(math.prod(kind.shape), f"the labels of the parts {name!r:.60}")
            if kind.has_features:
                blocks[name] = Block(encoders[name].names, _combinations(kind.axes))
            else:
                blocks[name] = Block(kind.axes[0], _combinations(kind.axes[1:]))
            blocks[name + INTERCEPT] = Block([INTERCEPT] * kind.intercept, blocks[name].columns)
        self.layout = WeightLayout(blocks, "the features and labels of the parts", may_be_sparse=True)
        if not self.layout.size:
            raise InputError("the data has no features")

    def _summing_search(self, X: ListedInputs, Y: list[Any] | None = None) -> HypergraphSearch:
        if not isinstance(search := self.search(X, Y), HypergraphSearch):
            raise self._lacks("probabilities, which need a hypergraph to sum over; see predict_max_marginals")
        return search

    def _check_kinds(self, X: ListedInputs) -> None:
        """Refuse kinds of parts that the problem no longer declares as it did in training."""
        if X.kinds.keys() != self.kinds.keys():
            raise InputError(
                f"parts(x) has the kinds {list(X.kinds)!r:.200}, but the model has {list(self.kinds)!r:.200}"
            )
        for name, kind in self.kinds.items():
            if X.kinds[name].kind != kind:
                raise InputError(
                    f"the parts {name!r:.60} have {X.kinds[name].kind}, but those of the model have {kind}"
                )

    def _translated(self, name: str, X: ListedInputs) -> Matrix:
        listed, encoder = X.kinds[name], self.encoders[name]
        try:
            if encoder.vocabulary and not listed.vocabulary and listed.matrix.shape[1]:
                raise InputError("the features are numbers, but the model was trained on strings")
            return encoder.translate(listed.matrix, listed.vocabulary)
        except InputError as error:
            raise InputError(f"the parts {name!r:.60}: {error}") from None

    def _warn_of_new_features(self, X: ListedInputs, matrices: dict[str, Matrix]) -> None:
        """Warn of a kind with no known feature. A few features may well be new, if another kind has known ones."""
        none_known = not any(matrix.size for matrix in matrices.values())
        for name, matrix in matrices.items():
            given, vocabulary = X.kinds[name].matrix, self.encoders[name].vocabulary
            is_new = given.size and not matrix.size and (none_known or given.shape[1] >= 10)
            if is_new and not (vocabulary and len(vocabulary.unused())):
                warnings.warn(f"the parts {name!r:.60} have no feature that the model knows", stacklevel=1)

    def _rows(self, name: str, matrix: Matrix) -> Rows:
        kind = self.kinds[name]
        indicators = [np.arange(matrix.shape[0])] * kind.intercept
        return self.encoders[name].rows(matrix, math.prod(kind.shape), indicators, self.layout.starts[name])


def saved_weight_tables(state: dict[str, Any], w: Vector) -> dict[str, Table]:
    """Return the weights of a saved model by name, without the code of its problem."""
    structure = ListedStructure(None)
    structure.recall_parts(state["parts"])
    return structure.weight_tables(structure.checked_weights(w.as_scipy()))


def _feature_statistics(listed: Listed) -> Statistics:
    """Return what `Encoder.fitted` takes. Every name that was given has weights, in the order of first mention."""
    names = listed.vocabulary
    strings = names and FeatureCounts(names, np.ones(names.width, np.int64))
    return {"strings": strings, "width": None if names else same_width(listed.matrix.shape[1]), "sample": None}


def _combinations(axes: list[Sequence[Any]]) -> Sequence[Any]:
    """Return a name for each combination of labels."""
    return ["weight"] if not axes else axes[0] if len(axes) == 1 else list(product(*axes))


def _each_scored(search: ListedSearch, w: Weights) -> Iterator[tuple[int, Floats, NDArray[np.bool]]]:
    """Yield each example's number, the scores of its parts, and which of them have a cost."""
    return ((example, scored.scores, scored.status != FREE) for example, scored in search.each_scored(w))


def _compare(search: ListedSearch, found: SparseVectors) -> Floats:
    """Return the rows of `ListedStructure.assess` for an output of each example."""
    rows, count_loss = np.empty((len(search.inputs), 4)), getattr(search, "count_loss", None)
    for batch, scored in search.scored_groups(np.arange(len(rows)), NO_WEIGHTS):
        for index, example in enumerate(batch.tolist()):
            parts, own = found.indices_of(example), scored.own(index)
            gains, status = scored.gains[own].copy(), scored.status[own]
            false, gains[parts] = np.maximum(gains[parts], 0.0).sum(), 0.0
            missed, true = -np.minimum(gains, 0.0).sum(), scored.totals[index]
            loss = (
                count_loss(np.int64(missed), np.int64(false), int(true["true_amount"]))
                if count_loss
                else missed + false
            )
            rows[example] = (
                loss,
                np.count_nonzero(status[parts] == TRUE),
                true["true_parts"],
                np.count_nonzero(status[parts]),
            )
    return rows
