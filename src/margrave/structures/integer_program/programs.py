"""The inputs and outputs of `IntegerProgram`, checked."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from margrave.errors import InputError

_WHOLE = 1e-5
"""How far from 0 or 1 a value may be, as a solver's often are, and still count as that."""


class Program(NamedTuple):
    """One input: a row of features for each variable, the constraints, and what a mistake in each variable costs."""

    features: Any
    constraints: Any
    cost: ArrayLike = 1.0
    miss_cost: ArrayLike | None = None

    @property
    def size(self) -> int:
        """The number of variables."""
        return self.features.shape[0] if hasattr(self.features, "shape") else len(self.features)


def as_program(x: Any) -> Program:
    """Check the form of an input. Its features, constraints and costs are checked as those of any parts are."""
    if not (isinstance(x, tuple | list) and 2 <= len(x) <= len(Program._fields)):
        found = f"an array of shape {x.shape}" if hasattr(x, "shape") else f"{x!r:.60}"
        raise InputError(f"found {found}; expected (features, constraints), and X is a list of those, even of just one")
    features = x[0]
    if not (isinstance(features, list | tuple) or getattr(features, "ndim", None) == 2):
        found = f"have the shape {features.shape}" if hasattr(features, "shape") else f"are {features!r:.60}"
        raise InputError(f"the features {found}; expected a matrix with a row for each variable")
    return Program(*x)


def as_values(y: Any, size: int | None = None) -> np.ma.MaskedArray[Any, Any]:
    """Check an output, and return it as 0 and 1, with a mask on the values that are not known."""
    try:
        given = np.asarray(y)
        unknown = np.ma.getmaskarray(y if np.ma.isMaskedArray(y) else given).copy()
        if given.dtype == object:
            unknown |= np.array([value is None for value in given.flat], bool).reshape(given.shape)
        values = np.where(unknown, 0, given).astype(np.float64)
    except (TypeError, ValueError):
        raise InputError(f"the output is {y!r:.60}; expected 0, 1 or None for each variable") from None
    if values.ndim != 1 or size not in (None, len(values)):
        variables = "variable" if size is None else f"of the {size} variables"
        raise InputError(f"the output has the shape {values.shape}; expected one value for each {variables}")
    for index in np.flatnonzero(~(np.minimum(np.abs(values), np.abs(values - 1.0)) <= _WHOLE))[:1]:
        raise InputError(
            f"the output has {values[index]:.8g} for variable {index}; expected 0 or 1, or None if it is not known"
            + "; where NaN stands for that, as in pandas, give numpy.ma.masked_invalid(y)"
            * bool(np.isnan(values[index]))
        )
    return np.ma.MaskedArray((values > 0.5).astype(np.int64), unknown)
