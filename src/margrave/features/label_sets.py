"""Sets of labels, given as sets or as the rows of an indicator matrix."""

import warnings
from collections.abc import Iterable, Mapping, Set
from itertools import pairwise
from typing import Any

import numpy as np

from margrave.errors import InputError
from margrave.features.columns import column_names
from margrave.features.labels import as_list, distinct_labels, plain, refuse_masked
from margrave.runtime.lazy_scipy import sparse

SETS, DENSE, SPARSE = FORMS = "sets", "dense", "sparse"


class Marked(frozenset[Any]):
    """The labels in one row of an indicator matrix, with the matrix's columns and form, so predictions can match."""

    columns: list[Any]
    form: str


def as_label_sets(Y: Any, labels: list[Any] | None, form: str | None) -> list[frozenset[Any]]:
    """Check Y, and return the set of labels of each example.

    `labels` names the columns of a matrix that has no names. `form` is the form of Y that the model was trained on.
    """
    if not (sparse.issparse(Y) or getattr(Y, "ndim", None) == 2):
        Y = [y if isinstance(y, Set) or sparse.issparse(y) else plain(y) for y in as_list(Y, "Y")]
        if Y and all(map(sparse.issparse, Y)):
            Y = sparse.vstack([y.reshape((1, -1)) for y in Y])
        elif form == SETS or not _are_indicators(Y, labels):
            sets = [_as_set(y, index) for index, y in enumerate(Y)]
            if len(Y) > 1 and set().union(*sets) <= {-1, 0, 1, None} and _are_rows(Y, None) and form != SETS:
                warnings.warn("Y is taken as lists of labels; as a matrix, it must hold only 0 and 1", stacklevel=1)
            return sets
    return _rows_of(Y, labels)


def _are_indicators(Y: list[Any], labels: list[Any] | None) -> bool:
    """Return whether Y is lists of zeros and ones, all of one length, which are indicators and not labels 0 and 1."""
    return _are_rows(Y, labels) and all(np.isscalar(value) and value in (0, 1) for y in Y for value in map(plain, y))


def _are_rows(Y: list[Any], labels: list[Any] | None) -> bool:
    """Return whether Y is lists of one length, which is that of any `labels`, or else 2 or more."""
    if not Y or not all(isinstance(y, list | tuple) for y in Y):
        return False
    width = len(labels) if labels else max(len(Y[0]), 2)
    return all(len(y) == width for y in Y)


def _as_set(y: Any, index: int) -> frozenset[Any]:
    if isinstance(y, Marked):
        return y
    if isinstance(y, str | bytes | Mapping) or not isinstance(y, Iterable):
        raise InputError(f"example {index}: found {y!r:.60}; expected a set or list of labels, such as ['a', 'b']")
    listed = list(map(plain, y))
    labels = distinct_labels(listed, lambda _: f"example {index}")
    if len(labels) < len(listed):
        raise InputError(f"example {index}: {listed!r:.60} repeats a label; give each once, or a matrix of 0 and 1")
    return frozenset(labels)


def _rows_of(Y: Any, labels: list[Any] | None) -> list[frozenset[Any]]:
    form = SPARSE if sparse.issparse(Y) else DENSE
    refuse_masked(Y, "Y")
    try:
        matrix = sparse.csr_array(Y if form == SPARSE else np.asarray(Y, np.float64), copy=True)
    except (ValueError, TypeError):
        raise InputError("Y is a matrix, so it must hold 0 and 1; or give a list with a set for each example") from None
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    for entry in np.flatnonzero(matrix.data != 1)[:1]:
        raise InputError(
            f"example {np.searchsorted(matrix.indptr, entry, 'right') - 1}: column {matrix.indices[entry]} of Y is "
            f"{matrix.data[entry]:g}; a matrix of labels holds only 0 and 1"
        )
    names = column_names(Y)
    columns = names if names and (not labels or set(names) & set(labels)) else labels or list(range(matrix.shape[1]))
    if len(columns) != matrix.shape[1]:
        raise InputError(f"Y has {matrix.shape[1]} columns, but there are {len(columns)} labels")
    numbers, rows = matrix.indices.tolist(), list[frozenset[Any]]()
    for start, end in pairwise(matrix.indptr.tolist()):
        row = Marked(columns[number] for number in numbers[start:end])
        row.columns, row.form = columns, form
        rows.append(row)
    return rows
