"""Linear constraints on 0/1 variables, read from SciPy's `LinearConstraint` and checked."""

from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from margrave.errors import InputError
from margrave.features.matrices import Matrix, as_finite_rows
from margrave.runtime.arrays import Floats

TOLERANCE = 1e-7
"""How far a row may miss its bound and still hold, in units of its typical coefficient."""

MAX_COEFFICIENT_RATIO = 1e9


class Inequalities(NamedTuple):
    """The rows lower ≤ matrix·y ≤ upper. Each is divided by its entry of `units`, as tolerances are absolute."""

    matrix: Matrix
    lower: Floats
    upper: Floats
    units: Floats

    @classmethod
    def one(cls, coefficients: Floats, lower: float, upper: float) -> Self:
        """Return a single row, whose coefficients are of a size that needs no scaling."""
        return cls(Matrix(coefficients[None]), np.array([lower]), np.array([upper]), np.ones(1))

    @classmethod
    def stacked(cls, groups: list[Self]) -> Self:
        """Return the rows of several groups, in their order."""
        matrices, *arrays = zip(*groups, strict=True)
        return cls(sparse.vstack(matrices, format="csr"), *map(np.concatenate, arrays))

    def select(self, rows: NDArray[np.bool]) -> Self:
        """Return the rows that a mask marks."""
        return type(self)(self.matrix[rows], self.lower[rows], self.upper[rows], self.units[rows])

    def broken_by(self, values: Floats, tolerance: float = TOLERANCE) -> NDArray[np.bool]:
        """Return a mask of the rows that some values of the variables break."""
        sums = self.matrix @ values
        return (sums < self.lower - tolerance) | (sums > self.upper + tolerance)

    def describe_broken(self, values: Floats, unknown: NDArray[np.bool]) -> str | None:
        """Describe the first row that some values break, whatever the `unknown` ones are; or return None."""
        sums = self.matrix @ (values * ~unknown)
        least, most = sums + self.matrix.minimum(0) @ unknown, sums + self.matrix.maximum(0) @ unknown
        too_low = most < self.lower - TOLERANCE
        for row in np.flatnonzero(too_low | (least > self.upper + TOLERANCE))[:1]:
            found, limit = (most, self.lower) if too_low[row] else (least, self.upper)
            near, far = ("at most ", "at least") if too_low[row] else ("at least ", "at most")
            return (
                f"row {row}, whose sum is {near * bool(least[row] < most[row])}{self.units[row] * found[row]:.10g} "
                f"but must be {far} {self.units[row] * limit[row]:.10g}"
            )
        return None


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
