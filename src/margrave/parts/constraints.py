"""Reading and checking the `LinearConstraint`s that a problem gives."""

from typing import Any

import numpy as np

from margrave.decoders.inequalities import Inequalities
from margrave.errors import InputError
from margrave.features.matrices import Matrix, as_finite_rows

MAX_COEFFICIENT_RATIO = 1e9


def as_inequalities(given: Any, variables: int, name: str) -> Inequalities:
    """Check a `LinearConstraint`, a list of them or None, and return all their rows. `name` is for messages."""
    from scipy.optimize import LinearConstraint

    listed = [] if given is None else given if isinstance(given, list | tuple) else [given]
    if not all(isinstance(each, LinearConstraint) for each in listed):
        raise InputError(f"{name} are {given!r:.60}; expected a scipy.optimize.LinearConstraint, or a list of them")
    groups = [_rows_of(each, variables, name) for each in listed]
    none = Inequalities(Matrix((0, variables)), np.zeros(0), np.zeros(0), np.zeros(0))
    return _checked_and_scaled(Inequalities.stacked([none, *groups]), name)


def _rows_of(constraint: Any, variables: int, name: str) -> Inequalities:
    matrix = Matrix(as_finite_rows(constraint.A, f"the matrix of {name}", f"in {name}, row"), dtype=np.float64)
    rows, columns = matrix.shape
    if columns != variables:
        raise InputError(f"{name} have {columns} columns, but there are {variables} variables; give one for each")
    try:
        lower, upper = (np.broadcast_to(np.asarray(each, np.float64), rows) for each in (constraint.lb, constraint.ub))
    except (TypeError, ValueError):
        raise InputError(f"{name} have {rows} rows, but not a number in lb and in ub for each") from None
    return Inequalities(matrix, lower, upper, np.ones(rows))


def _checked_and_scaled(rows: Inequalities, name: str) -> Inequalities:
    matrix, lower, upper, units = rows
    for row in np.flatnonzero(np.isnan(lower) | np.isnan(upper))[:1]:
        raise InputError(f"in {name}, row {row} has NaN as a bound; for no bound, use -np.inf or np.inf")
    for row in np.flatnonzero((lower > upper) | (lower == np.inf) | (upper == -np.inf))[:1]:
        raise InputError(
            f"nothing satisfies {name}: the sum of row {row} must be from {lower[row]:g} to {upper[row]:g}"
        )
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    counts = np.diff(matrix.indptr)
    filled = np.flatnonzero(counts)
    least, most = (ufunc.reduceat(np.abs(matrix.data), matrix.indptr[filled]) for ufunc in (np.minimum, np.maximum))
    for at in np.flatnonzero(most / MAX_COEFFICIENT_RATIO > least)[:1]:
        raise InputError(
            f"in {name}, row {filled[at]} has coefficients of the sizes {least[at]:.3g} and {most[at]:.3g}, and the "
            f"limit on that ratio is {MAX_COEFFICIENT_RATIO:.0e}; round the small one to 0, or lower the large one"
        )
    units[filled] = np.exp2(np.floor(0.5 * (np.log2(least) + np.log2(most))))  # A power of two divides exactly.
    matrix.data /= np.repeat(units, counts)
    return Inequalities(matrix, lower / units, upper / units, units)
