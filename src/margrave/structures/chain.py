"""Sequence labelling."""

from itertools import chain, pairwise
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from margrave.arrays import Floats, Ints, runs
from margrave.cuts import Rescaling
from margrave.errors import InputError
from margrave.features.labels import as_list
from margrave.features.matrices import Sequences, as_sequences, lay_out
from margrave.rows import Rows
from margrave.structures.chain_cuts import ChainOracle, Chains, predict_paths
from margrave.structures.labelled import Labelled


class Chain(Labelled):
    """A label for each token of a sequence, scored by the token's features and by the label before it.

    X is a list of (length, features) matrices, dense or sparse, and Y a list of label sequences. The loss
    adds up over tokens. The weights are a matrix flattened row by row, with a column for each label. Its
    rows are the features; then, with `intercept`, any token, the first token and the last; then the
    previous label.

    Parameters
    ----------
    costs : the cost of one token, as a matrix indexed [true label, predicted label] in the order of
        `labels`. It is zero on the diagonal and positive elsewhere. By default it is the Hamming loss.
    labels : every label. By default, those in the data, sorted.
    intercept : whether each label has a bias, and weights for starting and for ending a sequence.

    Examples
    --------
    >>> from margrave import StructuredSVM
    >>> X, Y = [[[1, 0], [0, 1], [0, 1]], [[0, 1], [1, 0]]], [["a", "b", "b"], ["b", "a"]]
    >>> StructuredSVM(Chain(), C=10).fit(X, Y).predict([[[1, 0], [0, 1]]])
    [['a', 'b']]
    """

    def __init__(self, *, costs: ArrayLike | None = None, labels: Any = None, intercept: bool = True) -> None:
        self.costs = costs
        self.labels = labels
        self.intercept = intercept

    def joint_feature(self, x: Any, y: Any) -> Any:
        inputs, labels = as_sequences([x]), len(self._labels())
        rows, path = self._rows(inputs), self._encode(inputs, [y])
        size = self._size(self._width(inputs))
        emissions = rows.positions + np.repeat(path, np.diff(rows.starts).astype(np.int64))
        transitions = size - labels * labels + path[:-1] * labels + path[1:]
        values = np.concatenate([rows.values, np.ones(len(transitions))])
        return self._vector(x, size, np.concatenate([emissions, transitions]), values)

    def loss(self, y_true: Any, y: Any) -> float:
        if len(y_true) != len(y):
            raise InputError(f"cannot compare sequences of {len(y_true)} and {len(y)} labels")
        return float(sum(map(self._cost(), y_true, y)))

    def argmax(self, x: Any, w: Floats) -> list[Any]:
        inputs = as_sequences([x])
        return self._predict(inputs, self._check_weights(w, self._width(inputs)))[0]

    def loss_augmented_argmax(self, x: Any, y_true: Any, w: Floats) -> list[Any]:
        return self._most_violating(x, y_true, w, "margin")

    def slack_argmax(self, x: Any, y_true: Any, w: Floats) -> list[Any]:
        return self._most_violating(x, y_true, w, "slack")

    def inputs(self, X: Any) -> Sequences:
        return as_sequences(X)

    def select(self, inputs: Sequences, indices: Ints) -> Sequences:
        lengths = np.diff(inputs.starts)[indices]
        return Sequences(inputs.matrix[runs(inputs.starts[indices], lengths)], np.append(0, np.cumsum(lengths)))

    def fitted(self, inputs: Sequences, Y: list[Any], previous: Self | None) -> Self:
        used = _flatten(Y, np.diff(inputs.starts))
        if not used:
            raise InputError("every sequence is empty")
        return self._fitted(inputs.matrix.shape[1], used, inputs.place, previous)

    def oracle(self, inputs: Sequences, Y: list[Any], rescaling: Rescaling) -> ChainOracle:
        self._check_width(inputs.matrix)
        return self._oracle(inputs, Y, rescaling)

    def predict(self, inputs: Sequences, w: Floats) -> list[list[Any]]:
        self._check_width(inputs.matrix)
        return self._predict(inputs, self._check_weights(w, self.n_features_))

    def carry_over(self, previous: Self, w: Floats, size: int) -> Floats:
        labels, old_labels = len(self.labels_), len(previous.labels_)
        numbers = self._new_numbers(previous)
        old, new = w.reshape(-1, old_labels), np.zeros(size).reshape(-1, labels)
        self._carry_matrix(previous, old[:-old_labels], numbers, new[:-labels])
        kept = numbers >= 0
        new[-labels:][np.ix_(numbers[kept], numbers[kept])] = old[-old_labels:][np.ix_(kept, kept)]
        return new.ravel()

    def losses(self, Y: list[Any], predictions: Any) -> Floats:
        costs, owners = self._token_costs(Y, predictions)
        return np.bincount(owners, costs, len(Y)).astype(np.float64)

    def score(self, Y: list[Any], predictions: Any, sample_weight: Floats) -> float:
        costs, owners = self._token_costs(Y, predictions)
        return 1.0 - _mean(costs, sample_weight[owners])

    def metrics(self, Y: list[Any], predictions: Any) -> dict[str, float]:
        costs, owners = self._token_costs(Y, predictions)
        return {
            "accuracy": 1.0 - _mean(np.sign(costs), np.ones(len(costs))),
            "exact_match": float(np.mean(np.bincount(owners, costs, len(Y)) == 0)),
        }

    def _token_costs(self, Y: list[Any], predictions: list[list[Any]]) -> tuple[Floats, Ints]:
        """The cost of every token, and the sequence that it is in."""
        lengths = np.array([len(y) for y in predictions], np.int64)
        costs = map(self._cost(), _flatten(Y, lengths), chain.from_iterable(predictions))
        return np.fromiter(costs, np.float64), np.repeat(np.arange(len(Y)), lengths)

    def _size(self, width: int) -> int:
        labels = len(self._labels())
        return (width + 3 * self.intercept + labels) * labels

    def _width(self, inputs: Sequences) -> int:
        """An empty sequence does not show how many features there are."""
        return inputs.matrix.shape[1] or getattr(self, "n_features_", 0)

    def _rows(self, inputs: Sequences) -> Rows:
        edges = np.unique(inputs.starts)
        indicators = [np.arange(edges[-1]), edges[:-1], edges[1:] - 1] if self.intercept else []
        return lay_out(inputs.matrix, len(self._labels()), indicators)

    def _encode(self, inputs: Sequences, Y: list[Any]) -> Ints:
        return self._labels().encode(_flatten(Y, np.diff(inputs.starts)), inputs.place)

    def _oracle(self, inputs: Sequences, Y: list[Any], rescaling: Rescaling) -> ChainOracle:
        labels = self._labels()
        costs = 1.0 - np.eye(len(labels)) if labels.costs is None else labels.costs
        least_cost = float(costs[costs > 0].min(initial=costs.max() or 1.0))
        chains = Chains(self._rows(inputs), inputs.starts, self._encode(inputs, Y), costs, least_cost)
        return ChainOracle(self._size(self._width(inputs)), chains, rescaling == "slack")

    def _predict(self, inputs: Sequences, w: Floats) -> list[list[Any]]:
        labels = self._labels()
        flat = labels.decode(predict_paths(self._rows(inputs), inputs.starts, len(labels), w)).tolist()
        return [flat[start:end] for start, end in pairwise(inputs.starts.tolist())]

    def _most_violating(self, x: Any, y_true: Any, w: Floats, rescaling: Rescaling) -> list[Any]:
        inputs = as_sequences([x])
        w = self._check_weights(w, self._width(inputs))
        _, path = self._oracle(inputs, [y_true], rescaling).decode(np.zeros(1, np.int64), w)
        return self._labels().decode(path).tolist()


def _flatten(Y: list[Any], lengths: Ints) -> list[Any]:
    """Every label, end to end, once it is known that there is one for each token."""
    flat: list[Any] = []
    for index, (y, length) in enumerate(zip(Y, lengths.tolist(), strict=True)):
        labels = y if type(y) is list else as_list(y, f"Y[{index}]")
        if len(labels) != length:
            raise InputError(f"sequence {index} has {length} tokens but {len(labels)} labels")
        flat += labels
    return flat


def _mean(values: Floats, weights: Floats) -> float:
    """A weighted mean that is zero for no tokens."""
    return float(values @ weights / weights.sum()) if weights.any() else 0.0
