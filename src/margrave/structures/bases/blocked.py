"""What structures share whose weights are named matrices, and whose examples are plain Python values."""

import math
from abc import abstractmethod
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from margrave.cuts import Rescaling
from margrave.errors import InputError
from margrave.features.columns import check_columns
from margrave.features.listed import Listed
from margrave.rows import check_size
from margrave.runtime.arrays import Floats, Ints
from margrave.structures.bases.structure import Structure, Table

MAX_WEIGHT = 1e100
"""Below this no sum of scores overflows, which would lead a decoder out of its chart."""

Block = tuple[Sequence[Any], Sequence[Any]]
"""The names of the rows and of the columns of a matrix of weights."""


class Blocked(Structure):
    """Its weights are named matrices, each flattened row by row, one after another."""

    _blocks: dict[str, Block]

    @abstractmethod
    def _most_violating(self, x: Any, y_true: Any, w: Floats, rescaling: Rescaling) -> Any:
        """The output behind one example's cut. It calls `require_settled`, unless the problem is heuristic."""

    def loss_augmented_argmax(self, x: Any, y_true: Any, w: Floats) -> Any:
        return self._most_violating(x, y_true, w, "margin")

    def slack_argmax(self, x: Any, y_true: Any, w: Floats) -> Any:
        return self._most_violating(x, y_true, w, "slack")

    def losses(self, Y: list[Any], predictions: Any) -> Floats:
        return np.fromiter(map(self.loss, Y, predictions), np.float64, len(Y))

    def carry_over(self, previous: Self, w: Floats, size: int) -> Floats:
        carried, old = np.zeros(size), previous._tables(w)
        for name, new in self._tables(carried).items():
            if name in old:
                (rows, old_rows), (columns, old_columns) = map(_common, new[:2], old[name][:2])
                new.values[np.ix_(rows, columns)] = old[name].values[np.ix_(old_rows, old_columns)]
        return carried

    def _lay_out(self, blocks: dict[str, Block], reason: str, size: int | None) -> None:
        """Settle the weights. `size` is their number in a model file."""
        self._blocks = blocks
        check_size(self._size(), reason)
        if size not in (None, self._size()):
            raise ValueError(f"{size} weights, where {reason} need {self._size()}")

    def _size(self) -> int:
        return sum(len(rows) * len(columns) for rows, columns in self._blocks.values())

    def _starts(self) -> dict[str, int]:
        """Where each block begins in w."""
        sizes = [math.prod(map(len, block)) for block in self._blocks.values()]
        return dict(zip(self._blocks, np.cumsum([0, *sizes]).tolist(), strict=False))

    def _tables(self, w: Floats) -> dict[str, Table]:
        """Views of the blocks."""
        starts = self._starts()
        return {
            name: Table(rows, columns, w[starts[name] :][: len(rows) * len(columns)].reshape(len(rows), len(columns)))
            for name, (rows, columns) in self._blocks.items()
        }

    def _feature_table(self, w: Floats) -> Table:
        """The blocks "features" and "intercept" as one."""
        features, intercept = (self._tables(w)[name] for name in ("features", "intercept"))
        values = np.vstack([features.values, intercept.values])
        return Table([*features.rows, *intercept.rows], features.columns, values)

    def _check_fitted(self) -> None:
        if not hasattr(self, "_blocks"):
            raise InputError(f"this {type(self).__name__} is not fitted; use the copy in the estimator's problem_")

    def _check_weights(self, w: Any) -> Floats:
        self._check_fitted()
        w = np.require(w, np.float64, ["C", "W"])
        if w.shape != (self._size(),) or not -MAX_WEIGHT <= w.min() <= w.max() <= MAX_WEIGHT:
            raise InputError(f"w must be {self._size()} weights within ±{MAX_WEIGHT:g}; it has shape {w.shape}")
        return w


class Itemised(Blocked):
    """Its examples are checked one at a time."""

    @abstractmethod
    def _input(self, x: Any) -> Any:
        """Check one input, and give it in a form that passes this check too."""

    @abstractmethod
    def _truth(self, x: Any, y: Any) -> Any:
        """The same for its true output."""

    def argmax(self, x: Any, w: Floats) -> Any:
        return self.predict(self.inputs([x]), w)[0]

    def _columns(self, x: Any) -> list[str] | None:
        """The names of one input's features, if it holds data frames."""
        return None

    def columns(self, X: Any) -> list[str] | None:
        return self._columns(X[0]) if isinstance(X, list | tuple) and X else None

    def inputs(self, X: Any) -> Listed:
        given, names = Listed.of(X), self.columns(X)
        for index, x in enumerate(given if names else []):
            check_columns(self._columns(x), names, given.place(index), given.place(0))
        return given.with_items(given.each(self._input))

    def pairs(self, X: Any, Y: Any) -> tuple[Listed, list[Any]]:
        inputs, outputs = super().pairs(X, Y)
        return inputs, inputs.each(self._truth, outputs)

    def select(self, inputs: Listed, indices: Ints) -> Listed:
        return inputs.select(indices)


def linear_blocks(features: Sequence[Any], columns: Sequence[Any], intercept: bool) -> dict[str, Block]:
    """A row of weights for each feature, and then perhaps one for a feature that is always 1."""
    return {"features": (features, columns), "intercept": (["(intercept)"] * intercept, columns)}


def require_settled(settled: bool) -> None:
    """A caller takes an argmax method's answer for the maximiser, and could build a false certificate on any other."""
    if not settled:
        raise InputError("the example is too long for an exact search; StructuredSVM can train on its bound")


def _common(new: Sequence[Any], old: Sequence[Any]) -> tuple[Ints, Ints]:
    """The places in each list of the names that are in both."""
    if new[: len(old)] == old:
        return np.arange(len(old)), np.arange(len(old))
    places = {name: place for place, name in enumerate(old)}
    pairs = np.array([(place, places[name]) for place, name in enumerate(new) if name in places], np.int64)
    return pairs.reshape(-1, 2)[:, 0], pairs.reshape(-1, 2)[:, 1]
