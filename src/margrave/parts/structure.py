"""All that follows once a structure can lay out its weights and search among its parts."""

import copy
from abc import abstractmethod
from collections.abc import Iterable, Iterator
from typing import Any, Self

import numpy as np

from margrave.cuts import Oracle, Rescaling
from margrave.errors import InputError
from margrave.examples import Examples
from margrave.features.columns import check_columns
from margrave.features.encoder import FeatureNames
from margrave.features.input_list import InputList
from margrave.features.statistics import Statistics
from margrave.features.vocabulary import only_used
from margrave.oracles.oracle import SearchOracle
from margrave.oracles.rescaling import PREDICTION, is_settled
from margrave.oracles.search import Found, Search, join_found
from margrave.plain.audit import audit
from margrave.rows import sum_references
from margrave.runtime.arrays import Ints, batches
from margrave.runtime.threads import in_threads
from margrave.sparse_vectors import SparseVectors
from margrave.sparse_weights import Weights, smaller_form
from margrave.structure import Rival, Structure
from margrave.vectors import Vector, as_vector, no_weights
from margrave.weights.layout import WeightLayout
from margrave.weights.settings import Blocks

_ONLY = np.zeros(1, np.int64)
_BATCH = 256


class PartsStructure(Structure):
    """The structure behind a `PartsProblem`. It joins an input encoder, a weight layout, the parts and a decoder.

    `ListedStructure` implements it from the problem's public methods. A built-in structure that scores and decodes its
    parts in a quicker way implements the abstract methods itself. By default, inputs are checked one at a time.
    """

    layout: WeightLayout

    @property
    def remark(self) -> str:
        """A sentence for the report, beside any that the search has."""
        return ""

    @abstractmethod
    def learn(self, statistics: Statistics, previous: Self | None) -> None:
        """Settle the labels, the encoder and the `layout` of a new structure, from the training data's statistics."""

    @abstractmethod
    def recall(self, state: dict[str, Any]) -> None:
        """Settle the same from what `state` returned, and raise ValueError if that is damaged."""

    @abstractmethod
    def search(self, X: Any, Y: list[Any] | None = None) -> Search:
        """Encode some inputs, and the parts of their true outputs if those are given."""

    def outputs_of(self, X: Any, parts: SparseVectors) -> Any:
        """Return the output for each input that has these parts. `predict` and `most_violating` need this."""
        raise self._lacks("outputs from their parts")

    def with_parts_listed(self, X: Any, Y: Any) -> tuple[Any, Examples]:
        """Return a problem whose public methods list the parts, with `ListedInputs` and, unless Y is None, targets."""
        raise InputError(
            f"{type(self.problem).__name__} does not list its parts, so they cannot be given scores; use ChainHinge or "
            "dependency_hinge, or write the structure as a PartsProblem"
        )

    def attributes(self) -> dict[str, Any]:
        """Return the public attributes that the fitted problem has."""
        return {}

    def check_input(self, x: Any) -> Any:
        """Check one input, and return it in a form that passes this check too."""
        return x

    def check_output(self, x: Any, y: Any) -> Any:
        """Check the true output of a checked input, and return it in a form that passes this check too."""
        return y

    def check_truth(self, examples: Examples, search: Any) -> None:
        """Refuse true outputs that the search cannot produce."""

    def columns_of(self, x: Any) -> list[str] | None:
        """Return the names of one input's features, if it holds data frames."""
        return None

    def is_partial(self, x: Any, y: Any) -> bool:
        """Return whether an output leaves some of its parts hidden."""
        return False

    def batch_of(self, x: Any) -> Any:
        """Return an X that holds one input."""
        return [x]

    def each_input(self, examples: Examples) -> list[Any]:
        """Return each input as the problem's own methods take it."""
        return list(examples.X)

    def ready_for(self, X: Any) -> Self:
        """Return a structure that can encode X. That is this one, once it is fitted."""
        if not hasattr(self, "layout"):
            raise InputError(
                f"this {type(self.problem).__name__} is not fitted; use the copy in the estimator's problem_"
            )
        return self

    def readable(self, w: Vector) -> Weights:
        return smaller_form(w.without_zeros(), self.layout.sparse_blocks)

    def checked_weights(self, w: Any) -> Any:
        return self.layout.checked(w)

    def input_width(self) -> int | None:
        return None if getattr(self, "vocabulary", None) else self.attributes().get("n_features_")

    def columns(self, X: Any) -> list[str] | None:
        return self.columns_of(X[0]) if isinstance(X, list | tuple) and X else None

    def check_inputs(self, X: Any) -> Any:
        given, names = InputList.of(X), self.columns(X)
        for index, x in enumerate(given if names else []):
            check_columns(self.columns_of(x), names, given.place(index), given.place(0))
        return given.with_items(given.each(self.check_input))

    def check(self, examples: Examples) -> Examples:
        X, Y, *_ = examples = super().check(examples)
        return examples._replace(Y=X.each(self.check_output, Y)) if hasattr(X, "each") else examples

    def fitted(self, statistics: Statistics, previous: Self | None) -> Self:
        fitted = type(self)(self.problem.__sklearn_clone__())
        fitted.composes_text = self.composes_text
        fitted.learn(statistics, previous)
        return fitted._attached()

    def restore(self, state: dict[str, Any], size: int) -> Self:
        restored = type(self)(self.problem.__sklearn_clone__())
        restored.recall(state)
        if size != restored.layout.size:
            raise ValueError(f"there are {size} weights, but the labels and features need {restored.layout.size}")
        return restored._attached()

    def state_of_used(self, used: Ints) -> dict[str, Any]:
        replacements = {}
        for name, (rows, _) in self.layout.blocks.items():
            if isinstance(rows, FeatureNames):
                names = rows.vocabulary.names
                replacements[id(names)] = only_used(names, self.layout.rows_in_use(name, used))
        return copy.deepcopy(self.state(), replacements)  # This finds each list, wherever a structure keeps it.

    def weight_blocks(self) -> Blocks:
        return self.layout.places()

    def carry_over(self, previous: Self, w: Vector, size: int) -> Vector:
        return self.layout.carry_over(previous.layout, w)

    def oracle(self, examples: Examples, rescaling: Rescaling) -> Oracle:
        return SearchOracle(
            self.training_search(examples), self.layout.size, rescaling, self.remark, self.layout.sparse_blocks
        )

    def training_search(self, examples: Examples) -> Any:
        """Return the search that aims at the targets of some examples."""
        search = self.search(examples.X, self.targets(examples.Y))
        self.check_truth(examples, search)
        return search

    def audit(self, examples: Examples, scales: list[float], seed: int) -> str | None:
        return audit(
            self.problem, self.each_input(examples), self.targets(examples.Y), range(len(examples.Y)), scales, seed
        )

    def predict(self, X: Any, w: Any) -> Any:
        return self.outputs_of(X, best_outputs(self.search(X), len(X), self.checked_weights(w)).parts)

    def joint_feature(self, x: Any, y: Any) -> Any:
        """Return Ψ(x, y) as a sparse vector."""
        ready, (X, Y, *_) = self.one_example(x, y)
        search = ready.search(X, Y)
        if search.latent:
            raise InputError(f"the output {y!r:.60} is partly hidden, so it has no joint feature")
        return ready.features_of(search, search.truth)

    def features_of(self, search: Search, parts: SparseVectors) -> Any:
        """Return Ψ of some parts of a search's first input, as a sparse vector."""
        starts, references, coefficients = search.terms(_ONLY, parts)
        return sum_references(search.rows, references[: starts[1]], coefficients[: starts[1]], self.layout.size)

    def compared(self, X: Any, best: Any, others: Iterable[tuple[Any, Any]]) -> Iterator[Rival]:
        """Yield the rivals of the `best` output for one input, from pairs of a part and another output or None."""

        def features(y: Any) -> Any:
            search = self.search(X, self.check(Examples(X, [y])).Y)
            return self.features_of(search, search.truth)

        own = features(best)
        for part, other in others:
            yield Rival(part, other, None if other is None else as_vector(own - features(other)))

    def weight_name(self, block: str, row: Any, column: Any) -> str:
        """Return what an explanation calls a weight. Those of one feature have one name, and so are added up."""
        if block in ("features", "intercept"):
            return str(row)
        return f"{row} -> {column}" if block == "transitions" else f"{' & '.join(map(str, row))} {column}"

    def one_input(self, x: Any) -> Any:
        return self.check_inputs(self.batch_of(x))

    def argmax(self, x: Any, w: Any) -> Any:
        """Return the best output for one input."""
        X = self.one_input(x)
        return self.ready_for(X).predict(X, w)[0]

    def most_violating(self, x: Any, y_true: Any, w: Any, aim: int) -> Any:
        """Return the output behind one example's cut. An answer that is not known to be the best is an error."""
        ready, examples = self.one_example(x, y_true)
        search, w = ready.training_search(examples), ready.checked_weights(w)
        search.complete(w)
        found = search.find(_ONLY, w, aim)
        self.require_settled(found.values[0], found.bounds[0])
        return ready.outputs_of(examples.X, found.parts if found.values[0] > 0 else search.truth)[0]

    def complete(self, x: Any, y_true: Any, w: Any) -> Any:
        """Return the best output that agrees with a partial one. Weights of None are taken as zero."""
        if not self.is_partial(x, y_true):
            return y_true
        ready, examples = self.one_example(x, y_true)
        search = ready.training_search(examples)
        search.complete(ready.readable(no_weights(ready.layout.size)) if w is None else ready.checked_weights(w))
        return ready.outputs_of(examples.X, search.truth)[0]

    def one_example(self, x: Any, y: Any) -> tuple[Self, Examples]:
        """Check one input with an output, and return a structure that is ready for them, and the pair."""
        examples = self.check(Examples(self.batch_of(x), [y]))
        return self.ready_for(examples.X), examples

    def require_settled(self, value: float, bound: float) -> None:
        """Refuse to pass off an answer as the maximiser, since a caller could build a false certificate on it."""
        if not (self.problem.heuristic or is_settled(value, bound, 0.0)):
            raise InputError("the example is too long for an exact search; StructuredSVM can train on its bound")

    def _attached(self) -> Self:
        vars(self.problem).update(self.attributes(), _fitted_structure=self)
        return self


def best_outputs(search: Search, count: int, w: Any) -> Found:
    """Return the best output for each of a search's inputs, on several threads if the search allows that."""

    def decode(share: Ints) -> list[Found]:
        return [search.find(batch, w, PREDICTION) for batch in batches(share, _BATCH) if len(batch)]

    everyone = np.arange(count)
    shares = in_threads(decode, everyone, search.efforts) if search.parallel == "threads" else [decode(everyone)]
    return join_found([found for share in shares for found in share])
