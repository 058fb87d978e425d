"""Numeric features: matrices with a row for each example or token."""

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from margrave.dense_rows import make_dense_rows
from margrave.errors import InputError
from margrave.features.labels import refuse_masked
from margrave.rows import Rows, make_rows
from margrave.runtime.arrays import Floats, Ints, run_starts
from margrave.runtime.lazy_scipy import sparse

if TYPE_CHECKING:
    Matrix: TypeAlias = Any
else:

    class Matrix:
        """A name for SciPy's `csr_array`, in annotations and to make one, which does not import SciPy until then."""

        def __new__(cls, *content, **options):
            return sparse.csr_array(*content, **options)


Features: TypeAlias = Matrix | NDArray[np.floating[Any]]
"""Feature rows in the form that is quicker to train on: sparse, or the user's own array if it is wide and full."""

_LEAST_DENSE_WIDTH, _LEAST_DENSE_SHARE, _ROWS_SAMPLED = 32, 1 / 3, 256


class Entries(NamedTuple):
    """Features that are not zero, in plain arrays: the row of each, its number, and its value."""

    rows: Ints
    features: Ints
    values: Floats

    def canonical(self) -> "Entries":
        """Return the entries in the order of their rows and then their features, with any repeats added up."""
        keys, places = np.unique(self.rows << 32 | self.features, return_inverse=True)
        return Entries(keys >> 32, keys & (2**32 - 1), np.bincount(places, self.values, len(keys)).astype(np.float64))


def join_entries(several: Iterable[Entries]) -> Entries:
    """Return several sets of entries for the same rows, one after another."""
    none = Entries(np.zeros(0, np.int64), np.zeros(0, np.int64), np.zeros(0))
    return Entries(*map(np.concatenate, zip(none, *several, strict=True)))


def entries_of(matrix: Features) -> Entries:
    """Return the entries of checked rows, in the order in which each row holds them."""
    if isinstance(matrix, np.ndarray):
        rows, features = matrix.nonzero()
        return Entries(rows, features, matrix[rows, features].astype(np.float64))
    rows = np.arange(matrix.shape[0]).repeat(np.diff(matrix.indptr))
    return Entries(rows, matrix.indices[: len(rows)].astype(np.int64), matrix.data[: len(rows)])


def as_features(X: Any) -> Features:
    """Check (examples, features) data, dense or sparse. A wide and full array is returned as it is, with no copy."""
    return _quicker_form(as_checked_rows(X))


def as_checked_rows(X: Any) -> Features:
    """Check (examples, features) data, and leave it dense if it is."""
    if isinstance(X, list | tuple) and X and sparse.issparse(X[0]):
        X = stack([as_feature_rows(as_row(x), f"example {i}", "row") for i, x in enumerate(X)], "example {}".format)
    return with_checked_values(as_feature_rows(X, "X", "example", keep_single=True), "example {}".format)


def with_checked_values(rows: Any, place: Callable[[int], str]) -> Features:
    """Return the result of `as_feature_rows` as an array or a `Matrix`, once `check_values` has passed it."""
    rows = rows if isinstance(rows, np.ndarray) else Matrix(rows, dtype=np.float64)
    check_values(rows, place)
    return rows


