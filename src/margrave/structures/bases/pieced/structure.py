"""The methods of a structure that follow from its pieces."""

import warnings
from abc import abstractmethod
from collections import Counter
from collections.abc import Collection, Iterable
from itertools import chain
from typing import Any

import numpy as np

from margrave.cuts import Rescaling
from margrave.decoders.violation import MARGIN, SLACK, settled
from margrave.features.listed import Listed
from margrave.rows import sum_references
from margrave.runtime.arrays import Floats, Ints, batches
from margrave.runtime.threads import in_threads
from margrave.structures.bases.blocked import Itemised, require_settled
from margrave.structures.bases.pieced.cuts import Decomposition, PieceOracle, found_pieces, piece_sets

_BATCH = 256


class Pieced(Itemised):
    """Its outputs are sets of pieces, and both Ψ and the loss add up over them."""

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
        return sum_references(
            data.rows, terms.references[: terms.starts[1]], terms.coefficients[: terms.starts[1]], data.size
        )

    def oracle(self, inputs: Listed, Y: list[Any], rescaling: Rescaling) -> PieceOracle:
        data = self._fitted_data(inputs)
        pieces, truths = zip(*inputs.each(self._pieces, self.targets(Y)), strict=True)
        counts = np.array(list(map(len, pieces)))
        gold = piece_sets(np.fromiter((piece for each in pieces for piece in each), np.int64), counts)
        return PieceOracle(data, gold, np.array(truths), SLACK if rescaling == "slack" else MARGIN, self._is_f1())

    def predict(self, inputs: Listed, w: Floats) -> list[Any]:
        data, w = self._fitted_data(inputs), self._check_weights(w)
        self._doubt(inputs)

        def decode(share: Ints) -> list[Ints | None]:
            return [pieces for batch in batches(share, _BATCH) for pieces in data.best_pieces(batch, w)]

        return inputs.each(self._output, chain.from_iterable(in_threads(decode, np.arange(len(inputs)), data.efforts)))

    def _fitted_data(self, inputs: Listed) -> Decomposition:
        self._check_fitted()
        return self._decompose(inputs)

    def _most_violating(self, x: Any, y_true: Any, w: Floats, rescaling: Rescaling) -> Any:
        inputs, Y = self.pairs([x], [y_true])
        _, search = self.oracle(inputs, Y, rescaling).search(np.zeros(1, np.int64), self._check_weights(w))
        require_settled(settled(search))
        (pieces,) = found_pieces(search)
        return self.targets(Y)[0] if pieces is None else self._output(inputs.items[0], pieces)


def warn_if_mostly_unknown(given: Iterable[Any], known: Collection[Any], what: str, knower: str = "the model") -> None:
    """Warn if most tags or letters are unknown, as when they come from another tag set or are in another case."""
    counts, known = Counter(given), set(known)
    unknown = Counter({item: count for item, count in counts.items() if item not in known})
    if 2 * unknown.total() > counts.total():
        commonest, sample = unknown.most_common(1)[0][0], ", ".join(sorted(map(repr, known)))
        warnings.warn(
            f"{knower} lacks most of the {what}, such as {commonest!r:.40}; it has {sample:.160}", stacklevel=1
        )
