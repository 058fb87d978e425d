"""The best labelling of a field as an integer program, and its linear relaxation, through SciPy's HiGHS.

There is a variable for each node's label and for each link's pair of labels. A node's variables add up to 1, and a
link's add up to those of its ends. Message passing goes first: where it proves its labelling best, HiGHS is not needed.
"""

from typing import Any

import numpy as np

from margrave.decoders.fields import Arcs, Field, field_score
from margrave.decoders.message_passing import pass_messages, polish
from margrave.errors import InputError
from margrave.runtime.arrays import Floats, Ints
from margrave.runtime.lazy_scipy import sparse


def solve_relaxation(field: Field, arcs: Arcs) -> tuple[Ints, float]:
    """Return a labelling rounded from the relaxation, and a bound on how much higher another could score."""
    from scipy.optimize import linprog

    labels, shortfall = pass_messages(field, arcs)
    if not shortfall:
        return labels, 0.0
    costs, unit, matrix, totals = _program(field)
    result = _checked(linprog(costs, A_eq=matrix, b_eq=totals, method="highs"))
    rounded = _labels(field, result)
    polish(field, arcs, rounded)
    labels = max(labels, rounded, key=lambda each: field_score(field, each))

    # Any multipliers give a true bound this way, so it does not rest on the solver's tolerances.
    nodes, width = field.unary.shape
    gains = unit * (matrix[nodes:].T @ result.eqlin.marginals[nodes:] - costs)
    of_nodes, of_links = np.split(gains, [field.unary.size])
    bound = of_nodes.reshape(-1, width).max(axis=1).sum() + of_links.reshape(-1, width * width).max(axis=1).sum()
    return labels, max(bound - field_score(field, labels), 0.0)


def solve_integer_program(field: Field, arcs: Arcs) -> tuple[Ints, float]:
    """Return the best labelling, and how much higher another could score within HiGHS's tolerance."""
    from scipy.optimize import LinearConstraint, milp

    labels, shortfall = pass_messages(field, arcs)
    if not shortfall:
        return labels, 0.0
    costs, unit, matrix, totals = _program(field)
    whole, sums = np.arange(len(costs)) < field.unary.size, LinearConstraint(matrix, totals, totals)
    result = _checked(milp(costs, constraints=sums, integrality=whole, options={"mip_rel_gap": 0.0}))
    labels = max(labels, _labels(field, result), key=lambda each: field_score(field, each))
    return labels, max(-unit * result.mip_dual_bound - field_score(field, labels), 0.0)


def _program(field: Field) -> tuple[Floats, float, Any, Floats]:
    """Return the costs to minimise, the score of one unit of cost, and the equations' matrix and right side."""
    (nodes, labels), links = field.unary.shape, len(field.links)
    scores = np.concatenate([field.unary.ravel(), field.tables.ravel()])
    # HiGHS's tolerances are absolute, and near 1e-6.
    unit = min(float(np.abs(scores).max()) / 1e4, 1.0)
    same, summed = sparse.eye_array(labels), np.ones((1, labels))
    ends = sparse.eye_array(nodes, format="csr")[field.links.ravel()]
    margins = sparse.vstack([sparse.kron(same, summed), sparse.kron(summed, same)])
    submatrices = [
        [sparse.kron(sparse.eye_array(nodes), summed), None],
        [-sparse.kron(ends, same), sparse.kron(sparse.eye_array(links), margins)],
    ]
    totals = np.repeat([1.0, 0.0], [nodes, 2 * links * labels])
    return -scores / unit, unit, sparse.block_array(submatrices, format="csr"), totals


def _labels(field: Field, result: Any) -> Ints:
    return result.x[: field.unary.size].reshape(field.unary.shape).argmax(axis=1)


def _checked(result: Any) -> Any:
    if not result.success:
        raise InputError(f"HiGHS could not solve a graph ({result.message}); scale the features to similar ranges")
    return result
