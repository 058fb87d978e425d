"""A fit with no data, run in a second process so that the solver is compiled while the first compiles its search."""

import math
from contextlib import AbstractContextManager

import numpy as np

from margrave.cuts import no_cuts
from margrave.rows import no_rows
from margrave.runtime.compiling import compiled_aside
from margrave.solvers import ascent, momentum
from margrave.solvers.base import Objective, Setup
from margrave.solvers.dual import DualSolver
from margrave.solvers.snapshot import cold_start
from margrave.solvers.support import exchange
from margrave.solvers.working_set import best_values
from margrave.weights.regulariser import Regulariser


def solver_compiled_aside() -> AbstractContextManager[None]:
    """Return a context in which another core compiles the dual solver, if the cache lacks it."""
    functions = (
        ascent.ascend,
        ascent.own_norms,
        momentum.recentre,
        exchange,
        ascent.rescale,
        momentum.replace_v,
        best_values,
    )
    return compiled_aside(__name__, *functions)


def _rehearse() -> None:
    """Call the solver's compiled functions in the order in which a fit needs them."""
    objective = Objective(np.ones(1), False, Regulariser())
    solver = DualSolver(
        Setup(objective, no_rows(), 1, None, cold_start(1), None, math.inf, np.random.default_rng(0), bool)
    )
    held, dual = solver.working_set, ascent.at_zero(solver.working_set.places, objective, 1.0)
    ascent.ascend(held.store, dual, held.policy, held.scratch, np.zeros(0, np.int64), no_cuts(), 0.0)
    solver.refine(math.inf)
    solver.settle()
    held.slacks(np.zeros(1))


if __name__ == "__main__":
    _rehearse()
