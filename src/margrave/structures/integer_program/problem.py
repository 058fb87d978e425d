"""`IntegerProgram`."""

import warnings
from typing import Any

import numpy as np

from margrave.cuts import Oracle, Rescaling
from margrave.examples import Examples
from margrave.features.columns import column_names
from margrave.parts.declaration import Parts
from margrave.parts.listed import ListedStructure
from margrave.runtime.arrays import Ints
from margrave.structures.built_in import BuiltIn
from margrave.structures.integer_program.programs import Program, as_program, as_values


class IntegerProgram(BuiltIn):
    """Variables that are 0 or 1 under linear constraints, whose scores are learned from their features.

    An input is `(features, constraints)`: a dense or sparse matrix with a row for each variable, and a
    `scipy.optimize.LinearConstraint` or a list of them. An output is an array with the value of each variable. In a
    true output, None or a masked entry is a value that is not known. Ψ adds up the rows of the variables that are 1, so
    there is one weight for each column. A prediction has the highest score; a cost is the negative of a score.

    The loss counts the wrong variables. To weigh them, let an input be `(features, constraints, cost)` or `(features,
    constraints, cost, miss_cost)`. Each is a number or an array: `cost` is for a false 1 and `miss_cost` for a false 0,
    which by default costs the same.

    Parameters
    ----------
    nearest_feasible
        Whether a true output may break the constraints. Training then aims at the feasible output with the least loss.
        Metrics always use the true one.
    solve_time_limit
        The most seconds for one search of one example, or None. In training, a search that stops gives its bound, so
        the duality gap stays true. In prediction it gives the best output found, with a warning.

    Examples
    --------
    Choose two of three items, and never the first two together:

    >>> from scipy.optimize import LinearConstraint
    >>> from margrave import StructuredSVM
    >>> rules = LinearConstraint([[1, 1, 1], [1, 1, 0]], [2, 0], [2, 1])
    >>> svm = StructuredSVM(IntegerProgram()).fit([([[1], [3], [0]], rules)], [[0, 1, 1]])
    >>> svm.predict([([[5], [4], [0]], rules)])
    [array([1, 0, 1])]
    """

    _adjustable = ("nearest_feasible", "solve_time_limit")

    def __init__(self, *, nearest_feasible: bool = False, solve_time_limit: float | None = None) -> None:
        self.nearest_feasible = nearest_feasible
        self.solve_time_limit = solve_time_limit

    def parts(self, x: Any) -> dict[str, Parts]:
        features, _, cost, miss_cost = as_program(x)
        return {"variable": Parts(features, cost=cost, miss_cost=miss_cost)}

    def to_parts(self, x: Any, y: Any) -> dict[str, Any]:
        return {"variable": np.flatnonzero(as_values(y, as_program(x).size).filled(0))}

    def from_parts(self, x: Any, parts: dict[str, Any]) -> Ints:
        return np.bincount(parts["variable"], minlength=as_program(x).size)

    def constraints(self, x: Any) -> Any:
        return as_program(x).constraints

    def hidden_parts(self, x: Any, y: Any) -> dict[str, Any]:
        return {"variable": np.flatnonzero(np.ma.getmaskarray(as_values(y)))}

    def loss(self, y_true: Any, y: Any, *, x: Any = None) -> float:
        if x is not None:
            return super().loss(y_true, y, x=x)
        true = as_values(y_true)
        return float(np.count_nonzero((true != as_values(y, len(true))).filled(False)))

    def _new_structure(self) -> ListedStructure:
        return _ProgramStructure(self)


class _ProgramStructure(ListedStructure):
    """The structure whose parts are the variables that are 1."""

    def check_input(self, x: Any) -> Program:
        return as_program(x)

    def check_output(self, x: Program, y: Any) -> Any:
        return as_values(y, x.size)

    def columns_of(self, x: Any) -> list[str] | None:
        return column_names(x[0]) if isinstance(x, tuple | list) and x else None

    def oracle(self, examples: Examples, rescaling: Rescaling) -> Oracle:
        if all(np.ma.getmaskarray(y).all() for y in examples.Y):
            warnings.warn("no variable of these examples has a known value, so they teach nothing", stacklevel=1)
        return super().oracle(examples, rescaling)

    def attributes(self) -> dict[str, Any]:
        return {"n_features_": self.encoders["variable"].width}

    def is_partial(self, x: Any, y: Any) -> bool:
        return bool(np.ma.is_masked(as_values(y)))
