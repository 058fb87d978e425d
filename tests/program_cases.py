"""Tiny integer programs, each beside its Ψ, Δ and outputs written out plainly."""

from itertools import combinations, permutations, product

import numpy as np
from scipy import sparse
from scipy.optimize import LinearConstraint

from margrave import Parts, PartsProblem

TRIANGLE = LinearConstraint([[1, 1, 0, 0], [0, 1, 1, 0], [1, 0, 1, 0]], ub=1)
"""At most one of the first three. The relaxation has a corner at one half."""

KNAPSACK = [LinearConstraint(sparse.csr_array([[0.3, 0.5, 0.4, 0.2, 0]]), ub=0.9), LinearConstraint([0, 0, 0, 1, 1], 1)]


def program_data():
    random, Y = np.random.default_rng(10), [[0, 1, 0, 1], [1, 0, 1, 1, 0], [1, 0], [0, 0, 1]]
    constraints = [TRIANGLE, KNAPSACK, None, LinearConstraint([[1, 1, 1]], 1, 1)]
    features = [random.normal(scale=0.7, size=(len(y), 4)) + np.outer(y, [-1, 0, 0.5, 1]) for y in Y]
    return list(zip(features, constraints, strict=True)), Y


def solutions(x):
    given = [] if x[1] is None else x[1] if isinstance(x[1], list) else [x[1]]
    return [
        np.array(y)
        for y in product((0, 1), repeat=x[0].shape[0])
        if all(np.all((each.lb - 1e-9 <= each.A @ y) & (each.A @ y <= each.ub + 1e-9)) for each in given)
    ]


def program_features(x, y):
    return x[0].T @ np.asarray(y)


def wrong_variables(y_true, y):
    return np.count_nonzero(np.not_equal(y_true, y))


class Grouping(PartsProblem):
    """Groups points, with lazy transitivity. An output is the pairs that go together. Its costs are on no grid."""

    def parts(self, x):
        return {"pair": Parts([pair_features(x, *pair) for pair in pairs(x)], cost=0.3, miss_cost=np.sqrt(2))}

    def to_parts(self, x, y):
        return {"pair": [pairs(x).index(pair) for pair in y]}

    def from_parts(self, x, parts):
        return {pairs(x)[row] for row in parts["pair"]}

    def constraints(self, x):
        return []

    def violated_constraints(self, x, values):
        rows = np.zeros((len(x) ** 3, len(pairs(x))))
        for row, (a, b, c) in zip(rows, permutations(range(len(x)), 3), strict=False):
            row[[pairs(x).index(tuple(sorted(pair))) for pair in ((a, b), (b, c), (a, c))]] = 1, 1, -1
        return LinearConstraint(rows, ub=1)


def pairs(x):
    return list(combinations(range(len(x)), 2))


def pair_features(x, a, b):
    return [abs(x[a] - x[b]), x[a] * x[b], 1.0]


def grouping_data():
    X = [[0.0, 0.3, 1.0, 0.6], [0.9, -0.4, 1.0], [0.5], [0.2, 0.1]]
    return X, [{(0, 1), (2, 3)}, {(0, 2)}, set(), {(0, 1)}]


def groupings(x):
    sets = {frozenset((a, b) for a, b in pairs(x) if y[a] == y[b]) for y in product(range(len(x)), repeat=len(x))}
    return [set(each) for each in sorted(sets, key=sorted)]


def grouping_features(x, y):
    return sum((np.array(pair_features(x, *pair)) for pair in y), np.zeros(3))


def grouping_loss(y_true, y):
    return 0.3 * len(y - y_true) + np.sqrt(2) * len(y_true - y)
