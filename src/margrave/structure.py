"""What fitting, saving and the command line ask of a problem."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from margrave.calibration import Calibration
from margrave.cuts import Oracle, Rescaling
from margrave.errors import InputError, NoExamples
from margrave.examples import Examples
from margrave.features.columns import column_names, refuse_collections
from margrave.features.labels import as_list
from margrave.features.statistics import Statistics
from margrave.light.model import LightModel
from margrave.metrics.counts import Counts, count_exact
from margrave.metrics.top_k import Ranked
from margrave.runtime.arrays import Floats, Ints, writable
from margrave.vectors import Vector
from margrave.weights.layout import Table
from margrave.weights.settings import Blocks


class Rival(NamedTuple):
    """A part of a prediction, the best output without it, and Ψ of the prediction less Ψ of that output, if any."""

    part: Any
    output: Any
    difference: Vector | None
    """Its indices ascend."""


class Structure(ABC):
    """The library's side of a problem, which works on whole data sets. Users see only its `problem`.

    A fit calls `check`, `statistics`, `fitted` and `oracle`, in that order. Every other method takes X in the form
    that `check_inputs` gives, and examples as `check` gives them.
    """

    composes_text = True
    """Whether words and string features are put into Unicode's composed form (NFC), so that two spellings are one.

    A model of format 1 does not do that, and nor does any model that continues it.
    """

    has_light = False
    """Whether this class implements `light`, so that a `Predictor` can open its models."""

    def __init__(self, problem: Any) -> None:
        self.problem = problem

    def __setstate__(self, state: dict[str, Any]) -> None:
        # joblib maps large arrays read-only, and compiled functions take only arrays that they may write to.
        vars(self).update({name: own if name == "problem" else writable(own) for name, own in state.items()})

    @property
    def learned_labels(self) -> list[Any]:
        """The labels of the model. There are none before a fit, or if the structure has no labels."""
        return self.labels.values if hasattr(self, "labels") else []

    def continue_from(self, earlier: Any) -> None:
        """Read inputs from now on as a fitted structure of the same kind does, which training is to continue."""
        self.composes_text = earlier.composes_text

    @abstractmethod
    def check_inputs(self, X: Any) -> Any:
        """Check a user's X, and return it in this structure's own form, which passes the check too."""

    def check(self, examples: Examples) -> Examples:
        """Check inputs together with their true outputs."""
        refuse_collections(examples.X, examples.Y)
        Y = self.list_outputs(examples.Y)
        if not Y and isinstance(examples.X, list) and not examples.X:  # An empty list has no shape to check.
            raise NoExamples("there are no examples")
        X = self.check_inputs(examples.X)
        if (count := X.shape[0] if hasattr(X, "shape") else len(X)) != len(Y):
            raise InputError(f"X has {count} examples, but Y has {len(Y)}")
        if not Y:
            raise NoExamples("there are no examples")
        return examples._replace(X=X, Y=Y)

    def list_outputs(self, Y: Any) -> list[Any]:
        """Return a user's Y as a list with one output for each example."""
        return as_list(Y, "Y")

    def grouped(self, examples: Examples, qid: Any, group: Any) -> Examples:
        """Return flat rows as one example for each query, given each row's `qid` or the size of each `group`."""
        raise InputError(f"qid and group are for Ranking, and not for {type(self.problem).__name__}")

    def input_width(self) -> int | None:
        """Return the number of numeric features that the fitted structure takes in each row, if it knows that."""
        return None

    def columns(self, X: Any) -> list[str] | None:
        """Return the names of the features of a user's X, if it has any."""
        return column_names(X)

    def select(self, X: Any, indices: Ints) -> Any:
        """Return some of the inputs."""
        return X.select(indices)

    @abstractmethod
    def statistics(self, examples: Examples, previous: Self | None) -> Statistics:
        """Return what `fitted` needs to know of one shard of the training data, which has at least one example."""

    @abstractmethod
    def fitted(self, statistics: Statistics, previous: Self | None) -> Self:
        """Return a new structure that knows the labels and features of the training data, and those of `previous`."""

    def labels_named(self, name: Any) -> list[Any]:
        """Return the fitted structure's labels that one name in `unannotated` stands for."""
        raise InputError(f"unannotated is for Chain, Spans and Multilabel, and not for {type(self.problem).__name__}")

    def labels_in(self, y: Any) -> Iterable[Any]:
        """Return the labels that a checked output has, for a structure that takes `unannotated`."""
        return y

    def with_labels_added(self, examples: Examples, labels: list[Any], choices: list[Any], w: Any) -> list[Any]:
        """Return each true output with some labels added, wherever its own annotations leave room.

        That room is filled in the best way with any of `choices`, and only those that are among `labels` are kept.
        """
        raise NotImplementedError

    def targets(self, Y: list[Any]) -> list[Any]:
        """Return what training aims at: each true output or, if the decoder cannot give that, the nearest it can."""
        return Y

    @abstractmethod
    def oracle(self, examples: Examples, rescaling: Rescaling) -> Oracle:
        """Return the source of cuts for some examples."""

    @abstractmethod
    def audit(self, examples: Examples, scales: list[float], seed: int) -> str | None:
        """Try the decoders on every example, at random weights of each scale, and describe any fault that shows."""

    def weight_signs(self) -> ArrayLike | None:
        """Return the signs of the weights that the decoder relies on, if it relies on any."""
        return self.problem.weight_signs()

    def weight_blocks(self) -> Blocks:
        """Return the place and the shape of each block of w that `prior`, `fixed` and `signs` may name."""
        return {}

    def readable(self, w: Vector) -> Any:
        """Return weights in the form that the methods below take: an array or, for some structures, `SparseWeights`."""
        return w.dense()

    def checked_weights(self, w: Any) -> Any:
        """Return a caller's weights in that form."""
        return np.require(w, np.float64, ["C", "W"])

    @abstractmethod
    def carry_over(self, previous: Self, w: Vector, size: int) -> Vector:
        """Return the weights of `previous`, moved to their places among this structure's `size` weights."""

    @abstractmethod
    def predict(self, X: Any, w: Any) -> Any:
        """Return the best output for each input."""

    def label_scores(self, X: Any, w: Any) -> Floats:
        """Return the `decision_function` of a structure that gives each row of X a class or a set of labels."""
        raise self._lacks("decision function")

    def top_k(self, X: Any, w: Any, k: int) -> list[Ranked]:
        """Return the k labels with the highest scores for each row of X, in such a structure."""
        raise self._lacks("top k labels")

    def top_k_counts(self, examples: Examples, w: Any, ks: list[int]) -> Counts:
        """Return the sums over a batch that `top_k_metrics` needs."""
        raise self._lacks("top k labels")

    def k_best(self, X: Any, w: Any, k: int) -> list[list[tuple[Any, float]]]:
        """Return the k best outputs for each input, with their scores."""
        raise self._lacks("k-best outputs")

    def max_marginals(self, X: Any, w: Any) -> list[Any]:
        """Return, for each input and each of its parts, the best score of an output that has the part."""
        raise self._lacks("max-marginals")

    def confidences(self, X: Any, w: Any) -> list[Floats]:
        """Return, for each input and position, the score that is lost if the label there must change."""
        raise self._lacks("confidences")

    def one_input(self, x: Any) -> Any:
        """Check one of a user's inputs, and return it as an X."""
        return self.check_inputs([x])

    def rivals(self, X: Any, w: Any) -> Iterable[Rival]:
        """Return each part of the prediction for the one input of X, with the best output that lacks that part."""
        raise self._lacks("explanations")

    def check_light(self) -> None:  # noqa: B027
        """Raise `NeedsLoad` if this fitted structure has no `light` model, although its class `has_light`."""

    def light(self, w: Vector) -> LightModel:
        """Return a model that predicts with NumPy alone, from weights that ascend and are not zero."""
        raise NotImplementedError

    def calibration(self, examples: Examples, w: Any) -> Calibration:
        """Return the calibration whose probabilities fit some held-out examples best."""
        raise self._lacks("probabilities")

    def probabilities(self, X: Any, w: Any, calibration: Calibration) -> Any:
        """Return what `StructuredSVM.predict_proba` does."""
        raise self._lacks("probabilities")

    def assess(self, examples: Examples, w: Any) -> Any:
        """Return the `predictions` that the methods below compare with Y. By default they are the outputs."""
        return self.predict(examples.X, w)

    def losses(self, Y: list[Any], predictions: Any) -> Floats:
        """Return Δ for each example."""
        return np.fromiter(map(self.problem.loss, Y, predictions), np.float64, len(Y))

    def score(self, Y: list[Any], predictions: Any, sample_weight: Floats) -> float:
        """Return one figure for model selection, where higher is better."""
        return -float(np.average(self.losses(Y, predictions), weights=sample_weight))

    def counts(self, Y: list[Any], predictions: Any) -> Counts:
        """Return the sums over a batch that `metrics` needs. By default an example is exact if its loss is 0."""
        losses = self.losses(Y, predictions)
        return {"examples": len(Y), "loss": float(losses.sum())} | count_exact(losses)

    def metrics(self, counts: Counts) -> dict[str, Any]:
        """Return the number of examples, their mean loss and the task's own metrics, from the counts of all batches."""
        return {"examples": counts["examples"], "loss": counts["loss"] / counts["examples"]}

    def label_pairs(self, Y: list[Any], predictions: Any) -> Iterable[tuple[Any, Any]]:
        """Return the true and the predicted label of each item, for a confusion matrix."""
        raise self._lacks("confusion matrix")

    def weight_tables(self, w: Any) -> dict[str, Table]:
        """Return the weights by name, to be shown. Any "features" and "transitions" have a column for each label."""
        return {}

    @abstractmethod
    def state(self) -> dict[str, Any]:
        """Return what `fitted` learned, for the model file."""

    def state_of_used(self, used: Ints) -> dict[str, Any]:
        """Return `state`, but without the name of any feature that has none of the weights whose indices are `used`."""
        return self.state()

    @abstractmethod
    def restore(self, state: dict[str, Any], size: int) -> Self:
        """Return the fitted structure whose `state` this is. Raise ValueError unless it has `size` weights."""

    def _lacks(self, what: str) -> InputError:
        return InputError(f"{type(self.problem).__name__} gives no {what}")
