"""A tiny case of every structure. A new structure adds itself here, and gets the shared suite and the solver table.

Each case writes out Ψ, Δ and the outputs on its own, so that the structure is compared with something independent.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise, product

import numpy as np
from scipy import sparse

from margrave import Problem, StructuredSVM
from margrave.structures import Binary, Chain, Multiclass

import toy_problems
from reference import Enumerated, dense

NAMES = ["ant", "bee", "cat"]
# Not symmetric, and on no grid.
COSTS = np.array([[0, 1, np.pi], [0.3, 0, np.sqrt(2)], [2, 0.7, 0]])


@dataclass
class Case:
    problem: Problem
    X: object
    Y: list
    joint_feature: Callable
    loss: Callable
    outputs: Callable

    @property
    def inputs(self):
        return [self.X[[row]] for row in range(len(self.Y))] if sparse.issparse(self.X) else list(self.X)

    @cached_property
    def enumerated(self):
        return Enumerated.of(self.joint_feature, self.loss, self.outputs, self.inputs, self.Y)

    def fit(self, sample_weight=None, **params):
        return StructuredSVM(self.problem, random_state=0, **params).fit(self.X, self.Y, sample_weight)


def _features(labels, random):
    return (np.eye(3)[labels] + random.normal(scale=0.7, size=(len(labels), 3))) * (
        random.random((len(labels), 3)) < 0.8
    )


def _cost(costs):
    return lambda a, b: float(a != b) if costs is None else costs[NAMES.index(a), NAMES.index(b)]


def _one_hot(name):
    return np.eye(3)[NAMES.index(name)]


def binary(form=np.asarray, intercept=True):
    labels = np.arange(12) % 2
    return Case(
        Binary(intercept=intercept),
        form(_features(labels, np.random.default_rng(1))),
        [NAMES[label] for label in labels],
        lambda x, y: np.append(dense(x), [1] * intercept) * (1 if y == "bee" else -1),
        _cost(None),
        lambda x: NAMES[:2],
    )


def multiclass(form=np.asarray, intercept=True, costs=None):
    labels = np.arange(12) % 3
    return Case(
        Multiclass(intercept=intercept, costs=costs),
        form(_features(labels, np.random.default_rng(2))),
        [NAMES[label] for label in labels],
        lambda x, y: np.outer(np.append(dense(x), [1] * intercept), _one_hot(y)),
        _cost(costs),
        lambda x: NAMES,
    )


def chain(form=np.asarray, intercept=True, costs=None):
    random = np.random.default_rng(3)
    paths = [random.integers(3, size=length) for length in (3, 1, 4, 0, 2, 3)]

    def joint_feature(x, y):
        rows = dense(x).reshape(len(y), 3)
        emissions, transitions = np.zeros((3 + 3 * intercept, 3)), np.zeros((3, 3))
        for position, (row, name) in enumerate(zip(rows, y, strict=True)):
            extra = [1, position == 0, position == len(y) - 1] * intercept
            emissions += np.outer(np.append(row, extra), _one_hot(name))
        for before, after in pairwise(y):
            transitions += np.outer(_one_hot(before), _one_hot(after))
        return np.vstack([emissions, transitions])

    return Case(
        Chain(intercept=intercept, costs=costs),
        [form(_features(path, random)) for path in paths],
        [[NAMES[label] for label in path] for path in paths],
        joint_feature,
        lambda y_true, y: sum(map(_cost(costs), y_true, y)),
        lambda x: map(list, product(NAMES, repeat=x.shape[0])),
    )


def own(problem):
    plain = toy_problems.Tagging()
    return Case(problem, *toy_problems.tagging_data(), plain.joint_feature, plain.loss, toy_problems.taggings)


BUILT_IN = {
    "binary": binary(),
    "binary-sparse": binary(sparse.csr_matrix, intercept=False),
    "multiclass": multiclass(intercept=False),
    "multiclass-costs-sparse": multiclass(sparse.csc_array, costs=COSTS),
    "chain": chain(intercept=False),
    "chain-costs-sparse": chain(sparse.csr_array, costs=COSTS),
}

CASES = BUILT_IN | {
    "own-outputs": own(toy_problems.ByOutputs()),
    "own-per-loss": own(toy_problems.PerLoss()),
    "own-slack-argmax": own(toy_problems.OwnSlackSparse()),
}