def _quicker_form(rows: Any) -> Features:
    if isinstance(rows, np.ndarray) and rows.shape[1] >= _LEAST_DENSE_WIDTH:
        sample = rows[:: len(rows) // _ROWS_SAMPLED + 1]
        if np.count_nonzero(sample) > _LEAST_DENSE_SHARE * sample.size:
            return rows
    return Matrix(rows, dtype=np.float64)


def as_sparse(features: Features) -> Matrix:
    """Return feature rows as a sparse matrix, which is a copy if they are dense."""
    return Matrix(features, dtype=np.float64) if isinstance(features, np.ndarray) else features


def as_row(x: Any) -> Any:
    """Return one example's features as a matrix of one row."""
    return x.reshape((1, -1)) if sparse.issparse(x) else [x]


def lay_out(matrix: Features, stride: int, indicators: list[Ints]) -> Rows:
    """Return a matrix as `Rows`, for weights stored as a matrix with `stride` columns and a row for each feature.

    Each of `indicators` adds a feature after the others, which is 1 in the rows that it lists.
    """
    if isinstance(matrix, np.ndarray):
        rows = lay_out(Matrix(matrix.shape), stride, indicators)
        return rows._replace(dense=make_dense_rows(matrix, stride, lists_zeros=False))
    starts, positions, values = matrix.indptr, matrix.indices.astype(np.uint32), matrix.data
    if indicators:
        starts, positions, values = _with_indicators(starts, positions, values, matrix.shape[1], indicators)
    positions *= stride
    same = values.strides == (0,) or values.min(initial=np.inf) == values.max(initial=-np.inf)
    return make_rows(starts, positions, values[:1].copy() if same else values)


def _with_indicators(
    starts: Ints, features: NDArray[np.uint32], values: Floats, width: int, indicators: list[Ints]
) -> tuple[Ints, NDArray[np.uint32], Floats]:
    rows, added = np.concatenate(indicators), np.arange(len(indicators)).repeat(list(map(len, indicators)))
    order = np.argsort(rows, kind="stable")
    places = starts[rows[order] + 1] + np.arange(len(rows))
    is_old = np.ones(starts[-1] + len(rows), bool)
    is_old[places] = False
    joined = np.empty(len(is_old), np.uint32)
    joined[places], joined[is_old] = width + added[order], features[: starts[-1]]
    if (values[: 1 if values.strides == (0,) else starts[-1]] == 1.0).all():
        new_values = np.broadcast_to(1.0, len(joined))
    else:
        (new_values := np.ones(len(joined)))[is_old] = values[: starts[-1]]
    return starts + np.bincount(rows + 1, minlength=len(starts)).cumsum(), joined, new_values


def as_feature_rows(x: Any, name: str, row_name: str, keep_single: bool = False) -> Any:
    """Check that `x` is a two-dimensional array or sparse matrix of real numbers, and return it as one.

    An array comes back in double precision, unless it is in single precision and `keep_single` is set.
    """
    if not (is_sparse := sparse.issparse(x)):
        refuse_masked(x, name)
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
    return x if is_sparse or (keep_single and x.dtype == np.float32) else x.astype(np.float64, copy=False)


def as_finite_rows(x: Any, name: str, row_name: str) -> Any:
    """Return `x` as `as_feature_rows` does, and also refuse NaN, infinity and a damaged sparse matrix."""
    return with_checked_values(as_feature_rows(x, name, row_name), f"{row_name} {{}}".format)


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
    """Stack matrices into a sparse one. `place` names a matrix by its index, for the error if the widths differ."""
    return as_sparse(stack_features(matrices, place))


def stack_features(matrices: list[Any], place: Callable[[int], str]) -> Features:
    """Stack matrices as `stack` does, but leave them dense if they are wide and full."""
    heights, widths = np.array([rows.shape for rows in matrices], np.int64).reshape(-1, 2).T
    if not len(indices := np.flatnonzero(heights)):
        return Matrix((0, 0))
    first, width = indices[0], int(widths[indices[0]])
    for index in indices[widths[indices] != width][:1]:
        raise InputError(f"{place(index)} has {widths[index]} features, but {place(first)} has {width}")
    filled = [matrices[index] for index in indices.tolist()]
    if all(isinstance(rows, np.ndarray) for rows in filled):
        return _quicker_form(np.concatenate(filled))
    return _end_to_end([rows if getattr(rows, "format", "") == "csr" else Matrix(rows) for rows in filled], width)


def _end_to_end(matrices: list[Matrix], width: int) -> Matrix:
    """Stack CSR matrices. On thousands of short sequences, this is several times as quick as SciPy's `vstack`."""
    ends = np.concatenate([rows.indptr[1:] for rows in matrices], dtype=np.int64)
    heights, sizes = np.array([(len(rows.indptr) - 1, len(rows.data)) for rows in matrices]).T
    if not np.array_equal(ends[np.cumsum(heights) - 1], sizes):  # A matrix has spare entries, or is damaged.
        return Matrix(sparse.vstack([rows.copy() for rows in matrices], format="csr"), dtype=np.float64)
    values = np.concatenate([rows.data for rows in matrices], dtype=np.float64)
    columns = np.concatenate([rows.indices for rows in matrices])
    starts = np.append(0, ends + np.repeat(run_starts(sizes), heights))
    return Matrix(
        (values, columns, starts.astype(columns.dtype if len(values) < 2**31 else np.int64)), (len(ends), width)
    )


def check_values(matrix: Features, place: Callable[[int], str], names: list[str] | None = None) -> None:
    """Refuse a damaged matrix, NaN and infinity."""
    if isinstance(matrix, np.ndarray):
        with np.errstate(over="ignore", invalid="ignore"):  # A sum needs no array of the size of the matrix.
            if np.isfinite(matrix.sum()):
                return
        return check_entries(entries_of(np.where(np.isfinite(matrix), 0.0, matrix)), place, names)
    # SciPy lets a matrix be built with indices out of range, and compiled functions check none.
    try:
        matrix.check_format(full_check=True)
        if (matrix.indptr[1:] < matrix.indptr[:-1]).any():  # SciPy leaves this out if the last is not positive.
            raise ValueError("indptr must be a non-decreasing sequence")
    except ValueError as error:
        raise InputError(f"X is a damaged sparse matrix: {error}") from None
    if not np.isfinite(matrix.data).all():
        check_entries(entries_of(matrix), place, names)


def check_entries(entries: Entries, place: Callable[[int], str], names: list[str] | None = None) -> None:
    """Refuse NaN and infinity."""
    for entry in np.flatnonzero(~np.isfinite(entries.values))[:1]:
        row, number, value = (each[entry].item() for each in entries)
        feature = f"{names[number]!r:.60}" if names else number
        raise InputError(f"{place(row)}: feature {feature} is {value}; replace NaN and infinity before use")
