"""Linear constraints on 0/1 variables."""

from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from margrave.runtime.arrays import Floats
from margrave.runtime.lazy_scipy import sparse

TOLERANCE = 1e-7
"""How far a row may miss its bound and still hold. For a row of small coefficients, it is in units of those."""

_ROUNDING = 1e-12


class Inequalities(NamedTuple):
    """The rows lower ≤ matrix·y ≤ upper. Each is divided by its entry of `units`, as tolerances are absolute."""

    matrix: Any
    lower: Floats
    upper: Floats
    units: Floats

    @classmethod
    def one(cls, coefficients: Floats, lower: float, upper: float) -> Self:
        """Return a single row, whose coefficients are of a size that needs no scaling."""
        return cls(sparse.csr_array(coefficients[None]), np.array([lower]), np.array([upper]), np.ones(1))

    @classmethod
    def stacked(cls, groups: list[Self]) -> Self:
        """Return the rows of several groups, in their order."""
        matrices, *arrays = zip(*groups, strict=True)
        return cls(sparse.vstack(matrices, format="csr"), *map(np.concatenate, arrays))

    def select(self, rows: NDArray[np.bool]) -> Self:
        """Return the rows that a mask marks."""
        return type(self)(self.matrix[rows], self.lower[rows], self.upper[rows], self.units[rows])

    def broken_by(self, values: Floats, margin: float = 0.0) -> NDArray[np.bool]:
        """Return a mask of the rows that some values of the variables break, by more than a margin if one is given."""
        sums, allowed = self.matrix @ values, np.maximum(self._tolerances(), margin)
        return (sums < self.lower - allowed) | (sums > self.upper + allowed)

    def describe_broken(self, values: Floats, unknown: NDArray[np.bool]) -> str | None:
        """Describe the first row that some values break, whatever the `unknown` ones are; or return None."""
        sums = self.matrix @ (values * ~unknown)
        least, most = sums + self.matrix.minimum(0) @ unknown, sums + self.matrix.maximum(0) @ unknown
        too_low = most < self.lower - self._tolerances()
        for row in np.flatnonzero(too_low | (least > self.upper + self._tolerances()))[:1]:
            found, limit = (most, self.lower) if too_low[row] else (least, self.upper)
            near, far = ("at most ", "at least") if too_low[row] else ("at least ", "at most")
            return (
                f"row {row}, whose sum is {near * bool(least[row] < most[row])}{self.units[row] * found[row]:.10g} "
                f"but must be {far} {self.units[row] * limit[row]:.10g}"
            )
        return None

    def _tolerances(self) -> Floats:
        return np.maximum(TOLERANCE / np.maximum(self.units, 1.0), _ROUNDING)
