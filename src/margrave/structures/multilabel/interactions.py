"""Which pairs of labels have a weight."""

import numpy as np
from scipy import sparse, special

from margrave.arrays import Ints
from margrave.decoders.subsets import MAX_ENUMERATED
from margrave.errors import InputError
from margrave.features.matrices import Matrix

MAX_LABELS = {"none": 2**20, "tree": 4096, "full": 1024}


def chosen_interactions(asked: str, labels: int) -> str:
    """What "auto" stands for. More labels than their pairs leave room for are refused."""
    if not labels:
        raise InputError("no example has any label")
    if asked == "auto":
        asked = "full" if labels <= MAX_ENUMERATED else "tree" if labels <= MAX_LABELS["tree"] else "none"
    if labels > MAX_LABELS[asked]:
        raise InputError(
            f"there are {labels:,} labels, but the limit with the interactions {asked!r} is {MAX_LABELS[asked]:,}"
        )
    return asked


def label_pairs(interactions: str, indicators: Matrix) -> Ints:
    """The pairs, each with the lower number first, given the true labels as (examples, labels)."""
    if interactions == "tree":
        return _chow_liu(indicators)
    return np.column_stack(np.triu_indices(indicators.shape[1] if interactions == "full" else 0, 1))


def _chow_liu(indicators: Matrix) -> Ints:
    """The spanning tree with the most mutual information (Chow and Liu 1968)."""
    from scipy.sparse.csgraph import minimum_spanning_tree

    both = (indicators.T @ indicators).toarray() / indicators.shape[0]
    each = both.diagonal()
    first, second = each[:, None], each[None, :]
    cells = (both, first - both, second - both, 1.0 - first - second + both)
    alone = special.entr(each) + special.entr(1.0 - each)
    information = alone[:, None] + alone - sum(special.entr(np.maximum(cell, 0.0)) for cell in cells)
    # It is at most log 2, and SciPy takes a zero for no edge.
    tree = sparse.coo_array(minimum_spanning_tree(np.triu(1.0 - information, 1)))
    return np.unique(np.sort(np.column_stack([tree.row, tree.col]), axis=1), axis=0).astype(np.int64)
