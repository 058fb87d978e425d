"""The methods of a structure that follow from its pieces."""

import math
import warnings
from abc import abstractmethod
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from typing import Any, Self

import numpy as np
from scipy import sparse

from margrave.arrays import Floats, Ints
from margrave.cuts import Rescaling
from margrave.decoders.violation import MARGIN, SLACK, settled
from margrave.errors import InputError
from margrave.features.listed import Listed
from margrave.rows import check_size, spell_out
from margrave.structures.base import Structure, Table
from margrave.structures.pieced.cuts import Decomposition, PieceOracle, found_pieces, piece_sets

MAX_WEIGHT = 1e100
"""Below this no sum of scores overflows, which would lead a decoder out of its chart."""

_BATCH = 256

Block = tuple[Sequence[Any], Sequence[Any]]
"""The names of the rows and of the columns of a matrix of weights."""


class Pieced(Structure):
    """Its weights are named matrices, each flattened row by row, one after another."""

    _blocks: dict[str, Block]

    @abstractmethod
    def _input(self, x: Any) -> Any:
        """Check one input, and give it in a form that passes this check too."""

    @abstractmethod
    def _truth(self, x: Any, y: Any) -> Any:
        """The same for its true output."""

    @abstractmethod
    def _decompose(self, inputs: Listed) -> Decomposition:
        """The inputs for the kernels. One that is too large for the decoder is refused here."""

    @abstractmethod
    def _pieces(self, x: Any, y: Any) -> tuple[list[int], int]:
        """The pieces of an output, and how many of its items the loss counts."""

    @abstractmethod
    def _output(self, x: Any, pieces: Ints | None) -> Any:
        """The inverse of `_pieces`. None stands for no output at all."""

    @abstractmethod
    def _doubt(self, inputs: Listed) -> None:
        """Warn of inputs for prediction that are unlike those of training."""

    def _is_f1(self) -> bool:
        return False

    def joint_feature(self, x: Any, y: Any) -> Any:
        inputs, (y,) = self.pairs([x], [y])
        data = self._fitted_data(inputs)
        pieces = np.array(self._pieces(inputs.items[0], y)[0], np.int64)
        terms = data.terms(np.zeros(1, np.int64), piece_sets(pieces, np.array([len(pieces)])))
        positions, values = spell_out(data.rows, terms.parts[: terms.starts[1]], terms.coefficients[: terms.starts[1]])
        return sparse.coo_array((values, (positions,)), shape=(data.size,)).tocsr()

    def argmax(self, x: Any, w: Floats) -> Any:
        return self.predict(self.inputs([x]), w)[0]

    def loss_augmented_argmax(self, x: Any, y_true: Any, w: Floats) -> Any:
        return self._most_violating(x, y_true, w, "margin")

    def slack_argmax(self, x: Any, y_true: Any, w: Floats) -> Any:
        return self._most_violating(x, y_true, w, "slack")

    def columns(self, X: Any) -> None:
        return None

    def inputs(self, X: Any) -> Listed:
        given = Listed.of(X)
        return Listed(given.each(self._input), given.origin)

    def pairs(self, X: Any, Y: Any) -> tuple[Listed, list[Any]]:
        inputs, outputs = super().pairs(X, Y)
        return inputs, inputs.each(self._truth, outputs)

    def select(self, inputs: Listed, indices: Ints) -> Listed:
        return inputs.select(indices)

    def oracle(self, inputs: Listed, Y: list[Any], rescaling: Rescaling) -> PieceOracle:
        data = self._fitted_data(inputs)
        pieces, truths = zip(*inputs.each(self._pieces, self.targets(Y)), strict=True)
        counts = np.array(list(map(len, pieces)))
        gold = piece_sets(np.fromiter((piece for each in pieces for piece in each), np.int64), counts)
        return PieceOracle(data, gold, np.array(truths), SLACK if rescaling == "slack" else MARGIN, self._is_f1())

    def predict(self, inputs: Listed, w: Floats) -> list[Any]:
        data, w = self._fitted_data(inputs), self._check_weights(w)
        self._doubt(inputs)
        batches = (np.arange(start, min(start + _BATCH, len(inputs))) for start in range(0, len(inputs), _BATCH))
        return inputs.each(self._output, (pieces for batch in batches for pieces in data.best_pieces(batch, w)))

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

    def _check_fitted(self) -> None:
        if not hasattr(self, "_blocks"):
            raise InputError(f"this {type(self).__name__} is not fitted; use the copy in the estimator's problem_")

    def _fitted_data(self, inputs: Listed) -> Decomposition:
        self._check_fitted()
        return self._decompose(inputs)

    def _check_weights(self, w: Any) -> Floats:
        self._check_fitted()
        w = np.require(w, np.float64, ["C", "W"])
        if w.shape != (self._size(),) or not -MAX_WEIGHT <= w.min() <= w.max() <= MAX_WEIGHT:
            raise InputError(f"w must be {self._size()} weights within ±{MAX_WEIGHT:g}; it has shape {w.shape}")
        return w

    def _most_violating(self, x: Any, y_true: Any, w: Floats, rescaling: Rescaling) -> Any:
        inputs, Y = self.pairs([x], [y_true])
        _, search = self.oracle(inputs, Y, rescaling).search(np.zeros(1, np.int64), self._check_weights(w))
        # A caller takes the answer for the maximiser, and could build a false certificate on any other.
        if not settled(search):
            raise InputError("the example is too long for an exact search; StructuredSVM can train on its bound")
        (pieces,) = found_pieces(search)
        return self.targets(Y)[0] if pieces is None else self._output(inputs.items[0], pieces)


def _common(new: Sequence[Any], old: Sequence[Any]) -> tuple[Ints, Ints]:
    """The places in each list of the names that are in both."""
    if new[: len(old)] == old:
        return np.arange(len(old)), np.arange(len(old))
    places = {name: place for place, name in enumerate(old)}
    pairs = np.array([(place, places[name]) for place, name in enumerate(new) if name in places], np.int64)
    return pairs.reshape(-1, 2)[:, 0], pairs.reshape(-1, 2)[:, 1]


def doubt_unknown(given: Iterable[Any], known: Collection[Any], what: str, knower: str = "the model") -> None:
    """Warn if most tags or letters are unknown, as when they come from another tag set or are in another case."""
    counts, known = Counter(given), set(known)
    unknown = Counter({item: count for item, count in counts.items() if item not in known})
    if 2 * unknown.total() > counts.total():
        commonest, sample = unknown.most_common(1)[0][0], ", ".join(sorted(map(repr, known)))
        warnings.warn(
            f"{knower} lacks most of the {what}, such as {commonest!r:.40}; it has {sample:.160}", stacklevel=1
        )
