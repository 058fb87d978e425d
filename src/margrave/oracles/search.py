"""What the oracle asks of a structure: a search among the outputs of some encoded inputs."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from margrave.cuts import Parallelism
from margrave.errors import InputError
from margrave.rows import Rows
from margrave.runtime.arrays import Floats, Ints
from margrave.sparse_vectors import SparseVectors, empty_vectors, join_vectors

MAX_SCORE = 1e150
"""No sum of scores overflows if each is below this size."""


class Found(NamedTuple):
    """The output that a search found for each example of a batch, as the number of times that it has each part.

    Under a rescaling, `values` are those of the outputs' cuts and `bounds` are at least L_i. A value of 0 stands for
    the true output, whose parts need not be written. In prediction, a value of −∞ says that there is no output.
    """

    parts: SparseVectors
    losses: Floats
    values: Floats
    bounds: Floats


def empty_found(count: int, capacity: int) -> Found:
    """Return buffers for `count` outputs with at most `capacity` parts between them."""
    return Found(empty_vectors(count, capacity), np.empty(count), np.empty(count), np.empty(count))


def join_found(batches: Sequence[Found]) -> Found:
    """Return the outputs of several batches, in their order."""
    if len(batches) == 1:
        return batches[0]
    parts, *figures = zip(empty_found(0, 0), *batches, strict=True)
    return Found(join_vectors(parts), *map(np.concatenate, figures))


def check_scores(*arrays: Floats) -> None:
    """Refuse scores whose sums could overflow."""
    if not all(-MAX_SCORE <= scores.min(initial=0) <= scores.max(initial=0) <= MAX_SCORE for scores in arrays):
        raise InputError("the scores are too large to hold as numbers; scale the features down")


class Search(ABC):
    """Encoded inputs, perhaps with their true outputs, and the way to score and decode their parts.

    A search numbers the parts of an input as it likes. The attributes that have no text here are those of `Oracle`.
    """

    rows: Rows
    truth: SparseVectors
    """The parts of each true output, as tidy vectors. A search that is made without Y has none."""

    why_uncertified: str | None = None
    heuristic = False
    remark = ""
    latent = False
    parallel: Parallelism = "threads"
    unbounded_time = False
    rests_on_code = False
    efforts: Ints | Floats | None = None

    labels_touched = 0.5
    """As in `Sparsity`. Where an output has many parts, most of them are never mistaken."""

    outputs_each = 1
    """How many outputs `find` gives for each example. They lie together, with the best first."""

    deadline = math.inf
    """The reading of `time.perf_counter` at which a search for a cut should end, if it can do so with a true bound."""

    @abstractmethod
    def find(self, batch: Ints, w: Any, aim: int) -> Found:
        """Return the output that is best for the aim, for each example whose number is in `batch`.

        `w` is an array, or may be `SparseWeights` if the structure's layout allows that. Where a structure predicts
        without a search, as a ranking does, the aim is never prediction.
        """

    def terms(self, batch: Ints, parts: SparseVectors) -> SparseVectors:
        """Return Ψ of some parts of each example, as feature references. By default a part is its own reference."""
        return parts

    def allow_more_rows(self) -> None:  # noqa: B027
        """Do what `Oracle.allow_more_rows` does. Only a search whose parts have no rows of their own gains by it."""

    def allow_more_outputs(self) -> None:  # noqa: B027
        """Raise `outputs_each`, if the next best outputs come at little cost."""

    def remake_rows(self, references: Ints) -> bool:
        """Do what `Oracle.remake_rows` does."""
        return True

    @abstractmethod
    def identity(self, aim: int, size: int) -> tuple[object, ...]:
        """Return `Oracle.identity` for an aim and a number of weights. It must not change between releases."""

    def outline(self, aim: int, size: int) -> tuple[object, ...]:
        """Return `Oracle.outline` for an aim and a number of weights."""
        return self.identity(aim, size)

    def complete(self, w: Any) -> NDArray[np.bool]:
        """Fill in the hidden parts of `truth` with those that are best at `w`, and mark the examples that change."""
        return np.zeros(len(self.truth.starts) - 1, bool)
