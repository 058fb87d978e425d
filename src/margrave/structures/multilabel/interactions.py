"""Which pairs of labels have a weight."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from margrave.errors import InputError
from margrave.features.matrices import Matrix
from margrave.oracles.subsets import MAX_ENUMERATED
from margrave.runtime.arrays import Floats, Ints
from margrave.runtime.lazy_scipy import sparse

MAX_LABELS = {"none": 2**20, "tree": 4096, "full": 1024}


def chosen_interactions(asked: str, labels: int) -> str:
    """Return the interactions to use, with "auto" resolved. Raise InputError if there are too many labels for them."""
    if not labels:
        raise InputError("no example has any label")
    if asked == "auto":
        asked = "full" if labels <= MAX_ENUMERATED else "tree" if labels <= MAX_LABELS["tree"] else "none"
    if labels > MAX_LABELS[asked]:
        raise InputError(
            f"there are {labels:,} labels, but the limit with the interactions {asked!r} is {MAX_LABELS[asked]:,}"
        )
    return asked


@dataclass(frozen=True)
class Cooccurrence:
    """How often each two labels occur in the same example, as a sparse matrix, and the number of examples."""

    labels: list[Any]
    counts: Matrix
    examples: int

    @classmethod
    def of(cls, labels: list[Any], indicators: Matrix) -> Self:
        """Count the co-occurrences in the true labels, which are given as an (examples, labels) matrix of 0 and 1."""
        return cls(labels, Matrix(indicators.T @ indicators), indicators.shape[0])

    def __add__(self, other: Self) -> Self:
        labels = list(dict.fromkeys(self.labels + other.labels))
        return type(self)(labels, self.among(labels) + other.among(labels), self.examples + other.examples)

    def among(self, labels: list[Any]) -> Matrix:
        """Return the counts with a row and a column for each of `labels`, in that order."""
        numbers = {label: number for number, label in enumerate(labels)}
        places = np.array([numbers.get(label, len(labels)) for label in self.labels], np.int64)
        moves = sparse.eye_array(len(labels) + 1, len(labels), dtype=np.int64, format="csr")[places]
        return Matrix(moves.T @ self.counts @ moves)


def label_pairs(interactions: str, cooccurrence: Cooccurrence | None, labels: list[Any]) -> Ints:
    """Return the pairs of labels that have a weight, as (pairs, 2), each with the lower number first."""
    if interactions == "tree" and cooccurrence:
        return _chow_liu(cooccurrence.among(labels).toarray() / cooccurrence.examples)
    return np.column_stack(np.triu_indices(len(labels) if interactions == "full" else 0, 1))


def _chow_liu(both: Floats) -> Ints:
    """Return the spanning tree of the labels with the most mutual information (Chow and Liu 1968).

    `both[i, j]` is the share of the examples that have both label i and label j.
    """
    from scipy import special
    from scipy.sparse.csgraph import minimum_spanning_tree

    each = both.diagonal()
    first, second = each[:, None], each[None, :]
    cells = (both, first - both, second - both, 1.0 - first - second + both)
    alone = special.entr(each) + special.entr(1.0 - each)
    information = alone[:, None] + alone - sum(special.entr(np.maximum(cell, 0.0)) for cell in cells)
    # The information is at most log 2, and SciPy takes a zero for no edge.
    tree = sparse.coo_array(minimum_spanning_tree(np.triu(1.0 - information, 1)))
    return np.unique(np.sort(np.column_stack([tree.row, tree.col]), axis=1), axis=0).astype(np.int64)
