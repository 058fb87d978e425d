"""Numeric features: matrices with a row for each example or token."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from scipy import sparse

from margrave.errors import InputError
from margrave.rows import Rows, make_rows
from margrave.runtime.arrays import Ints

Matrix: TypeAlias = sparse.csr_array


def as_matrix(X: Any) -> Matrix:
    """Check (examples, features) data, dense or sparse, and return it as a CSR matrix."""
    if isinstance(X, list | tuple) and X and sparse.issparse(X[0]):
        X = stack([as_feature_rows(as_row(x), f"example {i}", "row") for i, x in enumerate(X)], "example {}".format)
    matrix = Matrix(as_feature_rows(X, "X", "example"), dtype=np.float64)
    check_values(matrix, lambda row: f"example {row}")
    return matrix


def as_row(x: Any) -> Any:
    """Return one example's features as a matrix of one row."""
    return x.reshape((1, -1)) if sparse.issparse(x) else [x]


def lay_out(matrix: Matrix, stride: int, indicators: list[Ints]) -> Rows:
    """Return a matrix as `Rows`, for weights stored as a matrix with `stride` columns and a row for each feature.

    Each of `indicators` adds a feature after the others, which is 1 in the rows that it lists.
    """
    if indicators:
        listed = np.concatenate(indicators)
        columns = np.repeat(np.arange(len(indicators)), [len(rows) for rows in indicators])
        added = Matrix((np.ones(len(listed)), (listed, columns)), shape=(matrix.shape[0], len(indicators)))
        matrix = sparse.hstack([matrix, added], format="csr")
    positions = matrix.indices.astype(np.uint32)
    positions *= stride
    same = matrix.data.strides == (0,) or matrix.data.min(initial=np.inf) == matrix.data.max(initial=-np.inf)
    return make_rows(matrix.indptr, positions, matrix.data[:1].copy() if same else matrix.data)


def as_feature_rows(x: Any, name: str, row_name: str) -> Any:
    """Check that `x` is a two-dimensional array or sparse matrix of real numbers, and return it as one."""
    if not sparse.issparse(x):
        try:
            x = np.asarray(x)
            if x.dtype == object:
                x = x.astype(np.float64)
        except (ValueError, TypeError):
            raise InputError(f"{name}: {_why_not_numeric(x, row_name)}") from None
        if x.shape == (0,):
            return np.zeros((0, 0))
    if x.dtype.kind not in "biuf":
        raise InputError(
            f"{name} holds {'text' if x.dtype.kind in 'US' else x.dtype.name}; features must be real numbers"
        )
    if x.ndim != 2:
        raise InputError(f"{name} has shape {x.shape}; expected one row of features for each {row_name}")
    return x if sparse.issparse(x) else x.astype(np.float64, copy=False)


def as_finite_rows(x: Any, name: str, row_name: str) -> Any:
    """Return `x` as `as_feature_rows` does, and also refuse NaN, infinity and a damaged sparse matrix."""
    rows = as_feature_rows(x, name, row_name)
    if not (isinstance(rows, np.ndarray) and np.isfinite(rows).all()):
        rows = Matrix(rows, dtype=np.float64)
        check_values(rows, lambda row: f"{row_name} {row}")
    return rows


def _why_not_numeric(x: Any, row_name: str) -> str:
    expected = None
    for index, row in enumerate(x if np.iterable(x) else []):
        try:
            shape = np.asarray(row, dtype=np.float64).shape
        except (ValueError, TypeError):
            return f"{row_name} {index} is {row!r:.60}; expected a row of numbers"
        if expected is None:
            expected = shape
        if shape != expected:
            return f"{row_name} {index} has shape {shape}, but {row_name} 0 has shape {expected}"
    return f"expected a matrix of numbers, with one row for each {row_name}"


def stack(matrices: list[Any], place: Callable[[int], str]) -> Matrix:
    """Stack matrices one above another. `place` names a matrix by its index, for the error if the widths differ."""
    filled = [(index, rows) for index, rows in enumerate(matrices) if rows.shape[0]]
    if not filled:
        return Matrix((0, 0))
    first, width = filled[0][0], filled[0][1].shape[1]
    for index, rows in filled:
        if rows.shape[1] != width:
            raise InputError(f"{place(index)} has {rows.shape[1]} features, but {place(first)} has {width}")
    if not any(sparse.issparse(rows) for _, rows in filled):
        return Matrix(np.concatenate([rows for _, rows in filled]))
    parts = [rows.tocsr() if sparse.issparse(rows) else Matrix(rows) for _, rows in filled]
    return Matrix(sparse.vstack(parts, format="csr"), dtype=np.float64)


def check_values(matrix: Matrix, place: Callable[[int], str], names: list[str] | None = None) -> None:
    """Refuse a damaged matrix, NaN and infinity."""
    # SciPy lets a matrix be built with indices out of range, and compiled functions check none.
    try:
        matrix.check_format(full_check=True)
        if (matrix.indptr[1:] < matrix.indptr[:-1]).any():  # SciPy leaves this out if the last is not positive.
            raise ValueError("indptr must be a non-decreasing sequence")
    except ValueError as error:
        raise InputError(f"X is a damaged sparse matrix: {error}") from None
    finite = np.isfinite(matrix.data)
    if not finite.all():
        entry = int(finite.argmin())
        row = int(np.searchsorted(matrix.indptr, entry, side="right")) - 1
        feature = f"{names[matrix.indices[entry]]!r:.60}" if names else matrix.indices[entry]
        raise InputError(
            f"{place(row)}: feature {feature} is {matrix.data[entry]}; replace NaN and infinity before use"
        )
